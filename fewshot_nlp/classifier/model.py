"""A fitted classifier, and its answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fewshot_nlp.classifier.adapting import LearnerRule
from fewshot_nlp.classifier.backbone import Backbone, usual_options
from fewshot_nlp.classifier.calibration import Calibration, class_directions, closeness_of
from fewshot_nlp.classifier.config import ClassifierConfig
from fewshot_nlp.classifier.examples import Examples, unit
from fewshot_nlp.classifier.labelled import Label
from fewshot_nlp.classifier.linear import LinearRule
from fewshot_nlp.classifier.rule import Fetch, Rule
from fewshot_nlp.episodes.items import Items

_MOST_SIMILARITIES = 1 << 24


class Answers(NamedTuple):
    probabilities: np.ndarray
    closeness: np.ndarray
    features: np.ndarray


def rule_for(backbone: Backbone, classes: list[Label], multi_label: bool, config: ClassifierConfig) -> Rule:
    """A run's learner gives one label, so multi-label data gets the linear rule above its encoder."""
    if backbone.learner is None or multi_label:
        return LinearRule(
            multi_label, config.names, usual_options(backbone.modality).get("nearest_example", 0)
        )
    return LearnerRule(backbone, backbone.learner, [str(label) for label in classes])


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    backbone: Backbone
    config: ClassifierConfig
    classes: list[Label]
    multi_label: bool
    origin: dict[str, Any]
    examples: Examples
    names: np.ndarray | None
    """The features of the class names, if they are words."""
    state: Any
    """The rule's."""
    calibration: Calibration
    closeness: np.ndarray
    """Of the examples, each as if it were new."""
    report: dict[str, Any]

    @cached_property
    def rule(self) -> Rule:
        return rule_for(self.backbone, self.classes, self.multi_label, self.config)

    @cached_property
    def directions(self) -> np.ndarray:
        return class_directions(self.examples)

    def judge(self, features: Tensor, fetch: Fetch) -> tuple[Tensor, Tensor]:
        """Probabilities, and closeness."""
        scores = self.rule.scores(self.state, features, fetch)
        return self.calibration.probabilities(scores, self.multi_label), closeness_of(
            features, self.directions
        )

    def answer(self, items: Items) -> Answers:
        features, _ = self.backbone.features(items)
        probabilities, closeness = self.judge(
            torch.from_numpy(features).to(self.backbone.hardware.device),
            lambda part: self.backbone.batch(items.take(np.arange(len(items))[part])),
        )
        return Answers(probabilities.cpu().numpy(), closeness.cpu().numpy(), features)

    def chosen(self, probabilities: np.ndarray) -> np.ndarray:
        return choose(probabilities, self.multi_label, self.examples)

    def nearest(self, features: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each input's nearest examples, and their cosines."""
        known = torch.from_numpy(self.examples.directions)
        parts = torch.from_numpy(unit(features)).split(max(1, _MOST_SIMILARITIES // len(known)))
        found = [(part @ known.T).topk(min(count, len(known))) for part in parts]
        return torch.cat([f.indices for f in found]).numpy(), torch.cat([f.values for f in found]).numpy()


def choose(probabilities: np.ndarray, multi_label: bool, examples: Examples) -> np.ndarray:
    """[inputs, classes]. A multi-label answer is empty only if some example has no label either."""
    top = np.arange(probabilities.shape[1]) == probabilities.argmax(1)[:, None]
    if not multi_label:
        return top
    return (probabilities >= 0.5) | (top & examples.member.any(1).all())
