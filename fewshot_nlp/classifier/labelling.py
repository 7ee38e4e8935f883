"""Batches of input to answers, in flat memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewshot_nlp.classifier.arrays import items_of
from fewshot_nlp.classifier.inputs import Input
from fewshot_nlp.classifier.model import Model
from fewshot_nlp.classifier.records import Record, margins, records
from fewshot_nlp.progress import note, silenced


class Labelling(NamedTuple):
    input: Input
    record: Record
    margin: float = np.inf
    key: int | None = None


@dataclass(frozen=True)
class Labeller:
    model: Model
    abstain: float | None = None
    top_k: int = 0
    nearest: int = 0

    def label(self, batches: Iterable[list[Input]]) -> Iterator[Labelling]:
        """In input order. A row with no example keeps its place, and gets no label."""
        for batch in batches:
            found = self._label([entry for entry in batch if entry.example])
            for entry in batch:
                yield next(found) if entry.example else Labelling(entry, {"label": None, "confidence": None})

    def _label(self, batch: list[Input]) -> Iterator[Labelling]:
        examples, modality = [entry.example for entry in batch], self.model.backbone.modality
        with silenced():
            items = items_of(examples, modality, lambda position: batch[position].place)
            answers = self.model.answer(items)
        found = records(self.model, answers, self.abstain, self.top_k, self.nearest)
        keys = items.keys.view(np.int64).tolist()
        yield from map(Labelling, batch, found, margins(self.model, answers).tolist(), keys)

    def least_certain(self, batches: Iterable[list[Input]], count: int) -> list[Labelling]:
        """Repeats, and examples that the model already has, are left out."""
        known, kept = {None, *self.model.examples.keys.tolist()}, {}
        for batch in batches:
            for found in self.label([batch]):
                if found.key not in known and found.key not in kept:
                    kept[found.key] = found
            kept = dict(sorted(kept.items(), key=lambda pair: pair[1].margin)[:count])
        if not kept:
            note("There is nothing to label: the model has every input as an example already.")
        return list(kept.values())
