"""Tells of examples that occur more than once."""

from collections import defaultdict

import numpy as np

from fewshot_nlp.sources.rows import Rows


def repeat_notes(rows: Rows) -> list[str]:
    """Of copies, of examples with two labels, and of those in two of the source's splits."""
    _, identity, times = np.unique(rows.items.keys, return_inverse=True, return_counts=True)
    copies: dict[tuple[int, str], list[int]] = defaultdict(list)
    for row in np.flatnonzero(times[identity] > 1).tolist():
        copies[identity[row], rows.groups[row] if rows.groups else ""].append(row)

    def differing(values: list[str]) -> list[tuple[int, int]]:
        pairs = (
            (first, next((r for r in rest if values[r] != values[first]), first))
            for first, *rest in copies.values()
        )
        return [pair for pair in pairs if pair[0] != pair[1]]

    def such_as(pairs: list[tuple[int, int]]) -> str:
        return "; ".join(f"{rows.place(one)} and {rows.place(other)}" for one, other in pairs[:3])

    notes = []
    if extra := sum(len(found) - 1 for found in copies.values() if len({rows.labels[r] for r in found}) == 1):
        notes.append(f"Rows that repeat an earlier example, and count once: {extra:,}.")
    if disputed := differing(rows.labels):
        notes.append(
            f"Examples with more than one label, left out: {len(disputed):,}, such as {such_as(disputed)}."
        )
    if shared := differing(rows.splits):
        notes.append(
            f"Examples in more than one of the source's splits: {len(shared):,}, such as {such_as(shared)}."
        )
    return notes
