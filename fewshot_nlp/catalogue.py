"""Finds modalities, datasets, encoders, learners, samplers and weightings by name, lazily."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from fewshot_nlp.errors import unknown
from fewshot_nlp.options import Section

_BUILT_IN = ("text", "sources", "learners", "samplers", "weighting")
KINDS = ("modality", "dataset", "encoder", "learner", "sampler", "weighting")


@dataclass(frozen=True)
class Part:
    kind: str
    name: str
    target: Any
    """The class or function, or "module:name" to import it on first use."""
    summary: str = ""
    config: type[Section] | None = None
    """The part's options, if it has more than every part of its kind."""
    modality: str | None = None
    """The only modality that the part works in."""
    tags: tuple[str, ...] = ()
    defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Condition -> {"section.key": value}. A condition lists tags that must hold, or with "!" must not.

    A run's tags are the names and `tags` of its parts, the keys that the user set, and where they
    apply "frozen", "noisy", "binary" (two ways) and "warm" (it has a warm-up). A modality keeps the
    defaults of `fsl fit` under "classifier".
    """

    def load(self) -> Any:
        return resolve_name(self.target) if isinstance(self.target, str) else self.target


@cache
def _parts() -> dict[tuple[str, str], Part]:
    lists = [resolve_name(f"fewshot_nlp.{home}.parts:PARTS") for home in _BUILT_IN]
    lists += [point.load() for point in entry_points(group="fewshot_nlp.parts")]
    return {(part.kind, part.name): part for parts in lists for part in parts}


def register(part: Part) -> None:
    """Makes a part available in this process. Packages use the `fewshot_nlp.parts` entry point."""
    if part.kind not in KINDS:
        raise unknown("kind of part", part.kind, KINDS)
    _parts()[part.kind, part.name] = part


def available(kind: str) -> dict[str, Part]:
    return {name: part for (its_kind, name), part in _parts().items() if its_kind == kind}


def find(kind: str, name: str) -> Part:
    parts = available(kind)
    if name not in parts:
        raise unknown(kind, name, parts)
    return parts[name]
