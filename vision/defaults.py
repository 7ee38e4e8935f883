"""Defaults for the benchmarks of some 40,000 training images, chosen on CIFAR-FS's validation classes."""

BENCHMARK = {
    "": {"train.episodes": 4000},
    "scratch": {"warmup.steps": 10_000, "warmup.weight_decay": 0.05},
    "scratch warm": {"train.lr": 3e-4, "train.head_lr_factor": 3},
}
