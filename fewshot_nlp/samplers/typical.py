"""Our curriculum: clear examples, of classes that are hard to tell apart.

Bai et al.'s levels make supports and queries easy or hard together. An odd support item only adds noise
to the gradient, while similar classes add signal, so here the two are set apart.
"""

import numpy as np
from scipy.special import softmax

from fewshot_nlp.episodes.drawing import draw_group, query_counts
from fewshot_nlp.episodes.episode import Episode
from fewshot_nlp.samplers.base import Sampler
from fewshot_nlp.samplers.config import TypicalConfig
from fewshot_nlp.training.setup import Setup

_FEWEST = 40  # With fewer supports to draw from, a model learns them by heart.


class Typical(Sampler):
    def __init__(self, config: TypicalConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        features = setup.similarity_features(config.embedder)
        means = np.stack([features[entry.members].mean(0) for entry in setup.pool.classes])
        means -= means.mean(0)
        self.directions = means / np.linalg.norm(means, axis=1, keepdims=True).clip(min=1e-12)
        self.ranked = [
            entry.members[np.argsort(-features[entry.members] @ direction, kind="stable")]
            for entry, direction in zip(setup.pool.classes, self.directions, strict=True)
        ]
        """Each class's items, the most typical first."""

    def episode(self, done: int, rng: np.random.Generator) -> Episode:
        pool, shape, config = self.setup.pool, self.setup.shape, self.config
        share = config.first_share + (config.last_share - config.first_share) * done / self.setup.episodes
        classes = self._classes(rng)
        support, queries = [], []
        for index, count in zip(classes, query_counts(pool, classes, shape, rng), strict=True):
            ranked = self.ranked[index]
            typical = min(len(ranked), max(_FEWEST, shape.shots, round(share * len(ranked))))
            own = rng.choice(typical, shape.shots, replace=False)
            support.append(ranked[own])
            others = np.delete(ranked, own)[: max(count, round(config.query_share * len(ranked)))]
            queries.append(rng.choice(others, count, replace=False))
        return Episode.of(pool, classes, support, queries)

    def _classes(self, rng: np.random.Generator) -> np.ndarray:
        """One at random, and others with odds that rise with their likeness to it."""
        group = rng.permutation(draw_group(self.setup.pool, rng))
        likeness = self.directions[group[1:]] @ self.directions[group[0]]
        odds = softmax(self.config.likeness * likeness.astype(float))
        return rng.permutation([group[0], *rng.choice(group[1:], self.setup.shape.ways - 1, False, odds)])
