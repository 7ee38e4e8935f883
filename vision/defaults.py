"""Defaults for the benchmarks of some 40,000 training images, chosen on CIFAR-FS's validation classes."""

BENCHMARK = {
    "": {"train.episodes": 4000},
    "scratch": {"warmup.steps": 15000, "warmup.weight_decay": 0.05},
}
