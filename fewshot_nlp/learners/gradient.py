"""Learners that adapt the encoder and a linear head to the support."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.func import functional_call

from fewshot_nlp.encoders.base import Batch, Encoder, encode
from fewshot_nlp.learners.base import Learner, Outcome, Task
from fewshot_nlp.learners.config import GradientConfig
from fewshot_nlp.learners.inner_loop import (
    HEAD,
    Parameters,
    Update,
    apply_head,
    inner_loop,
    new_head,
    steps_of,
    twice_differentiable,
    without_cudnn_rnn,
)
from fewshot_nlp.learners.normalisation import Statistics
from fewshot_nlp.transfers import count_ways


class Adapted(NamedTuple):
    parameters: Parameters
    statistics: Statistics
    features: Tensor


class GradientLearner(Learner, ABC):
    second_order: ClassVar[bool] = True

    def __init__(self, config: GradientConfig, encoder: Encoder, ways: int) -> None:
        super().__init__(config, encoder, ways)
        self._config = config
        self.head = new_head(config, encoder.dim, ways)
        self.fixed_ways = ways if config.head == "fixed" else None
        self.adapted_names = [name for name, value in encoder.named_parameters() if value.requires_grad]

    @abstractmethod
    def update_rule(self) -> Update:
        """The rule for one task. It may keep state from step to step."""

    def start(self, ways: int) -> Parameters:
        body = dict(self.encoder.named_parameters())
        return {f"encoder.{name}": body[name] for name in self.adapted_names} | {
            HEAD: self.head.expand(ways, -1)
        }

    def adapt(self, support: Batch, labels: Tensor, steps: int | None = None) -> Adapted:
        seen: list[Tensor] = []

        def loss_at(parameters: Parameters) -> Tensor:
            with self.normalisation.support():
                features = self._embed_at(parameters, support)
            seen[:] = [features.detach()]
            return F.cross_entropy(apply_head(parameters[HEAD], features), labels)

        twice = self.second_order and torch.is_grad_enabled()
        steps = steps_of(self._config, self.training) if steps is None else steps
        with (twice_differentiable if twice else without_cudnn_rnn)(self.encoder):
            start = self.start(count_ways(labels))
            parameters = inner_loop(loss_at, start, self.update_rule(), steps, second_order=self.second_order)
        statistics: Statistics = []
        if self.normalisation.mode == "support" or not seen:
            with self.normalisation.support(statistics):
                seen[:] = [self._embed_at(parameters, support).detach()]
        return Adapted(parameters, statistics, seen[0])

    def predict(self, state: Adapted, queries: Batch) -> Tensor:
        parameters, statistics, _ = state
        with self.normalisation.queries(statistics):
            features = self._embed_at(parameters, queries)
        return apply_head(parameters[HEAD], features)

    def forward(self, task: Task, *, adapt: bool = True) -> Outcome:
        state = self.adapt(task.support, task.support_labels, None if adapt else 0)
        return Outcome(
            self.predict(state, task.queries), state.features, adapted=list(state.parameters.values())
        )

    def _embed_at(self, parameters: Parameters, batch: Batch) -> Tensor:
        body = {name.removeprefix("encoder."): value for name, value in parameters.items() if name != HEAD}
        return encode(
            lambda rows: functional_call(self.encoder, body, (rows,)), batch, self.device, self.bf16
        )
