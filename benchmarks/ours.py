"""Our side of the training benchmarks."""

from typing import Any

from fewshot_nlp.episodes.protocols import protocols
from fewshot_nlp.progress import silenced
from fewshot_nlp.settings import gather
from fewshot_nlp.training.evaluation import score_protocols
from fewshot_nlp.training.feed import Feed
from fewshot_nlp.training.request import load_splits, settings_for
from fewshot_nlp.training.run import Run

ENDLESS = {"device": "cpu", "episodes": 10**9, "warmup.steps": 0, "train.schedule": "constant"}


class Ours:
    def __init__(self, dataset: Any, options: dict[str, Any]) -> None:
        given = gather({"dataset": str(dataset), **ENDLESS, **options})
        with silenced():
            splits = load_splits(given)
            self.run = Run(settings_for(given, splits), splits)

    def train(self, steps: int) -> None:
        with silenced():
            for _ in range(steps):
                self.run.trainer.advance()

    def test(self, episodes: int) -> float:
        run, pool = self.run, self.run.splits.test
        with silenced():
            feed = Feed(pool, run.config.episode, run.learner.encoder, run.hardware.device)
            found = protocols(pool, run.config.episode, episodes)
            return score_protocols(run.learner, feed, found, "")["test"]["accuracy"]

    def sample(self, steps: int) -> None:
        """Only the drawing of each step's episodes."""
        for _ in range(steps):
            self.run.trainer.sampler.select(self.run.trainer.probe())
