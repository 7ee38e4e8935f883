"""Episodes ranked by similarity (Bai, He and Hu 2022)."""

import numpy as np
import torch
import torch.nn.functional as F

from fewshot_nlp.episodes.config import EpisodeConfig
from fewshot_nlp.episodes.drawing import query_counts
from fewshot_nlp.episodes.episode import Episode
from fewshot_nlp.episodes.pool import Pool
from fewshot_nlp.errors import InputError
from fewshot_nlp.samplers.config import CurriculumConfig

_CHUNK_VALUES = 1 << 20
_MOST_BUFFERED = 100_000_000


class DifficultyIndex:
    """A buffer of random support sets, easiest first. Queries are ranked when an episode is drawn."""

    def __init__(
        self,
        pool: Pool,
        features: np.ndarray,
        shape: EpisodeConfig,
        config: CurriculumConfig,
        rng: np.random.Generator,
    ) -> None:
        """`features` has a row for each of the pool's items, and all rows have one length."""
        self._pool, self._shape, self._config = pool, shape, config
        if config.buffer * shape.ways * shape.shots > _MOST_BUFFERED:
            most = _MOST_BUFFERED // (shape.ways * shape.shots)
            raise InputError(
                f"Support sets this large fill memory. Lower sampler.buffer to {most:,} or less."
            )
        self._features = torch.from_numpy(features)
        draw = _balanced_classes if config.variance_control else _uniform_classes
        classes = draw(pool, shape.ways, config.buffer, rng)
        members = np.concatenate([entry.members for entry in pool.classes]).astype(np.int32)
        starts = pool.sizes.cumsum() - pool.sizes
        supports = members[starts[classes][..., None] + distinct(pool.sizes[classes], shape.shots, rng)]
        overlap = class_overlap(self._features, supports)
        order = np.argsort(overlap, kind="stable")
        self.classes, self.supports, self.overlap = classes[order], supports[order], overlap[order]

    def episode(self, bin_index: int, rng: np.random.Generator) -> Episode:
        """From one bin of both rankings; 0 is the easiest."""
        rank = int(rng.integers(*self._bin(bin_index, len(self.supports), 1)))
        classes, support = self.classes[rank], self.supports[rank].astype(np.int64)
        queries, percentiles = [], []
        counts = query_counts(self._pool, classes, self._shape, rng)
        for index, own, count in zip(classes, support, counts, strict=True):
            ranked = self._by_nearness(self._pool.classes[index].members, own, count, rng)
            low, high = self._bin(bin_index, len(ranked), count)
            ranks = low + rng.choice(high - low, count, replace=False)
            queries.append(ranked[ranks])
            percentiles.append((ranks + 0.5) / len(ranked))
        difficulty = ((rank + 0.5) / len(self.supports) + np.concatenate(percentiles).mean()) / 2
        return Episode.of(self._pool, classes, support, queries, float(difficulty))

    def _by_nearness(
        self, members: np.ndarray, support: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        others = members[(members[:, None] != support).all(1)]
        if len(others) > (most := max(self._config.candidates, count)):
            others = rng.choice(others, most, replace=False)
        nearness = self._features.index_select(0, torch.from_numpy(others)) @ self._features[support].mean(0)
        return others[np.argsort(-nearness.numpy(), kind="stable")]

    def _bin(self, index: int, size: int, at_least: int) -> tuple[int, int]:
        """The ranks of a bin, widened on both sides if it holds too few."""
        low, high = index * size // self._config.levels, (index + 1) * size // self._config.levels
        if high - low >= at_least:
            return low, high
        low = min(max(0, (low + high - at_least) // 2), size - at_least)
        return low, low + at_least


def class_overlap(features: torch.Tensor, supports: np.ndarray) -> np.ndarray:
    """Ω of each of [sets, ways, shots]: the sum over class pairs of the cosine between their means.

    For unit vectors, that is (‖their sum‖² - ways) / 2.
    """
    _, ways, shots = supports.shape
    overlaps = []
    for chunk in torch.from_numpy(supports).split(max(1, _CHUNK_VALUES // (ways * features.shape[1]))):
        means = F.normalize(F.embedding_bag(chunk.reshape(-1, shots), features, mode="sum"))
        overlaps.append((means.view(len(chunk), ways, -1).sum(1).square().sum(1) - ways) / 2)
    return torch.cat(overlaps).numpy()


def distinct(sizes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """For every size, `count` different numbers below it, in random order (Floyd's algorithm)."""
    chosen = np.empty((count, *sizes.shape), np.int32)
    for index in range(count):
        top = sizes - count + index
        drawn = rng.integers(top + 1)
        chosen[index] = np.where((chosen[:index] == drawn).any(0), top, drawn)
    return rng.permuted(np.moveaxis(chosen, 0, -1), axis=-1)


def _uniform_classes(pool: Pool, ways: int, sets: int, rng: np.random.Generator) -> np.ndarray:
    groups = list(pool.groups.values())
    sizes = np.array([len(classes) for classes in groups])
    group = rng.integers(len(groups), size=sets)
    return np.concatenate(groups)[(sizes.cumsum() - sizes)[group, None] + distinct(sizes[group], ways, rng)]


def _balanced_classes(pool: Pool, ways: int, sets: int, rng: np.random.Generator) -> np.ndarray:
    """Groups, and classes within them, with probability ∝ 1/(1 + times drawn so far)."""
    groups = list(pool.groups.values())
    group_counts, class_counts = np.ones(len(groups)), np.ones(len(pool.classes))
    drawn = np.empty((sets, ways), np.int64)
    done = 0
    while done < sets:
        # Counts are refreshed whenever the buffer has grown by a fiftieth, too little to move them far.
        block = drawn[done : done + min(1 + done // 50, max(1, _CHUNK_VALUES // len(pool.classes)))]
        group = rng.choice(len(groups), len(block), p=1 / group_counts / (1 / group_counts).sum())
        for index in np.unique(group):
            # The first arrivals of exponential clocks are a weighted draw without replacement.
            clocks = rng.exponential(
                class_counts[groups[index]], ((group == index).sum(), len(groups[index]))
            )
            block[group == index] = groups[index][clocks.argpartition(ways - 1, axis=1)[:, :ways]]
        group_counts += np.bincount(group, minlength=len(groups))
        class_counts += np.bincount(block.ravel(), minlength=len(pool.classes))
        done += len(block)
    return rng.permuted(drawn, axis=1)
