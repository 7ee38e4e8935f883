"""Times training beside plain PyTorch, the cost of task attention, and the ranking of support sets.

Every arm has a process of its own, so that our allocator setting cannot help or hurt another. Arms
take turns on the same episodes, and the median round is reported. Run it on an idle machine:

    python benchmarks/speed.py [induction] [proto] [attention-image] [attention-text] [ranking]
"""

import itertools
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import plain
import torch

from fewshot_nlp import load_dataset
from fewshot_nlp.defaults import resolve
from fewshot_nlp.episodes.config import EpisodeConfig
from fewshot_nlp.episodes.drawing import draw_episode, stream
from fewshot_nlp.episodes.eligibility import eligible
from fewshot_nlp.progress import silenced
from fewshot_nlp.samplers.config import CurriculumConfig
from fewshot_nlp.samplers.difficulty import DifficultyIndex
from fewshot_nlp.settings import gather
from fewshot_nlp.training.feed import Feed
from fewshot_nlp.training.model import build_encoder
from fewshot_nlp.training.run import Run

ROUNDS, STEPS, BATCH = 5, 4, 4
Step = Callable[[], Any]


def settings(dataset: str, options: dict[str, Any]) -> tuple[Any, Any]:
    splits = load_dataset(dataset)
    given = gather({"dataset": dataset, "device": "cpu", "batch_size": BATCH, **options})
    return resolve(given, splits.modality, splits.train.items.defaults), splits


def ours(dataset: str, options: dict[str, Any]) -> Step:
    return Run(*settings(dataset, options)).trainer.advance


def theirs(dataset: str, options: dict[str, Any]) -> Step:
    """The plain model gets our prepared data, so only the models differ."""
    config, splits = settings(dataset, {})
    encoder = build_encoder(config.encoder, splits.modality)
    feed = Feed(splits.train, config.episode, encoder, torch.device("cpu"))
    pool, _ = eligible(splits.train, config.episode, "train")
    model = (
        plain.Induction(encoder.table, config.learner.width, **options)
        if dataset == "arsc"
        else plain.ProtoNet()
    )
    optimiser, numbers = torch.optim.Adam(model.parameters()), itertools.count()

    def step() -> None:
        optimiser.zero_grad()
        for _ in range(BATCH):
            task = feed.task(
                draw_episode(pool, config.episode, stream(0, "train", next(numbers), 0)), augment=True
            )
            (model(task.inputs, task.support_labels, task.query_labels) / BATCH).backward()
        optimiser.step()

    return step


def ranking(dataset: str, options: dict[str, Any]) -> Step:
    """The time does not depend on what the features hold, so they are random, at ResNet-18's width."""
    pool = load_dataset(dataset).train
    features = np.random.default_rng(0).standard_normal((len(pool.items), 512), np.float32)
    config = CurriculumConfig(embedder="", buffer=100_000)
    return lambda: DifficultyIndex(pool, features, EpisodeConfig(**options), config, stream(0, "buffer"))


def attention_arms(dataset: str) -> dict[str, tuple]:
    return {
        "mean": (ours, dataset, {}),
        "attention+": (ours, dataset, {"weighting": "attention+"}),
        "attention+, 5% trusted": (ours, dataset, {"weighting": "attention+", "weighting.trusted": 0.05}),
        "attention": (ours, dataset, {"weighting": "attention"}),
    }


TABLES = {
    "induction": {
        "ours": (ours, "arsc", {}),
        "ours, fp32": (ours, "arsc", {"precision": "fp32"}),
        "plain": (theirs, "arsc", {"looped": False}),
        "plain, slice by slice": (theirs, "arsc", {"looped": True}),
    },
    "proto": {
        "ours": (ours, "cifar-fs", {}),
        "ours, fp32": (ours, "cifar-fs", {"precision": "fp32"}),
        "plain": (theirs, "cifar-fs", {}),
    },
    "attention-image": attention_arms("cifar-fs"),
    "attention-text": attention_arms("arsc"),
    "ranking": {f"5-way {shots}-shot": (ranking, "cifar-fs", {"shots": shots}) for shots in (1, 5)},
}


def serve(pipe: Connection, build: Callable[..., Step], *arguments: Any) -> None:
    with silenced():
        step = build(*arguments)
        while steps := pipe.recv():
            started = time.perf_counter()
            for _ in range(steps):
                step()
            pipe.send((time.perf_counter() - started) / steps)


def measure(arms: dict[str, tuple], warm_steps: int) -> dict[str, float]:
    """Seconds a step."""
    context, pipes = multiprocessing.get_context("spawn"), {}
    for name, arm in arms.items():
        pipes[name], far_end = context.Pipe()
        context.Process(target=serve, args=(far_end, *arm), daemon=True).start()
        far_end.close()
        pipes[name].send(warm_steps)
        pipes[name].recv()
    times: dict[str, list[float]] = {name: [] for name in arms}
    for _ in range(ROUNDS):
        for name, pipe in pipes.items():
            pipe.send(STEPS)
            times[name].append(pipe.recv())
            time.sleep(0.05)  # Lets the arm's threads stop spinning.
    for pipe in pipes.values():
        pipe.send(0)
    return {name: statistics.median(found) for name, found in times.items()}


if __name__ == "__main__":
    for title in sys.argv[1:] or TABLES:
        # The first steps compile kernels, and attention+ does not yet score tasks in them.
        seconds = measure(TABLES[title], 1 if title == "ranking" else 10)
        print(f"\n| {title} | ms a step | times the first |\n|---|--:|--:|")
        for name, value in seconds.items():
            print(
                f"| {name} | {1000 * value:,.0f} | {value / next(iter(seconds.values())):.2f} |", flush=True
            )
