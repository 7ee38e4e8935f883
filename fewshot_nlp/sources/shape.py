"""Episodes that fit small data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewshot_nlp.episodes.config import EpisodeConfig
from fewshot_nlp.episodes.pool import Pool


def fitting_shape(pools: Mapping[str, Pool]) -> tuple[dict[str, Any], list[str]]:
    """Defaults for ways and queries where the usual ones ask for more than there is, and a note."""
    usual = EpisodeConfig()
    sizes = {
        split: [np.sort(pool.sizes[classes])[::-1] for classes in pool.groups.values()]
        for split, pool in pools.items()
        if pool.classes
    }
    if not sizes:
        return {}, []
    # Every test class must fill an episode. Elsewhere those that cannot are left out.
    test = sizes.pop("test")
    ways = max(2, min(usual.ways, *map(len, test), *(max(map(len, groups)) for groups in sizes.values())))
    largest = (max(group[ways - 1] for group in groups if len(group) >= ways) for groups in sizes.values())
    queries = max(1, int(min(usual.queries + 1, *(group[-1] for group in test), *largest)) - usual.shots)
    fitted = {
        name: value for name, value in (("ways", ways), ("queries", queries)) if value < getattr(usual, name)
    }
    told = " and ".join(f"--{name} {value}" for name, value in fitted.items())
    notes = [f"The classes are few or small, so the default for this data is {told}."] if fitted else []
    return {f"episode.{name}": value for name, value in fitted.items()}, notes
