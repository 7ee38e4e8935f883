"""The text benchmarks that are read like any table."""

from fewshot_nlp.catalogue import Part

PARTS = [
    Part(
        "dataset",
        "banking77",
        "fewshot_nlp.sources.intents:banking77",
        "Banking intents, 40/17/20 classes (Casanueva et al. 2020)",
        modality="text",
    ),
]
