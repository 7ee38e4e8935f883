"""Image training and testing beside easyfsl and learn2learn.

Needs FSL_DATA_DIR, the peers and an idle machine.

python benchmarks/peers.py [WORD...]    # only the rows that hold every word, such as `maml 32`
"""

import math
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from harness import Arm, publish, take_turns
from ours import Ours
from rivals import TASKS, EasyFSL, Learn2Learn

ROUNDS = 3
ROUND_SECONDS, TEST_SECONDS = 1.5, 1.0
"""The peer's. A slow row still gets one step a round, and two test episodes."""
INNER_STEPS, INNER_RATE = 5, 0.1
HEADER = ["Work", "Target", "Theirs, ms", "Ours, ms", "Float32", "Default", "Peak MB", "Accuracy", "After"]

PLAIN = {"encoder.normalise": False, "learner.temperature": 1.0}
PAPER = {
    "encoder.filters": 32,
    "encoder.normalise": False,
    "encoder.augment": False,
    "learner.normalisation": "transductive",
    "learner.head": "fixed",
    "learner.inner_steps": INNER_STEPS,
    "learner.inner_lr": INNER_RATE,
    "batch_size": TASKS,
}


def write_images(root: Path) -> None:
    """CIFAR-FS as class folders, which every arm reads: as it is, and enlarged to 84 pixels."""
    from fewshot_nlp import load_dataset

    for split, pool in load_dataset("cifar-fs").pools.items():
        for entry, side in product(pool.classes, (32, 84)):
            folder = root / str(side) / split / entry.name
            folder.mkdir(parents=True)
            for position in entry.members[
                : {"train": 100, "validation": 25, "test": 600 if side == 32 else 25}[split]
            ]:
                pool.items[position].resize((side, side)).save(
                    folder / f"{position}.{'png' if side == 32 else 'jpg'}"
                )


def rows(root: Path) -> dict[str, tuple[int, tuple[Any, ...], dict[str, Any]]]:
    """Each row's target, the peer with its arguments, and our options."""
    found = {}
    for encoder, learner, side in product(("conv4", "resnet12"), ("proto", "relation", "feat"), (32, 84)):
        options = {"encoder": encoder, "learner": learner, "batch_size": 1}
        options |= {"encoder.normalise": False} if learner == "relation" else PLAIN
        options |= {"learner.auxiliary_weight": 0} if learner == "feat" else {}  # easyfsl's has no such loss.
        options |= {"encoder.drop_rate": 0} if encoder == "resnet12" else {}  # Nor its ResNet-12 any dropout.
        found[f"`{learner}`, `{encoder}`, {side} px"] = (
            4,
            (EasyFSL, root / str(side), side, learner, encoder),
            options,
        )
    gradient = [*product(("maml", "metasgd"), (1, 5)), ("anil", 1), ("fomaml", 1)]
    for (learner, shots), side in product(gradient, (32, 84)):
        peer = Learn2Learn, root / str(side), side, learner, shots, INNER_STEPS, INNER_RATE
        target = 2 if learner in ("maml", "metasgd") else 3
        # learn2learn's ANIL embeds a task's support and queries together, as our default does.
        own = {"learner.normalisation": "running"} if learner == "anil" else {}
        found[f"`{learner}`, {shots}-shot, {side} px"] = (
            target,
            peer,
            PAPER | own | {"learner": learner, "shots": shots},
        )
    return found


def three_arms(peer: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Arm]:
    arms = {
        "peer": Arm(*peer),
        **{p: Arm(Ours, peer[1], options | {"precision": p}) for p in ("fp32", "auto")},
    }
    for arm in arms.values():
        arm.call("train", 1)  # Compiles kernels, and decodes our images.
    return arms


def report(
    title: str, target: Any, arms: dict[str, Arm], seconds: dict[str, float], scores: list[float], after: str
) -> None:
    row = [
        title,
        f"{target}x" if target else "",
        *(f"{1000 * seconds[arm]:,.0f}" for arm in ("peer", "auto")),
        *(f"{seconds['peer'] / seconds[arm]:.1f}x" for arm in ("fp32", "auto")),
        f"{arms['peer'].peak_mb:,.0f} / {arms['auto'].peak_mb:,.0f}",
        " / ".join(f"{100 * score:.0f}" for score in scores),
        after,
    ]
    publish("performance.md", "images", HEADER, [row])


def training(title: str, target: int, peer: tuple[Any, ...], options: dict[str, Any]) -> None:
    arms = three_arms(peer, options)
    step = take_turns(arms, 1, "train", 1)["peer"]
    steps = math.ceil(ROUND_SECONDS / step)
    seconds = {arm: total / steps for arm, total in take_turns(arms, ROUNDS, "train", steps).items()}
    episodes = int(np.clip(3 * TEST_SECONDS * options["batch_size"] / step, 2, 200))
    scores = [arms[arm].call("test", episodes)[1] for arm in ("peer", "auto")]
    report(
        title, target, arms, seconds, scores, f"{(2 + ROUNDS * steps) * options['batch_size']}, on {episodes}"
    )
    for arm in arms.values():
        arm.close()


def testing(root: Path) -> None:
    _, peer, options = rows(root)["`proto`, `conv4`, 32 px"]
    arms, steps = three_arms(peer, options), 200
    take_turns(arms, 1, "train", steps - 1)
    found = {name: arm.call("test", 2000) for name, arm in arms.items()}
    for title, target in (("2,000 test episodes", 20), ("the same, from its stored features", None)):
        seconds = {name: result[0] for name, result in found.items()}
        report(
            title, target, arms, seconds, [found[arm][1] for arm in ("peer", "auto")], f"{steps}, on 2,000"
        )
        if target:
            found["peer"] = arms["peer"].call("test_from_features", 2000)
    for arm in arms.values():
        arm.close()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_images(Path(scratch))
        for name, row in rows(Path(scratch)).items():
            if all(word in name for word in sys.argv[1:]):
                training(name, *row)
        if all(word in "test episodes" for word in sys.argv[1:]):
            testing(Path(scratch))
