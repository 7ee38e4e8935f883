"""A step whose tasks are shared out between processes.

Every process runs the same sampler and weighting, on the same episodes. Each trial is computed by one
of them. Asking a trial for anything has each process compute that for its own trials of the same draw,
and send it to the rest. So no method needs to know of the others.
"""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from fewshot_nlp.episodes.episode import Episode
from fewshot_nlp.errors import TrainingError
from fewshot_nlp.learners.base import Outcome
from fewshot_nlp.training.feed import Feed
from fewshot_nlp.training.probe import Probe
from fewshot_nlp.training.team import Team
from fewshot_nlp.training.trial import Bench, Parameters, Trial

_NUMBERS = ("loss", "loss_before", "accuracy", "adapted_gradient_norm")
_TENSORS = ("probabilities", "features", "gradient", "summary")


class SharedProbe(Probe):
    def __init__(self, team: Team, bench: Bench, step: int, done: int, rate: float) -> None:
        super().__init__(bench, step, done, rate)
        self._team, self._statistics = team, _RunningStatistics(bench.setup.learner)
        self._made: list[_SharedTrial] = []

    def trial(
        self, episode: Episode, at: Parameters | None = None, *, adapt: bool = True, feed: Feed | None = None
    ) -> Trial:
        self.trials += 1
        local = _LocalTrial(self.bench, episode, feed or self.bench.feed, at, adapt, (self.step, self.trials))
        local.statistics = self._statistics
        self._made.append(_SharedTrial(self, local, self.trials))
        return cast(Trial, self._made[-1])

    def draw(self, count: int, purpose: str = "train", at: Parameters | None = None) -> list[Trial]:
        return _together(super().draw(count, purpose, at))

    def draw_trusted(self, count: int, purpose: str = "trusted", at: Parameters | None = None) -> list[Trial]:
        return _together(super().draw_trusted(count, purpose, at))

    def adopt(self, trials: Sequence[Trial], join: bool) -> None:
        shared = cast(list[_SharedTrial], _together(trials))
        join = join and not any(trial.asked for trial in shared)
        super().adopt([trial.local for trial in shared if self._owns(trial)], join)

    def accumulate(self, shares: Sequence[tuple[Trial, float]]) -> None:
        shared = cast(Sequence[tuple[_SharedTrial, float]], shares)
        for trial, _ in shared:
            self._statistics.used(trial.number)
        super().accumulate([(trial.local, weight) for trial, weight in shared if self._owns(trial)])
        # A parameter that no process has a gradient for keeps none, so that the optimiser passes over it.
        parameters = list(self.bench.parameters.values())
        parts = [(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters]
        present = parts[0].new_tensor([p.grad is not None for p in parameters])
        total, counts = self._team.add_up(torch.cat([*parts, present])).split(
            [sum(map(len, parts)), len(parts)]
        )
        for parameter, gradient, count in zip(
            parameters, self.bench.unflatten(total), counts.tolist(), strict=True
        ):
            parameter.grad = torch.empty_like(parameter).copy_(gradient) if count else None

    def close(self) -> None:
        self._statistics.replay(self._team)
        for trial in self._made:  # Cycles would keep their tensors until the next collection.
            trial.draw = []
            del trial.local, trial.known

    def fetch(self, trial: "_SharedTrial", name: str) -> Any:
        if name == "loss_before":
            self._statistics.used(-trial.number)
        self._statistics.used(trial.number)
        trial.asked = True
        if name not in trial.known:
            waiting = [other for other in trial.others if name not in other.known]
            own = {other.number: _computed(other.local, name) for other in waiting if self._owns(other)}
            for other in waiting:
                other.known[name] = self._team.send(self._owner(other), own.get(other.number))
        if (value := trial.known[name]) is None:
            raise TrainingError("The loss is not finite")
        return float(value) if name in _NUMBERS else value.to(self.bench.setup.hardware.device)

    def _owner(self, trial: "_SharedTrial") -> int:
        return (trial.number - 1) % self._team.size

    def _owns(self, trial: "_SharedTrial") -> bool:
        return self._owner(trial) == self._team.rank


def _computed(trial: Trial, name: str) -> Tensor | None:
    """None if it is not finite, so that every process stops at the same place."""
    try:
        value = getattr(trial, name)
    except TrainingError:
        return None
    return torch.tensor(value, dtype=torch.float64) if name in _NUMBERS else value


def _together(trials: Sequence[Trial]) -> list[Trial]:
    shared = cast(list[_SharedTrial], list(trials))
    for trial in shared:
        trial.draw = shared
    return list(trials)


class _SharedTrial:
    """Stands for a `Trial` in every process."""

    def __init__(self, probe: SharedProbe, local: Trial, number: int) -> None:
        self._probe, self.local, self.number, self.episode = probe, local, number, local.episode
        self.known: dict[str, Tensor | None] = {}
        self.draw: list[_SharedTrial] = []
        self.asked = False

    @property
    def others(self) -> list["_SharedTrial"]:
        """Those that are computed when it is, itself among them."""
        return self.draw or [self]

    def __getattr__(self, name: str) -> Any:
        if name not in _NUMBERS + _TENSORS:
            raise AttributeError(name)
        return self._probe.fetch(self, name)


class _LocalTrial(Trial):
    statistics: "_RunningStatistics"

    def _run(self, adapt: bool) -> Outcome:
        outcome = super()._run(adapt)
        self.statistics.record(self._number[1] * (1 if adapt == self._adapt else -1))
        return outcome


class _RunningStatistics:
    """Batch normalisation's running averages, as one process would have them after the step.

    A pass turns an average r into r·decay + term. Each pass is undone where it ran, and at the end
    all are applied everywhere, in the order in which one process would have run them.
    """

    def __init__(self, learner: nn.Module) -> None:
        layers: list[Any] = [m for m in learner.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)]
        self._layers = [layer for layer in layers if layer.track_running_stats]
        self._start = self._read()
        self._order: dict[int, None] = {}
        self._passes: dict[int, Tensor] = {}

    def _read(self) -> Tensor:
        """[4, channels]: means, variances, and for each channel its layer's passes and 1 - momentum."""
        columns = []
        for layer in self._layers:
            mean, ones = layer.running_mean.double(), torch.ones_like(layer.running_var, dtype=torch.float64)
            decay = ones * (1 - (layer.momentum or 0.1))
            columns.append(
                torch.stack([mean, layer.running_var * ones, layer.num_batches_tracked * ones, decay])
            )
        return torch.cat(columns, 1) if columns else torch.empty(4, 0)

    def _write(self, values: Tensor) -> None:
        for layer, own in zip(
            self._layers, values.split([m.num_features for m in self._layers], 1), strict=False
        ):
            # Through `.data`, because a graph that is still to be differentiated holds these tensors.
            layer.running_mean.data.copy_(own[0])
            layer.running_var.data.copy_(own[1])
            layer.num_batches_tracked.data.copy_(own[2, 0])

    def used(self, key: int) -> None:
        self._order.setdefault(key)

    def record(self, key: int) -> None:
        if self._layers:
            now, start = self._read(), self._start
            calls = now[2] - start[2]
            self._passes[key] = torch.cat([now[:2] - start[:2] * start[3] ** calls, calls[None]])
            self._write(start)

    def replay(self, team: Team) -> None:
        if self._layers:
            nothing, values = torch.zeros_like(self._start[:3]), self._start.clone()
            for change in team.add_up(torch.stack([self._passes.get(key, nothing) for key in self._order])):
                values[:2] = values[:2] * values[3] ** change[2] + change[:2]
                values[2] += change[2]
            self._write(values)
