"""How samplers and weightings look at episodes: each quantity is computed only if it is asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call

from fewshot_nlp.episodes.drawing import draw_episode, stream
from fewshot_nlp.episodes.episode import Episode
from fewshot_nlp.episodes.noise import add_noise
from fewshot_nlp.episodes.pool import Pool
from fewshot_nlp.errors import TrainingError
from fewshot_nlp.learners.base import Outcome
from fewshot_nlp.training.feed import Feed
from fewshot_nlp.training.model import seed_torch
from fewshot_nlp.training.setup import Setup

Parameters = dict[str, Tensor]


@dataclass(frozen=True, kw_only=True)
class Bench:
    """What stays the same for every step's probe."""

    setup: Setup
    feed: Feed
    trusted: tuple[Pool, Feed] | None
    parameters: Parameters
    """The learner's trainable parameters, in the order of a flat gradient."""
    episode: Callable[[int, np.random.Generator], Episode]
    task_loss: Callable[[Tensor, Tensor], Tensor]

    def unflatten(self, vector: Tensor) -> list[Tensor]:
        parts = vector.split([value.numel() for value in self.parameters.values()])
        return [part.view(value.shape) for part, value in zip(parts, self.parameters.values(), strict=True)]


class Probe:
    """One training step."""

    def __init__(self, bench: Bench, step: int, done: int, rate: float) -> None:
        self.bench, self.step, self.rate = bench, step, rate
        self.done = done
        """Episodes trained on so far."""
        self.size = min(bench.setup.batch_size, bench.setup.episodes - done)
        """Tasks that this step trains on."""
        self.progress = done / bench.setup.episodes
        self.log: dict[str, Any] = {}
        """JSON values put here go into the step's line of metrics.jsonl."""
        self.trials = 0

    def rng(self, purpose: str) -> np.random.Generator:
        return stream(self.bench.setup.seed, purpose, self.step)

    def draw(self, count: int, purpose: str = "train", at: Parameters | None = None) -> list["Trial"]:
        """Training tasks from the run's sampler, with the run's label noise. Another purpose gives others."""
        setup = self.bench.setup
        trials = []
        for offset in range(count):
            # Episode i is the same at any batch size. Surplus candidates get numbers of their own.
            number = (self.done + offset, 0) if offset < self.size else (self.done, offset)
            rng = stream(setup.seed, purpose, *number)
            episode = self.bench.episode(self.done + min(offset, self.size - 1), rng)
            trials.append(self.trial(add_noise(episode, setup.shape, rng), at))
        return trials

    def draw_trusted(
        self, count: int, purpose: str = "trusted", at: Parameters | None = None
    ) -> list["Trial"]:
        """Clean tasks from the trusted items; none if the run has none."""
        if self.bench.trusted is None:
            return []
        (pool, feed), rng = self.bench.trusted, self.rng(f"trusted {purpose}")
        return [
            self.trial(draw_episode(pool, self.bench.setup.shape, rng), at, feed=feed) for _ in range(count)
        ]

    @cached_property
    def trusted(self) -> "Trial | None":
        """This step's trusted task."""
        return next(iter(self.draw_trusted(1)), None)

    def trial(
        self, episode: Episode, at: Parameters | None = None, *, adapt: bool = True, feed: Feed | None = None
    ) -> "Trial":
        """`at` comes from `stepped`; by default the learner's own parameters are used."""
        self.trials += 1
        return Trial(self.bench, episode, feed or self.bench.feed, at, adapt, (self.step, self.trials))

    def stepped(self, change: Tensor) -> Parameters:
        """The parameters less a flat `change`. The learner itself stays as it is."""
        pairs = zip(self.bench.parameters.items(), self.bench.unflatten(change), strict=True)
        return {name: (value.detach() - part).requires_grad_() for (name, value), part in pairs}


