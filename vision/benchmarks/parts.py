"""The image datasets."""

from typing import Any

from fewshot_nlp import Part
from vision.defaults import BENCHMARK


def _dataset(name: str, target: str, summary: str, defaults: Any = None, *tags: str) -> Part:
    target = f"vision.benchmarks.{target}"
    return Part("dataset", name, target, summary, modality="image", tags=tags, defaults=defaults or {})


_WRITING = {"encoder.flip": False}

PARTS = [
    _dataset("cifar-fs", "cifar:load", "CIFAR-100, 64/16/20 classes (Bertinetto et al. 2019)", BENCHMARK),
    _dataset("fc100", "cifar:load", "CIFAR-100, split by superclass (Oreshkin et al. 2018)", BENCHMARK),
    _dataset(
        "mini-imagenet",
        "imagenet:mini",
        "ImageNet at 84 px, 64/16/20 classes (Vinyals et al. 2016)",
        BENCHMARK,
        "from:imagenet",
    ),
    _dataset(
        "tiered-imagenet",
        "imagenet:tiered",
        "Your own ImageNet, 351/97/160 classes (Ren et al. 2018)",
        BENCHMARK,
        "from:imagenet",
    ),
    _dataset("cub", "fine_grained:cub", "Birds, 100/50/50 species (Wah et al. 2011)"),
    _dataset("cub-meta-dataset", "fine_grained:cub", "The same birds, in Meta-Dataset's 140/30/30 split"),
    _dataset("aircraft", "fine_grained:aircraft", "Aircraft, 70/15/15 variants (Maji et al. 2013)"),
    _dataset(
        "omniglot",
        "omniglot:load",
        "Handwritten characters, split by alphabet (Lake et al. 2015)",
        {"": {**_WRITING, "encoder.image_size": 28}},
    ),
    _dataset(
        "toy-digits",
        "digits:load",
        "Toy data: scikit-learn's 8x8 digits",
        {
            "": {
                **_WRITING,
                "episode.ways": 2,
                "episode.shots": 5,
                "episode.queries": 10,
                "train.episodes": 1000,
                "train.test_episodes": 600,
            }
        },
    ),
]
