from fewshot_nlp.cli.app import main

main()
