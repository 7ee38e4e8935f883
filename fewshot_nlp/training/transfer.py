"""Keeps what a run was trained on out of any test split that it is scored on."""

import re

import numpy as np

from fewshot_nlp.episodes.pool import Pool
from fewshot_nlp.errors import InputError, listing
from fewshot_nlp.storage.tensors import load_state
from fewshot_nlp.training.trained import TrainedRun


def unseen(pool: Pool, run: TrainedRun) -> tuple[Pool, list[str]]:
    """The pool less the classes (by name) and the items (by content) that the run trained on."""
    seen = load_state(run.folder.seen)
    trained = {_plain(title) for title in seen["classes"]}
    validated = {_plain(title) for title in run.data["splits"]["validation"]["classes"]}
    notes = []
    if shared := [entry.title for entry in pool.classes if _plain(entry.title) in trained]:
        if len(shared) == len(pool.classes):
            raise InputError(
                f"The run trained on every test class of this data ({listing(shared)}). Choose other data."
            )
        notes.append(f"Left out {len(shared)} test classes that the run trained on: {listing(shared, 50)}.")
        pool = pool.select([i for i, entry in enumerate(pool.classes) if entry.title not in shared]).compact()
    fresh = pool.without(seen["items"].view(np.uint64))
    if dropped := len(pool.items) - len(fresh.items):
        notes.append(f"Left out {dropped:,} test items that the run trained on.")
    if chosen_on := [entry.title for entry in pool.classes if _plain(entry.title) in validated]:
        notes.append(
            f"{len(chosen_on)} test classes were among those that chose the run's checkpoint: {listing(chosen_on)}."
        )
    return fresh, notes


def _plain(title: str) -> str:
    return re.sub(r"[\s_-]+", " ", title).strip().casefold()
