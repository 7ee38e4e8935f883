"""Which column holds the texts, the images, the labels and the groups."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from fewshot_nlp.errors import InputError, listing
from fewshot_nlp.sources.config import DataConfig
from fewshot_nlp.sources.table import Column, Table, cell_text, image_items, split_named

# A name of an earlier rank beats one of a later. Two of one rank are a question for the user.
_NAMES = {
    "text": (
        "text texts",
        "sentence utterance review message query question content body document tweet comment example",
    ),
    "image": ("image img images", "file filename filepath path imagepath picture photo"),
    "label": (
        "labeltext labelname classname",
        "label labels",
        "class category intent target sentiment topic tag",
        "classes categories intents topics tags",
    ),
}
_SAMPLE = 1000


def header_key(name: str) -> str:
    """`Text`, ` TEXT ` and `text` are one name, and so are `label_text` and `Label text`."""
    return re.sub(r"[\s_\ufeff-]+", "", unicodedata.normalize("NFC", name)).casefold()


def roles_named(cells: Iterable[str], config: DataConfig) -> int:
    """How much a row looks like a header: 2 if it names both the examples and their labels."""
    keys = set(map(header_key, cells))
    named = {role for role in _NAMES if any(keys & rank for rank in _ranks(role, config))}
    return ("label" in named) + bool(named - {"label"})


def named_column(table: Table, role: str, config: DataConfig) -> Column | None:
    """The column that the user, the format or a usual name gives a role."""
    given = getattr(config, f"{role}_column")
    ranks = [[c for c in table.columns if header_key(c.name) in names] for names in _ranks(role, config)]
    if given:
        ranks.insert(0, [c for c in table.columns if c.name == given])
    elif role == "image":
        images = [c for c in table.columns if _holds_images(c)]
        ranks = [[c for c in rank if c in images] for rank in ranks] + [images]
    else:
        kinds = ("class", "folder") if role == "label" else (role,)
        ranks.insert(2, [c for c in table.columns if c.kind in kinds])
    return _only(table, role, next(filter(None, ranks), []))


def item_column(table: Table, config: DataConfig, taken: Iterable[Column | None] = ()) -> tuple[str, Column]:
    """The modality, and the column of examples."""
    if config.text_column and config.image_column:
        raise InputError("Examples are texts or images. Give --text-column or --image-column, not both.")
    for role in ("text", "image"):
        if getattr(config, f"{role}_column"):
            return role, required_column(table, role, config)
    text, image = (named_column(table, role, config) for role in ("text", "image"))
    if text and image and text is not image:
        raise InputError(
            f"{table.name} has both texts ({text.name!r}) and images ({image.name!r}). "
            "Choose with --text-column or --image-column."
        )
    if image:
        return "image", image
    others = set(table.columns) - {*taken, split_column(table)}
    worded = [c for c in table.columns if c in others and _mostly(c, r"[^\W\d_]")]
    text = text or _only(table, "text", [c for c in worded if _mostly(c, r"\w\W* \W*\w")] or worded)
    if not text:
        raise _not_found(table, "text", config)
    return "text", text


def label_column(table: Table, config: DataConfig, taken: Iterable[Column | None] = ()) -> Column:
    """By its name; else the one column whose values repeat."""
    if config.label_column or named_column(table, "label", config):
        return required_column(table, "label", config)
    others = set(table.columns) - {*taken, split_column(table), named_column(table, "text", config)}
    found = _only(table, "label", [c for c in table.columns if c in others and _repeats(c)])
    if not found:
        raise _not_found(table, "label", config)
    return found


def required_column(table: Table, role: str, config: DataConfig) -> Column:
    if found := named_column(table, role, config):
        return found
    raise _not_found(table, role, config)


def split_column(table: Table) -> Column | None:
    """A column that says "train" or "test" of each row."""
    named = (c for c in table.columns if header_key(c.name) in ("split", "set", "subset", "partition"))
    return next((c for c in named if any(split_named(cell_text(cell)) for cell in _sample(c))), None)


def _ranks(role: str, config: DataConfig) -> list[set[str]]:
    given = getattr(config, f"{role}_column")
    return [{header_key(given)}] if given else [set(rank.split()) for rank in _NAMES.get(role, ())]


def _only(table: Table, role: str, columns: list[Column]) -> Column | None:
    if len(columns) > 1:
        names = [repr(column.name) for column in columns]
        remedy = f"Choose with --{role}-column." if len(set(names)) == len(names) else "Rename all but one."
        raise InputError(f"In {table.name}, the {role}s could be in any of {listing(names)}. {remedy}")
    return next(iter(columns), None)


def _not_found(table: Table, role: str, config: DataConfig) -> InputError:
    given = getattr(config, f"{role}_column")
    wanted = f"column {given!r}" if given else f"column of {role}s"
    names = listing((repr(column.name[:60]) for column in table.columns), 20)
    return InputError(
        f"Found no {wanted} in {table.name}. Its columns are {names}. Name one with --{role}-column, "
        "or if the first row is an example, add --set data.header=false."
    )


def _sample(column: Column) -> list[Any]:
    """Filled cells from all over the column, which may be sorted."""
    cells = (column.cells[i] for i in range(0, len(column.cells), len(column.cells) // _SAMPLE + 1))
    return [cell for cell in cells if not isinstance(cell, str | float | None) or cell_text(cell)]


def _mostly(column: Column, pattern: str) -> bool:
    cells = _sample(column)
    return 2 * sum(isinstance(cell, str) and bool(re.search(pattern, cell)) for cell in cells) > len(cells)


def _repeats(column: Column) -> bool:
    cells = [] if column.kind else _sample(column)
    return all(isinstance(c, str | int | float) for c in cells) and 2 <= len(set(cells)) <= len(cells) / 2


def _holds_images(column: Column) -> bool:
    if column.kind:
        return column.kind == "image"
    if any(hasattr(cell, "getbands") for cell in _sample(column)):  # Pillow's pictures, from Python.
        return True
    return _mostly(column, rf"(?i)({'|'.join(map(re.escape, image_items().suffixes))})\s*$")
