"""Wrong labels, on purpose."""

from dataclasses import replace

import numpy as np

from fewshot_nlp.episodes.config import EpisodeConfig
from fewshot_nlp.episodes.episode import Episode


def add_noise(episode: Episode, shape: EpisodeConfig, rng: np.random.Generator) -> Episode:
    """With probability `shape.noise`, the episode with chance labels (Yao et al. 2021).

    A label is kept with probability 1/ways and otherwise moved to another class, which is the
    same as drawing it uniformly.
    """
    if rng.random() >= shape.noise:
        return episode
    if shape.noise_on == "query":
        return replace(episode, query_labels=rng.integers(episode.ways, size=len(episode.query)), noisy=True)
    # Taking the first items of each chance label is taking a uniform sample of all the items.
    order = rng.permutation(len(episode.items))
    labels = np.concatenate([episode.support_labels, episode.query_labels])
    support, query = order[: len(episode.support)], np.sort(order[len(episode.support) :])
    return replace(
        episode,
        support=episode.items[support],
        query=episode.items[query],
        query_labels=labels[query],
        noisy=True,
    )


def shuffle_support_labels(episode: Episode, rng: np.random.Generator) -> Episode:
    """The control for evaluation: a learner that ignores its support loses nothing by it."""
    return replace(episode, support_labels=rng.permutation(episode.support_labels))
