"""What the benchmarks share: a process for each arm, turns, and the tables in the docs."""

import multiprocessing
import re
import resource
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

DOCS = Path(__file__).parents[1] / "docs"
SPEED_HEADER = ["Work", "Target", "Theirs, ms", "Ours, ms", "Float32", "Default", "Peak MB"]


class Arm:
    """An object in a process of its own, so that one arm's allocator and caches cannot touch another's."""

    def __init__(self, build: Callable[..., Any], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, build, arguments))
        self._process.start()
        far_end.close()
        self.peak_mb = 0.0

    def call(self, method: str, *arguments: Any) -> tuple[float, Any]:
        """The seconds that the method took, and what it returned."""
        self._pipe.send((method, arguments))
        return self.receive()

    def receive(self) -> tuple[float, Any]:
        seconds, result, self.peak_mb = self._pipe.recv()
        time.sleep(0.05)  # Lets the arm's threads stop spinning.
        return seconds, result

    def close(self) -> None:
        self._pipe.close()
        self._process.join()


@contextmanager
def started(recipes: Mapping[str, tuple[Any, ...]]) -> Iterator[dict[str, Arm]]:
    """An arm for each class with its arguments. They are built side by side, and all before any is timed."""
    arms = {name: Arm(*recipe) for name, recipe in recipes.items()}
    try:
        for arm in arms.values():
            arm.receive()
        yield arms
    finally:
        for arm in arms.values():
            arm.close()


def _serve(pipe: Connection, build: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    def peak_mb() -> float:
        status = Path("/proc/self/status")  # On Linux, ru_maxrss starts from the parent's.
        if status.exists() and (found := re.search(r"VmHWM:\s*(\d+)", status.read_text())):
            return int(found[1]) / 2**10
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

    sys.stdout = sys.stderr
    subject = build(*arguments)
    pipe.send((0.0, None, peak_mb()))
    while True:
        try:
            method, given = pipe.recv()
        except EOFError:
            return
        start = time.perf_counter()
        result = getattr(subject, method)(*given)
        pipe.send((time.perf_counter() - start, result, peak_mb()))


def take_turns(arms: Mapping[str, Arm], rounds: int, method: str, *arguments: Any) -> dict[str, float]:
    """Each arm's mean seconds. Short turns let a machine's slow spells fall on all alike."""
    seconds = dict.fromkeys(arms, 0.0)
    for _ in range(rounds):
        for name, arm in arms.items():
            seconds[name] += arm.call(method, *arguments)[0] / rounds
    return seconds


def ratios(seconds: Mapping[str, float], digits: int = 1) -> list[str]:
    """The peer's time over ours, in float32 and at the default precision."""
    return [f"{seconds['peer'] / seconds[arm]:.{digits}f}x" for arm in ("fp32", "auto")]


def peaks(arms: Mapping[str, Arm]) -> str:
    return f"{arms['peer'].peak_mb:,.0f} / {arms['auto'].peak_mb:,.0f}"


def speed_cells(arms: Mapping[str, Arm], seconds: Mapping[str, float]) -> list[str]:
    return [*(f"{1000 * seconds[arm]:,.0f}" for arm in ("peer", "auto")), *ratios(seconds), peaks(arms)]


def publish(page: str, table: str, header: list[str], rows: list[list[Any]], keys: int = 1) -> None:
    """Prints a table, and writes it under its mark in the docs. Rows that were not measured now stay."""
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    rule = "|" + "---|" * keys + "--:|" * (len(header) - keys)
    print("\n".join([lines[0], rule, *lines[1:]]), end="\n\n", flush=True)
    text = (DOCS / page).read_text("utf-8")
    found = re.search(rf"<!-- table: {table} -->\n\n((?:\|.*\n)*)\n*", text)
    if found is None:
        raise LookupError(f"{page} has no mark for the table {table!r}")
    merged = {tuple(line.split(" | ")[:keys]): line for line in [*found[1].splitlines()[2:], *lines[1:]]}
    body = "\n".join([lines[0], rule, *merged.values()]) + "\n\n"
    (DOCS / page).write_text(text[: found.start(1)] + body + text[found.end() :], "utf-8")
