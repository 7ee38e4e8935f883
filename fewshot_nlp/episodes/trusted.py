"""A small part of the training data that is declared clean."""

from dataclasses import replace

import numpy as np

from fewshot_nlp.episodes.config import EpisodeConfig
from fewshot_nlp.episodes.pool import Pool
from fewshot_nlp.errors import InputError


def set_aside(pool: Pool, share: float, rng: np.random.Generator) -> tuple[Pool, Pool]:
    """The rest, and `share` of the items. Both pools keep the original positions."""
    chosen = np.zeros(len(pool.items), bool)
    seen = np.zeros(len(pool.items), bool)
    for entry in pool.classes:  # An item of several tasks is decided once, with its first class.
        fresh = entry.members[~seen[entry.members]]
        chosen[rng.choice(fresh, round(share * len(fresh)), replace=False)] = True
        seen[fresh] = True
    return divide(pool, chosen)


def divide(pool: Pool, chosen: np.ndarray) -> tuple[Pool, Pool]:
    """The pool without the `chosen` items (a mask), and with those alone."""
    rest, trusted = (
        Pool(pool.items, tuple(replace(c, members=c.members[mask[c.members]]) for c in pool.classes))
        for mask in (~chosen, chosen)
    )
    return rest, trusted


def trusted_classes(pool: Pool, shape: EpisodeConfig) -> Pool:
    """The classes that can fill a support and give a query. Trusted tasks take the queries there are."""
    groups = [classes[pool.sizes[classes] > shape.shots] for classes in pool.groups.values()]
    groups = [classes for classes in groups if len(classes) >= shape.ways]
    if not groups:
        raise InputError(
            f"A trusted task needs {shape.ways} classes with {shape.shots + 1} trusted examples each, and the "
            f"largest class has {pool.sizes.max()}. Raise weighting.trusted, or lower --shots or --ways."
        )
    return pool.select(np.concatenate(groups))
