"""Gives each class to one of the three splits."""

import hashlib
from collections.abc import Iterable

SPLITS = ("train", "validation", "test")


def deal(names: Iterable[str], validation: int, test: int, seed: int) -> dict[str, list[str]]:
    """Orders the names by the SHA-256 of "SEED:NAME", which no library version or row order changes."""
    order = sorted(set(names), key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())
    return {
        "train": order[test + validation :],
        "validation": order[test : test + validation],
        "test": order[:test],
    }
