"""`predict` beside SetFit, and the whole commands. Needs FSL_DATA_DIR, the peers and an idle machine.

python benchmarks/predict.py [banking77] [clinc150] [sentiment]
"""

import csv
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from fit import HEADER, SHOTS, TEXTS, Ours, SetFit, draw, load, picked
from harness import peaks, publish, ratios, started, take_turns

ROUNDS = 5


def compare(name: str) -> None:
    """SetFit trains for one step, since its speed in answering does not depend on how long it trained."""
    with started({"peer": (SetFit, name, 1), **{p: (Ours, name, p) for p in ("fp32", "auto")}}) as arms:
        take_turns(arms, 1, "fit", 0)
        take_turns(arms, 1, "predict")
        seconds = take_turns(arms, ROUNDS, "predict")
    rates = [f"{len(load(name).test[0]) / seconds[arm]:,.0f}/s" for arm in ("peer", "auto")]
    publish(
        "performance.md", "setfit", HEADER, [[f"`predict`, {name}", *rates, *ratios(seconds), peaks(arms)]]
    )


def commands(name: str) -> None:
    data = load(name)
    train = picked(data.train, draw(data.train[1], SHOTS, 0))
    with TemporaryDirectory() as folder:
        for file_name, rows in (("train.csv", train), ("test.csv", data.test)):
            with Path(folder, file_name).open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([("text", "label"), *zip(*rows, strict=True)])
        cells = []
        for command in (
            "fit train.csv --out model",
            "predict model hello",
            "predict model test.csv --out a.csv",
        ):
            start, words = time.perf_counter(), [sys.executable, "-m", "fewshot_nlp", *command.split()]
            subprocess.run(words, cwd=folder, check=True, capture_output=True)
            cells.append(f"{time.perf_counter() - start:.1f} s")
    header = ["Data", "Examples", "Test texts", "`fsl fit`", "`fsl predict`, one text", "all the test texts"]
    publish("performance.md", "commands", header, [[name, len(train[0]), f"{len(data.test[0]):,}", *cells]])


if __name__ == "__main__":
    for dataset in sys.argv[1:] or TEXTS:
        compare(dataset)
        commands(dataset)
