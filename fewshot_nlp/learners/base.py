"""The contract that every learner meets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fewshot_nlp.encoders.base import Batch, Encoder, encode
from fewshot_nlp.episodes.episode import Episode
from fewshot_nlp.learners.config import LearnerConfig
from fewshot_nlp.learners.normalisation import Normalisation


@dataclass(frozen=True)
class Task:
    """An episode's data."""

    inputs: Batch
    """The support items, then the queries."""
    support_labels: Tensor
    query_labels: Tensor

    @property
    def support(self) -> Batch:
        return self.inputs[: len(self.support_labels)]

    @property
    def queries(self) -> Batch:
        return self.inputs[len(self.support_labels) :]


@dataclass(frozen=True)
class Outcome:
    """What a training pass over one task gives."""

    scores: Tensor
    """[queries, ways]."""
    features: Tensor
    """Of the support, [support, dim]."""
    auxiliary: Tensor | float = 0.0
    """Added to the mean query loss."""
    adapted: Sequence[Tensor] = ()
    """The parameters after the inner loop, if there is one."""


class Learner(nn.Module, ABC):
    """Owns its encoder. `torch.func.functional_call` runs it at other parameters."""

    fixed_ways: int | None = None
    """Set if the learner has an output for each label, and so works at no other `ways`."""

    def __init__(self, config: LearnerConfig, encoder: Encoder, ways: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.normalisation = Normalisation(config.normalisation, encoder)
        self.bf16 = False

    @abstractmethod
    def adapt(self, support: Batch, labels: Tensor) -> Any:
        """All that `predict` needs to know of the support. Labels are 0..ways-1, and each occurs."""

    @abstractmethod
    def predict(self, state: Any, queries: Batch) -> Tensor:
        """Scores [queries, ways]. The highest is the answer."""

    @abstractmethod
    def forward(self, task: Task, *, adapt: bool = True) -> Outcome:
        """The training pass. Only a learner with `fixed_ways` is ever asked not to adapt."""

    def most_joined(self, episodes: Sequence[Episode]) -> int:
        """How many of these are worth passing to `joined` at once."""
        return 1

    def joined(self, tasks: Iterable[Task]) -> list[Callable[[], Outcome]]:
        """Does the part of `forward` that several tasks can share, and gives what finishes each."""
        raise NotImplementedError

    def query_losses(self, scores: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(scores, labels, reduction="none")

    def log_probabilities(self, scores: Tensor) -> Tensor:
        return scores.log_softmax(-1)

    @property
    def device(self) -> torch.device:
        return next(self.parameters(), torch.empty(0)).device

    def embed(self, batch: Batch) -> Tensor:
        return encode(self.encoder, batch, self.device, self.bf16)
