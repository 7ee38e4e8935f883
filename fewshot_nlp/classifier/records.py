"""Answers as plain values, for JSON, tables and people."""

from typing import Any

import numpy as np

from fewshot_nlp.classifier.assessment import labels_at
from fewshot_nlp.classifier.calibration import threshold
from fewshot_nlp.classifier.model import Answers, Model

Record = dict[str, Any]


def rejected(model: Model, answers: Answers, abstain: float | None) -> np.ndarray:
    return answers.closeness < (threshold(model.closeness, abstain) if abstain else -np.inf)


def records(
    model: Model, answers: Answers, abstain: float | None, top_k: int = 0, nearest: int = 0
) -> list[Record]:
    """`label` is None on abstaining. For several labels, `confidence` is the least sure decision's."""
    classes, multi_label, probabilities = model.classes, model.multi_label, answers.probabilities
    chosen = model.chosen(probabilities)
    sure = np.where(chosen, probabilities, 1 - probabilities if multi_label else 1).min(1)
    found: list[Record] = [
        {"label": None if out else labels_at(marks, classes, multi_label), "confidence": _rounded(confidence)}
        for out, marks, confidence in zip(rejected(model, answers, abstain), chosen, sure, strict=True)
    ]
    if top_k:
        for record, own in zip(found, probabilities, strict=True):
            order = np.argsort(-own, kind="stable")[:top_k]
            record["top"] = [{"label": classes[index], "confidence": _rounded(own[index])} for index in order]
    if nearest:
        for record, rows, cosines in zip(found, *model.nearest(answers.features, nearest), strict=True):
            record["nearest"] = [
                {
                    "example": model.examples.shown[row],
                    "label": labels_at(model.examples.member[row], classes, multi_label),
                    "similarity": _rounded(cosine),
                }
                for row, cosine in zip(rows, cosines, strict=True)
            ]
    return found


def margins(model: Model, answers: Answers) -> np.ndarray:
    """How far each answer is from changing. The smallest are the most worth labelling."""
    if model.multi_label:
        return np.abs(2 * answers.probabilities - 1).min(1)
    return np.diff(np.partition(answers.probabilities, -2, axis=1)[:, -2:], axis=1)[:, 0]


def _rounded(value: Any) -> float:
    return round(float(value), 6)
