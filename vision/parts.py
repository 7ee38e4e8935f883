"""The image modality's parts. Defaults were chosen on validation classes."""

from fewshot_nlp import Part
from vision import config as c
from vision.benchmarks.parts import PARTS as DATASETS

PARTS = [
    Part(
        "modality",
        "image",
        "vision.items:Images",
        defaults={
            "": {"learner.name": "proto", "encoder.name": "conv4", "sampler.embedder": "microsoft/resnet-18"},
            "scratch": {"warmup.head": "cosine", "learner.temperature": 2.0, "learner.scale": 10.0},
            "frozen": {"train.lr": 3e-4, "train.head_lr_factor": 3},
            "typical": {"sampler.query_share": 0.6},
            "classifier": {"encoder.name": "facebook/dinov2-small", "encoder.flip": False},
        },
    ),
    Part(
        "encoder",
        "conv4",
        "vision.conv4:Conv4",
        "Four convolution blocks",
        c.Conv4Config,
        "image",
        ("scratch",),
    ),
    Part(
        "encoder",
        "resnet12",
        "vision.resnet12:ResNet12",
        "ResNet-12 with DropBlock",
        c.ResNet12Config,
        "image",
        ("scratch",),
    ),
    Part(
        "encoder",
        "image:pretrained",
        "vision.pretrained:PretrainedImageEncoder",
        "Any image model, by Hub id or folder",
        c.PretrainedImageConfig,
        "image",
        tags=("pretrained",),
        defaults={"pretrained": {"train.lr": 3e-5, "train.head_lr_factor": 30, "warmup.lr": 1e-4}},
    ),
    Part(
        "encoder",
        "image:module",
        "vision.scratch:OwnImageEncoder",
        "Your own nn.Module, from Python",
        c.ImageConfig,
        "image",
    ),
    *DATASETS,
]
