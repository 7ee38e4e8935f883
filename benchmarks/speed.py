"""Text beside plain PyTorch and sentence-transformers, and what attention and sampling cost.

Needs FSL_DATA_DIR and an idle machine.

    python benchmarks/speed.py [induction] [embedding] [attention] [sampling]
"""

import itertools
import sys
from typing import Any

import numpy as np
import plain
import torch
from harness import Arm, publish, take_turns
from ours import Ours

from fewshot_nlp import load_dataset
from fewshot_nlp.episodes.drawing import draw_episode, stream
from fewshot_nlp.episodes.eligibility import eligible
from fewshot_nlp.episodes.protocols import protocols
from fewshot_nlp.progress import silenced
from fewshot_nlp.storage.cache import uncached
from fewshot_nlp.text.config import SIMILARITY_MODEL
from fewshot_nlp.training.devices import choose_hardware
from fewshot_nlp.training.evaluation import measure
from fewshot_nlp.training.feed import Feed
from fewshot_nlp.training.model import build_encoder
from fewshot_nlp.training.request import settings_for
from fewshot_nlp.training.setup import similarity_features

ROUNDS, STEPS, BATCH = 5, 4, 4
WARM_STEPS = 10  # They compile kernels, and attention+ does not yet score tasks in them.
HEADER = ["Work", "Target", "Theirs, ms", "Ours, ms", "Float32", "Default", "Peak MB", "Agreement"]
EVEN = {"episode.query_skew": 0, "learner.start": "random"}


class PlainInduction:
    """It gets our prepared data and the same episodes, so only the models differ."""

    def __init__(self) -> None:
        torch.manual_seed(0)
        self.splits = load_dataset("arsc")
        config = settings_for({"data.name": "arsc", **EVEN}, self.splits)
        self.shape, self.encoder = config.episode, build_encoder(config.encoder, "text")
        self.feed = Feed(self.splits.train, self.shape, self.encoder, torch.device("cpu"))
        self.pool, _ = eligible(self.splits.train, self.shape, "train")
        self.model = plain.Induction(self.encoder.table, config.learner.width)
        self.optimiser, self.numbers = torch.optim.Adam(self.model.parameters()), itertools.count()

    def train(self, steps: int) -> None:
        for _ in range(steps):
            self.optimiser.zero_grad()
            for number in itertools.islice(self.numbers, BATCH):
                task = self.feed.task(draw_episode(self.pool, self.shape, stream(0, "train", number, 0)))
                scores = self.model(task.inputs, len(task.support_labels), self.shape.ways)
                (plain.squared_error(scores, task.query_labels) / BATCH).backward()
            self.optimiser.step()

    @torch.no_grad()
    def test(self, episodes: int) -> float:
        feed, found = Feed(self.splits.test, self.shape, self.encoder, torch.device("cpu")), []
        for episode in protocols(self.splits.test, self.shape, episodes)["test"]:
            scores = self.model.eval()(feed.task(episode).inputs, len(episode.support), self.shape.ways)
            found.append(measure(scores.argmax(1).numpy(), episode.query_labels)[0])
        return float(np.mean(found))


class Embedder:
    """Each side loads the model and embeds the same texts, with nothing cached."""

    def __init__(self, dataset: str, count: int, precision: str | None) -> None:
        from sentence_transformers import SentenceTransformer

        items = load_dataset(dataset).train.items
        self.items = items.take(np.random.default_rng(0).permutation(len(items))[:count])
        self.precision, self.peer = precision, SentenceTransformer

    def embed(self) -> np.ndarray:
        if self.precision is None:
            return self.peer(SIMILARITY_MODEL, local_files_only=True).encode(self.items.texts)
        with uncached(), silenced():
            return similarity_features(SIMILARITY_MODEL, self.items, choose_hardware("cpu", self.precision))


def report(title: str, target: int, arms: dict[str, Arm], seconds: dict[str, float], agreement: str) -> None:
    row = [
        title,
        f"{target}x",
        *(f"{1000 * seconds[arm]:,.0f}" for arm in ("peer", "auto")),
        *(f"{seconds['peer'] / seconds[arm]:.1f}x" for arm in ("fp32", "auto")),
        f"{arms['peer'].peak_mb:,.0f} / {arms['auto'].peak_mb:,.0f}",
        agreement,
    ]
    publish("performance.md", "text", HEADER, [row])
    for arm in arms.values():
        arm.close()


def step_seconds(arms: dict[str, Arm]) -> dict[str, float]:
    take_turns(arms, 1, "train", WARM_STEPS)
    return {name: total / STEPS for name, total in take_turns(arms, ROUNDS, "train", STEPS).items()}


def induction() -> None:
    arms = {"peer": Arm(PlainInduction)} | {
        p: Arm(Ours, "arsc", EVEN | {"precision": p}) for p in ("fp32", "auto")
    }
    seconds = step_seconds(arms)
    scores = " / ".join(f"{100 * arms[arm].call('test', 12)[1]:.0f}" for arm in ("peer", "auto"))
    after = BATCH * (WARM_STEPS + ROUNDS * STEPS)
    report("Induction step, ARSC", 5, arms, seconds, f"accuracy {scores} after {after}")


def embedding() -> None:
    for dataset, count in (("banking77", 3000), ("arsc", 1000)):
        arms = {p or "peer": Arm(Embedder, dataset, count, p) for p in ("auto", "fp32", None)}
        ours, theirs = (torch.tensor(arms[arm].call("embed")[1]) for arm in ("auto", "peer"))
        cosine = float(torch.cosine_similarity(ours, theirs).median())
        title = f"embedding {count:,} texts, {dataset}"
        report(title, 2, arms, take_turns(arms, 3, "embed"), f"median cosine {cosine:.3f}")


def attention() -> None:
    choices: dict[str, dict[str, Any]] = {
        "`mean`": {},
        "`attention+`": {"weighting": "attention+"},
        "`attention+`, trusted": {"weighting": "attention+", "weighting.trusted": 0.05},
        "`attention`": {"weighting": "attention"},
    }
    columns = []
    for dataset in ("cifar-fs", "arsc"):
        arms = {name: Arm(Ours, dataset, options) for name, options in choices.items()}
        columns.append(step_seconds(arms))
        for arm in arms.values():
            arm.close()
    rows = [
        [name, *(f"{found[name] / found['`mean`']:.2f}x" for found in columns)] for name in list(choices)[1:]
    ]
    publish(
        "performance.md",
        "attention",
        ["A step, against `mean`", "ProtoNet, CIFAR-FS", "Induction, ARSC"],
        rows,
    )


def sampling() -> None:
    rows = []
    for sampler in ("uniform", "halfnormal", "typical"):
        rows.append([f"`{sampler}`"])
        for dataset in ("cifar-fs", "arsc"):
            arm = Arm(Ours, dataset, {"sampler": sampler})
            arm.call("train", STEPS)
            rows[-1].append(f"{arm.call('sample', 100)[0] / 100 / (arm.call('train', 10)[0] / 10):.1%}")
            arm.close()
    publish(
        "performance.md",
        "sampling",
        ["Sampling's share of a step", "ProtoNet, CIFAR-FS", "Induction, ARSC"],
        rows,
    )


if __name__ == "__main__":
    for table in (induction, embedding, attention, sampling):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            table()
