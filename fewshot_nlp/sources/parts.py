"""The text benchmarks that are read like any table."""

from fewshot_nlp.catalogue import Part

PARTS = [
    Part("dataset", name, f"fewshot_nlp.sources.intents:{function}", summary, modality="text")
    for name, function, summary in (
        ("banking77", "banking77", "Banking intents, 40/17/20 classes (Casanueva et al. 2020)"),
        ("clinc150", "clinc150", "Assistant intents, 50/50/50 classes (Larson et al. 2019)"),
        ("clinc150-domains", "clinc150_domains", "The same intents, split by domain, 4/2/4"),
    )
]
