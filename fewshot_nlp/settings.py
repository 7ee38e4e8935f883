"""Reads what the user asked for, from keywords, `--set` and TOML, into {"section.key": value}."""

import json
import os
import re
import reprlib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from fewshot_nlp.catalogue import available
from fewshot_nlp.config import SECTIONS, SHORT_NAMES
from fewshot_nlp.errors import InputError, listing, unknown
from fewshot_nlp.options import Section

Keys = dict[str, Any]
Overrides = Mapping[str, Any] | Iterable[str] | str
S = TypeVar("S", bound=Section)


def gather(options: Mapping[str, Any], overrides: Overrides = (), file: str | Path | None = None) -> Keys:
    """`overrides` beat `options`, which beat the file."""
    stored = {key: value for key, value in read_toml(Path(file)).items() if key != "format"} if file else {}
    asked = flatten(options) | flatten(assignments(overrides))
    return _without_replaced(flatten(stored), asked) | asked


def assignments(overrides: Overrides) -> Keys:
    if isinstance(overrides, Mapping):
        return dict(overrides)
    return dict(map(_assignment, [overrides] if isinstance(overrides, str) else overrides))


def _without_replaced(stored: Keys, asked: Keys) -> Keys:
    """A file's keys, less the options of a part that a flag replaces with one that has no use for them."""
    for kind in ("encoder", "learner", "sampler", "weighting"):
        name = asked.get(f"{kind}.name")
        if isinstance(name, str) and name != stored.get(f"{kind}.name", name):
            part = None if kind == "encoder" else available(kind).get(name)
            fields = ((part and part.config) or SECTIONS[kind]).model_fields
            dropped = {f"{kind}.{key}" for key in section_of(stored, kind) if key not in fields}
            stored = {key: value for key, value in stored.items() if key not in dropped}
    return stored


def flatten(options: Mapping[str, Any]) -> Keys:
    """Takes short names, dotted keys and whole sections. None means not given."""
    keys: Keys = {}
    for name, value in options.items():
        if value is None:
            continue
        if isinstance(value, Mapping):
            keys |= flatten({f"{name}.{key}": item for key, item in value.items()})
            continue
        key = SHORT_NAMES.get(name.replace("-", "_"), name)
        if "." not in key:
            longer = [f"{s}.{key}" for s, section in SECTIONS.items() if key in section.model_fields]
            if longer:
                raise InputError(f"{key!r} needs its section: write {' or '.join(longer)}.")
            raise unknown("option", key, SHORT_NAMES)
        if key.partition(".")[0] not in SECTIONS:
            raise unknown("section", key.partition(".")[0], SECTIONS)
        keys[key] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return keys


def nested(keys: Mapping[str, Any]) -> dict[str, Keys]:
    return {name: section for name in SECTIONS if (section := section_of(keys, name))}


def section_of(keys: Mapping[str, Any], name: str) -> Keys:
    return {key.partition(".")[2]: value for key, value in keys.items() if key.startswith(f"{name}.")}


def build_section(name: str, kind: type[S], values: Mapping[str, Any]) -> S:
    for key in values.keys() - kind.model_fields.keys():
        parts = available(name).values()
        if owners := [part.name for part in parts if part.config and key in part.config.model_fields]:
            raise InputError(
                f"{name}.{key} is an option of {listing(owners)}, not of {values.get('name')}. Leave it out."
            )
        owner = f" of {values['name']}" if "name" in values and name != "data" else ""
        raise unknown(f"option{owner}", f"{name}.{key}", (f"{name}.{known}" for known in kind.model_fields))
    try:
        return kind(**values)
    except ValidationError as error:
        first = error.errors()[0]
        key = f"{name}.{first['loc'][0]}" if first["loc"] else name
        flags = [f" (--{short.replace('_', '-')})" for short, long in SHORT_NAMES.items() if long == key]
        found = "is not set" if first["type"] == "missing" else f"cannot be {reprlib.repr(first['input'])}"
        remedy = "Write a list in brackets, as in [a,b]" if first["type"] == "tuple_type" else first["msg"]
        raise InputError(f"{key}{''.join(flags)} {found}. {remedy}.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}. Correct it there.") from error


def _assignment(text: str) -> tuple[str, Any]:
    """Values stay text, for each option's own type to read; only a list or a table is read here."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set takes section.key=value, not {text!r}.")
    if not value.startswith("["):
        return key, value
    try:
        return key, json.loads(value)
    except ValueError:  # The shell has usually taken the quotes.
        lists = [
            [item.strip(" '\"") for item in inside.split(",") if item.strip()]
            for inside in re.split(r"\]\s*,\s*\[", value.strip("[]"))
        ]
        return key, lists if len(lists) > 1 else lists[0]  # Several are the choices of a comparison.
