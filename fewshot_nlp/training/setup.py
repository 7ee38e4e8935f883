"""What a sampler or a weighting may know of its run. Validation and test data are not part of it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fewshot_nlp.defaults import encoder_part
from fewshot_nlp.encoders.config import EncoderConfig
from fewshot_nlp.encoders.features import frozen_features
from fewshot_nlp.episodes.config import EpisodeConfig
from fewshot_nlp.episodes.episode import Episode
from fewshot_nlp.episodes.items import Items
from fewshot_nlp.episodes.pool import Pool
from fewshot_nlp.errors import InputError
from fewshot_nlp.learners.base import Learner
from fewshot_nlp.settings import section_of
from fewshot_nlp.training.devices import Hardware
from fewshot_nlp.training.feed import Feed
from fewshot_nlp.training.model import build_encoder
from fewshot_nlp.training.trained import load_run


def similarity_features(model: str, items: Items, hardware: Hardware) -> np.ndarray:
    part = encoder_part(model, items.modality)
    if "pretrained" not in part.tags:
        raise InputError(f"{model} is not pretrained. Set sampler.embedder to a Hub id or a model folder.")
    kind: Any = part.config or EncoderConfig
    suited = {
        key: value for key, value in section_of(items.defaults, "encoder").items() if key in kind.model_fields
    }
    return frozen_features(build_encoder(kind(name=model, **suited), items.modality), items, hardware)


@dataclass(frozen=True, kw_only=True)
class Setup:
    pool: Pool
    """The training classes that are large enough for an episode."""
    shape: EpisodeConfig
    learner: Learner
    episodes: int
    """The budget."""
    batch_size: int
    has_trusted: bool
    seed: int
    hardware: Hardware

    def similarity_features(self, model: str) -> np.ndarray:
        """A frozen pretrained model's features of the pool's items, computed once and cached."""
        return similarity_features(model, self.pool.items, self.hardware)

    def loss_under(self, run: str) -> Callable[[Episode], float]:
        """Any training episode's mean query loss under a finished run's model."""
        trained = load_run(Path(run), device=str(self.hardware.device), precision=self.hardware.precision)
        trained.check_fits(self.pool.items.modality, self.shape.ways)
        learner = trained.learner
        feed = Feed(self.pool, self.shape, learner.encoder, self.hardware.device)

        @torch.no_grad()
        def loss(episode: Episode) -> float:
            task = feed.task(episode)
            return float(learner.query_losses(learner(task).scores, task.query_labels).mean())

        return loss
