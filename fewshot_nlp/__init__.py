"""Few-shot learning for text and images, with difficulty curricula and task attention."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fewshot_nlp.errors import InputError, TrainingError

if TYPE_CHECKING:
    from fewshot_nlp.catalogue import Part, register
    from fewshot_nlp.classifier.estimator import Classifier
    from fewshot_nlp.export import EpisodeStream
    from fewshot_nlp.loading import load_dataset
    from fewshot_nlp.reports.api import difficulty, report
    from fewshot_nlp.studies.api import compare, run_recipe
    from fewshot_nlp.studies.search import tune
    from fewshot_nlp.training.api import evaluate, train
    from fewshot_nlp.training.trained import load_run

__version__ = "0.1.0"

# Imported on first use, so that `fsl --help` does not load torch.
_HOMES = {
    "Part": "catalogue",
    "register": "catalogue",
    "Classifier": "classifier.estimator",
    "EpisodeStream": "export",
    "load_dataset": "loading",
    "difficulty": "reports.api",
    "report": "reports.api",
    "compare": "studies.api",
    "run_recipe": "studies.api",
    "tune": "studies.search",
    "evaluate": "training.api",
    "train": "training.api",
    "load_run": "training.trained",
}

__all__ = [
    "Classifier",
    "EpisodeStream",
    "InputError",
    "Part",
    "TrainingError",
    "compare",
    "difficulty",
    "evaluate",
    "load_dataset",
    "load_run",
    "register",
    "report",
    "run_recipe",
    "train",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
