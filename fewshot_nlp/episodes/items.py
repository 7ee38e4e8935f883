"""What the engine knows of a modality's data."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from fewshot_nlp.errors import InputError


class Items(ABC):
    """Texts or images in a fixed order. Only their modality's encoders look inside."""

    modality: ClassVar[str]
    chunk: ClassVar[int]
    """How many are prepared at a time, where nothing is cached."""
    keys: np.ndarray
    """A 64-bit hash of each item's content: equal items have equal keys."""

    @classmethod
    @abstractmethod
    def of(cls, examples: Sequence[Any]) -> Self:
        """From a user's own values."""

    def __len__(self) -> int:
        return len(self.keys)

    @abstractmethod
    def __getitem__(self, position: int) -> Any:
        """One item as a person would see it: a string, a picture."""

    @abstractmethod
    def take(self, positions: np.ndarray) -> Self: ...

    def standalone(self) -> Self:
        """These items, such that how each is prepared does not depend on the others."""
        return self

    def portable(self, position: int, side: int) -> str | bytes:
        """One item as `of` takes it, to be stored. A picture's shorter side is at most `side`."""
        return self[position]

    def with_names(self, names: Sequence[str]) -> Self:
        """These items, followed by one that stands for each class name."""
        raise InputError(
            f"Class names cannot stand beside {self.modality} examples. Leave episode.label_aware off."
        )

    @property
    def defaults(self) -> dict[str, Any]:
        """Options that follow from the items, such as an image size."""
        return {}

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.keys.tobytes()).hexdigest()[:24]


def content_keys(contents: Iterable[bytes]) -> np.ndarray:
    hashes = (hashlib.blake2b(content, digest_size=8).digest() for content in contents)
    return np.fromiter((int.from_bytes(value, "little") for value in hashes), np.uint64)
