"""The image datasets."""

from fewshot_nlp import Part
from vision.defaults import BENCHMARK

PARTS = [
    Part(
        "dataset",
        "cifar-fs",
        "vision.benchmarks.cifar:load",
        "CIFAR-100, 64/16/20 classes (Bertinetto et al. 2019)",
        modality="image",
        defaults=BENCHMARK,
    ),
    Part(
        "dataset",
        "fc100",
        "vision.benchmarks.cifar:load",
        "CIFAR-100, split by superclass (Oreshkin et al. 2018)",
        modality="image",
        defaults=BENCHMARK,
    ),
    Part(
        "dataset",
        "toy-digits",
        "vision.benchmarks.digits:load",
        "Toy data: scikit-learn's 8x8 digits",
        modality="image",
        defaults={
            "": {"episode.ways": 2, "encoder.flip": False, "train.episodes": 1000, "train.test_episodes": 600}
        },
    ),
]
