"""What the benchmarks share: a process for each arm, turns, and the tables in the docs."""

import multiprocessing
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

DOCS = Path(__file__).parents[1] / "docs"


class Arm:
    """An object in a process of its own, so that one arm's allocator and caches cannot touch another's."""

    def __init__(self, build: Callable[..., Any], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, build, arguments))
        self._process.start()
        far_end.close()
        self.peak_mb = 0.0

    def wait(self) -> None:
        """Until it is built. Arms are built side by side, so wait for all before timing one."""
        self.peak_mb = self.peak_mb or self._pipe.recv()

    def call(self, method: str, *arguments: Any) -> tuple[float, Any]:
        """The seconds that the method took, and what it returned."""
        self.wait()
        self._pipe.send((method, arguments))
        seconds, result, self.peak_mb = self._pipe.recv()
        time.sleep(0.05)  # Lets the arm's threads stop spinning.
        return seconds, result

    def close(self) -> None:
        self._pipe.close()
        self._process.join()


def _serve(pipe: Connection, build: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    def peak_mb() -> float:
        status = Path("/proc/self/status")  # On Linux, ru_maxrss starts from the parent's.
        if status.exists() and (found := re.search(r"VmHWM:\s*(\d+)", status.read_text())):
            return int(found[1]) / 2**10
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

    sys.stdout = sys.stderr
    subject = build(*arguments)
    pipe.send(peak_mb())
    while True:
        try:
            method, given = pipe.recv()
        except EOFError:
            return
        started = time.perf_counter()
        result = getattr(subject, method)(*given)
        pipe.send((time.perf_counter() - started, result, peak_mb()))


def take_turns(arms: Mapping[str, Arm], rounds: int, method: str, *arguments: Any) -> dict[str, float]:
    """Each arm's median seconds."""
    times: dict[str, list[float]] = {name: [] for name in arms}
    for arm in arms.values():
        arm.wait()
    for _ in range(rounds):
        for name, arm in arms.items():
            times[name].append(arm.call(method, *arguments)[0])
    return {name: statistics.median(found) for name, found in times.items()}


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
