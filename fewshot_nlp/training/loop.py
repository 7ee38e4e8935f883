"""The one training loop."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from fewshot_nlp.catalogue import find
from fewshot_nlp.config import Config
from fewshot_nlp.episodes.pool import Pool
from fewshot_nlp.progress import note, phase
from fewshot_nlp.samplers.base import Sampler
from fewshot_nlp.storage.tensors import Resumable
from fewshot_nlp.training.feed import Feed
from fewshot_nlp.training.folder import RunFolder
from fewshot_nlp.training.model import seed_torch
from fewshot_nlp.training.optimiser import Optimiser
from fewshot_nlp.training.probe import Probe
from fewshot_nlp.training.setup import Setup
from fewshot_nlp.training.sharing import SharedProbe
from fewshot_nlp.training.team import Team
from fewshot_nlp.training.trial import Bench, require_finite
from fewshot_nlp.weighting.base import Weighting

_STEPS_AHEAD = 50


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
        self, config: Config, setup: Setup, feed: Feed, trusted: tuple[Pool, Feed] | None, team: Team
    ) -> None:
        self.config, self.learner = config.train, setup.learner
        self._team, self._warmup_steps = team, config.warmup.steps
        self._launched: list[tuple[dict[str, Any], torch.Tensor, torch.Tensor]] = []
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
        step = (self.bench, self.step, self.done, self.optimiser.rate(self.done))
        return SharedProbe(self._team, *step) if self._team.size > 1 else Probe(*step)

    def advance(self) -> dict[str, Any]:
        """One update. Returns its line for the log."""
        self.launch()
        return self.collect()[-1]

    def launch(self) -> None:
        """One update. Unless a sampler or a weighting reads from the device, it does not wait for it."""
        started = time.perf_counter()
        if not self.learner.training:
            self.learner.train()
        self.learner.encoder.trained_for(self._warmup_steps + self.done)
        probe = self.probe()
        trials = self.sampler.select(probe)
        probe.adopt(trials, join=not self.weighting.needs_gradients)
        weights = np.asarray(self.weighting.weights(trials, probe), float)
        shares = list(zip(trials, weights.tolist(), strict=True))
        if probe.trusted:  # It joins the update as one more task, whatever the weighting.
            shares = [(trial, weight * len(trials) / (len(trials) + 1)) for trial, weight in shares]
            shares.append((probe.trusted, 1 / (len(trials) + 1)))
        probe.accumulate(shares)
        self.sampler.observe(trials)
        summaries = torch.stack([trial.summary for trial in trials])
        probe.close()
        norm = self.optimiser.step(probe.rate)
        self.step, self.done = self.step + 1, self.done + len(trials)
        self.extra += probe.trials - len(trials)
        per_task = {
            key: [getattr(trial.episode, key) for trial in trials] for key in ("difficulty", "task", "noisy")
        }
        if "inputs" in probe.log:  # So that a report can show the tasks that attention chose.
            per_task["supports"] = [trial.episode.supports_by_name() for trial in trials]
        known = {key: values for key, values in per_task.items() if any(v is not None for v in values)}
        record = {"kind": "step", "step": self.step, "episodes": self.done, "weights": weights.tolist()}
        self._launched.append((record | known | probe.log, summaries, norm))
        self.seconds += time.perf_counter() - started

    def collect(self) -> list[dict[str, Any]]:
        """Waits for the updates that were launched, checks them, and gives their lines for the log."""
        started, records = time.perf_counter(), []
        launched, self._launched = self._launched, []
        for record, summaries, norm in launched:
            require_finite(summaries, "loss")
            require_finite(norm, "gradient")
            losses, accuracies = summaries.T.tolist()
            records.append(
                record | {"loss": float(np.mean(losses)), "losses": losses, "accuracies": accuracies}
            )
        self.seconds += time.perf_counter() - started
        return records

    def run(self, folder: RunFolder, validate: Callable[[], dict[str, Any]]) -> None:
        every = self.config.validate_every or max(100, math.ceil(self.config.episodes / 10))
        ahead = 1 if self.learner.device.type == "cpu" else _STEPS_AHEAD
        if self.best is None:
            self._validate(folder, validate)
        with phase("Training", self.config.episodes, self.done) as advance:
            smooth = math.nan
            while self.done < self.config.episodes and not self.stopped_early:
                before, due = self.done, min((self.done // every + 1) * every, self.config.episodes)
                while len(self._launched) < ahead and self.done < due:
                    self.launch()
                for record in self.collect():
                    folder.log(record)
                    smooth = record["loss"] if math.isnan(smooth) else 0.95 * smooth + 0.05 * record["loss"]
                if self.done >= due:
                    self._validate(folder, validate)
                folder.checkpoint(self._state)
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
            folder.keep_best(self.learner.state_dict())
        elif self.sampler.settled(self.done - 1):
            self.stale += 1
        folder.checkpoint(self._state, now=True)
