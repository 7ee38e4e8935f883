"""Finds the header in rows of cells, as CSV files and spreadsheets hold them."""

from collections.abc import Sequence
from typing import NamedTuple

from fewshot_nlp.sources.columns import roles_named
from fewshot_nlp.sources.config import DataConfig

HEAD_ROWS = 200
"""How many rows are looked at to find the header."""
_TITLE_ROWS = 6


class Header(NamedTuple):
    names: list[str]
    start: int
    """The position of the first row of data."""
    roles: int
    """How many of the two columns that matter it names."""
    notes: tuple[str, ...]


def find_header(head: Sequence[Sequence[str]], name: str, config: DataConfig) -> Header:
    """The first row that names the examples and their labels; else the first that is wider than a title."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    if not any(filled):
        return Header([], len(head), 0, ())
    roles = [roles_named(row, config) for row in head]
    wide = [count >= min(2, max(filled)) for count in filled]
    top = roles.index(2) if 2 in roles else wide.index(True)
    if 2 not in roles and max(filled) == 1 and 1 in roles[:_TITLE_ROWS]:  # One column, under a title.
        top = roles.index(1)
    notes = [f"Skipped what stands above row {top + 1} of {name}."] if any(filled[:top]) else []
    names = [cell.strip() for cell in head[top]]
    below = {pair for row in head[top + 1 :] if row != head[top] for pair in enumerate(map(str.strip, row))}
    if roles[top] < 2 and any(cell and (index, cell) in below for index, cell in enumerate(names)):
        notes.append(f"{name} has no header, so its columns are numbered from 1.")
        return Header([str(number + 1) for number in range(len(names))], top, 0, tuple(notes))
    while not names[-1]:
        names.pop()
    return Header(names, top + 1, roles[top], tuple(notes))


def is_data(row: Sequence[str], header: Header) -> bool:
    """Neither blank, nor the header again, as in files that were joined."""
    cells = [cell.strip(" \t\xa0\ufeff") for cell in row[: len(header.names)]]
    return any(map(str.strip, row)) and cells != header.names
