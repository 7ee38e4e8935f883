"""The one training loop."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from fewshot_nlp.catalogue import find
from fewshot_nlp.config import Config
from fewshot_nlp.episodes.pool import Pool
from fewshot_nlp.progress import note, phase
from fewshot_nlp.samplers.base import Sampler
from fewshot_nlp.storage.tensors import Resumable, save_state
from fewshot_nlp.training.feed import Feed
from fewshot_nlp.training.folder import RunFolder
from fewshot_nlp.training.model import seed_torch
from fewshot_nlp.training.optimiser import Optimiser
from fewshot_nlp.training.probe import Bench, Probe
from fewshot_nlp.training.setup import Setup
from fewshot_nlp.weighting.base import Weighting


class Trainer(Resumable):
    saved = (
        "learner",
        "optimiser",
        "sampler",
        "weighting",
        "step",
        "done",
        "extra",
        "seconds",
        "best",
        "stale",
    )

    def __init__(
        self, config: Config, setup: Setup, feed: Feed, trusted: tuple[Pool, Feed] | None = None
    ) -> None:
        self.config, self.learner = config.train, setup.learner
        self.optimiser = Optimiser(config.train, setup.learner)
        seed_torch(setup.seed, "weighting")
        self.weighting: Weighting = find("weighting", config.weighting.name).load()(config.weighting, setup)
        seed_torch(setup.seed, "sampler")
        self.sampler: Sampler = find("sampler", config.sampler.name).load()(config.sampler, setup)
        self.bench = Bench(
            setup=setup,
            feed=feed,
            trusted=trusted,
            parameters=self.optimiser.parameters,
            episode=self.sampler.episode,
            task_loss=self.weighting.task_loss,
        )
        self.step, self.done, self.seconds = 0, 0, 0.0
        self.extra = 0
        """Tasks beyond the budget: candidates, look-ahead and trusted ones."""
        self.best: dict[str, Any] | None = None
        self.stale = 0
        """Validations in a row that found nothing better, since the sampler settled."""

    @property
    def stopped_early(self) -> bool:
        return 0 < self.config.patience <= self.stale and self.done < self.config.episodes

    def probe(self) -> Probe:
        return Probe(self.bench, self.step, self.done, self.optimiser.rate(self.done))

    def advance(self) -> dict[str, Any]:
        """One update. Returns its line for the log."""
        started = time.perf_counter()
        if not self.learner.training:
            self.learner.train()
        probe = self.probe()
        trials = self.sampler.select(probe)
        weights = np.asarray(self.weighting.weights(trials, probe), float)
        shares = list(zip(trials, weights, strict=True))
        if probe.trusted:  # It joins the update as one more task, whatever the weighting.
            shares = [(trial, weight * len(trials) / (len(trials) + 1)) for trial, weight in shares]
            shares.append((probe.trusted, 1 / (len(trials) + 1)))
        self.learner.zero_grad()
        for trial, weight in shares:
            trial.accumulate(float(weight))
        self.sampler.observe(trials)
        self.optimiser.step(probe.rate)
        self.step, self.done = self.step + 1, self.done + len(trials)
        self.extra += probe.trials - len(trials)
        self.seconds += time.perf_counter() - started
        per_task = {
            "losses": [trial.loss for trial in trials],
            "accuracies": [trial.accuracy for trial in trials],
            "weights": weights.tolist(),
            **{
                key: [getattr(trial.episode, key) for trial in trials]
                for key in ("difficulty", "task", "noisy")
            },
        }
        if "inputs" in probe.log:  # So that a report can show the tasks that attention chose.
            per_task["supports"] = [trial.episode.supports_by_name() for trial in trials]
        known = {key: values for key, values in per_task.items() if any(v is not None for v in values)}
        loss = float(np.mean([trial.loss for trial in trials]))
        return {"kind": "step", "step": self.step, "episodes": self.done, "loss": loss, **known, **probe.log}

    def run(self, folder: RunFolder, validate: Callable[[], dict[str, Any]]) -> None:
        every = self.config.validate_every or max(100, math.ceil(self.config.episodes / 10))
        if self.best is None:
            self._validate(folder, validate)
        with phase("Training", self.config.episodes, self.done) as advance:
            smooth = None
            while self.done < self.config.episodes and not self.stopped_early:
                before = self.done
                record = self.advance()
                folder.log(record)
                if self.done // every > before // every or self.done >= self.config.episodes:
                    self._validate(folder, validate)
                folder.checkpoint(self._state)
                smooth = record["loss"] if smooth is None else 0.95 * smooth + 0.05 * record["loss"]
                best = self.best["accuracy"] if self.best else math.nan
                advance(self.done - before, f"loss {smooth:.3f}, best validation {best:.1%}")
        if self.stopped_early:
            note(f"Stopped after {self.done:,} episodes: {self.stale} validations found nothing better")

    def _state(self) -> dict[str, Any]:
        return {"trainer": self.state_dict()}

    def _validate(self, folder: RunFolder, validate: Callable[[], dict[str, Any]]) -> None:
        summary = validate()
        record = {
            "step": self.step,
            "episodes": self.done,
            "accuracy": summary["accuracy"],
            "ci95": summary["ci95"],
        }
        folder.log({"kind": "validation", **record, "seconds": self.seconds})
        if self.best is None or record["accuracy"] > self.best["accuracy"]:
            self.best, self.stale = record, 0
            save_state(folder.best, self.learner.state_dict())
        elif self.sampler.settled(self.done - 1):
            self.stale += 1
        folder.checkpoint(self._state, now=True)