class Trial:
    """One episode under one set of parameters. All that it gives is detached."""

    def __init__(
        self,
        bench: Bench,
        episode: Episode,
        feed: Feed,
        at: Parameters | None,
        adapt: bool,
        number: tuple[int, int],
    ) -> None:
        self.episode = episode
        self._bench, self._feed, self._at, self._adapt, self._number = bench, feed, at, adapt, number
        self._learner = bench.setup.learner

    @cached_property
    def loss(self) -> float:
        """L_i, the mean query loss after adaptation."""
        return float(self._pass.losses.detach().mean())

    @cached_property
    def loss_before(self) -> float:
        """The query loss without adaptation.

        Only a fixed head can tell classes apart then. For any other learner it is the loss when
        every class gets a query's mean score: ln(ways) under cross-entropy.
        """
        with torch.no_grad():
            if self._learner.fixed_ways:
                scores = self._run(adapt=False).scores
            else:
                scores = self._pass.outcome.scores
                scores = scores.mean(1, keepdim=True).expand_as(scores)
            return float(self._learner.query_losses(scores, self._pass.labels).mean())

    @cached_property
    def probabilities(self) -> Tensor:
        """[queries, ways]."""
        return self._learner.log_probabilities(self._pass.outcome.scores.detach()).exp()

    @cached_property
    def accuracy(self) -> float:
        return float((self._pass.outcome.scores.argmax(1) == self._pass.labels).float().mean())

    @property
    def features(self) -> Tensor:
        """Of the support, [support, dim]."""
        return self._pass.outcome.features.detach()

    @property
    def gradient(self) -> Tensor:
        """g_i, flat, over all the trainable parameters."""
        return self._gradients[0]

    @property
    def adapted_gradient_norm(self) -> float:
        """‖∇L_i‖ at the adapted parameters, or ‖g_i‖ for a learner that adapts none."""
        return self._gradients[1]

    def accumulate(self, weight: float) -> None:
        """Adds weight * g_i to the learner's gradients."""
        parameters = list(self._bench.parameters.values())
        if "_gradients" in vars(self):
            for parameter, part in zip(parameters, self._bench.unflatten(self.gradient), strict=True):
                parameter.grad = (
                    part * weight if parameter.grad is None else parameter.grad.add_(part, alpha=weight)
                )
        elif self._pass.objective.requires_grad and weight:
            (self._pass.objective * weight).backward(inputs=parameters)

    def _run(self, adapt: bool) -> Outcome:
        seed_torch(self._bench.setup.seed, "trial", *self._number)
        task = self._feed.task(self.episode, augment=True)
        if self._at is None:
            return self._learner(task, adapt=adapt)
        # Copies, so that a look-ahead leaves no trace in the running statistics.
        buffers = {name: value.clone() for name, value in self._learner.named_buffers() if value.dim() < 2}
        return functional_call(self._learner, self._at | buffers, (task,), {"adapt": adapt})

    @cached_property
    def _pass(self) -> "_Pass":
        outcome = self._run(self._adapt)
        labels = torch.as_tensor(self.episode.query_labels, device=outcome.scores.device)
        losses = self._learner.query_losses(outcome.scores, labels)
        log_correct = self._learner.log_probabilities(outcome.scores).gather(1, labels[:, None])[:, 0]
        objective = self._bench.task_loss(losses, log_correct) + outcome.auxiliary
        require_finite(objective, "loss")
        return _Pass(outcome, labels, losses, objective)

    @cached_property
    def _gradients(self) -> tuple[Tensor, float]:
        parameters = list((self._at or self._bench.parameters).values())
        # The same backward pass goes through the adapted parameters, so their gradient is free.
        found = torch.autograd.grad(
            self._pass.objective, [*parameters, *self._pass.outcome.adapted], materialize_grads=True
        )
        flat = torch.cat([part.flatten() for part in found[: len(parameters)]])
        norm = torch.nn.utils.get_total_norm(found[len(parameters) :] or flat)
        require_finite(norm, "gradient")
        return flat, float(norm)


@dataclass(frozen=True)
class _Pass:
    outcome: Outcome
    labels: Tensor
    losses: Tensor
    objective: Tensor


def require_finite(value: Tensor, what: str) -> None:
    if not value.isfinite().all():
        raise TrainingError(f"The {what} is not finite")
