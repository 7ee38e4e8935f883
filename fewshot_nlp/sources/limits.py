"""Sizes past which input is refused before it is parsed."""

from fewshot_nlp.errors import InputError

FIELD_CHARACTERS = 2_000_000
TABLE_BYTES = 2 * 10**9
"""Of a CSV or JSON file, or an unpacked workbook: these are parsed in memory."""
FILE_BYTES = 500 * 10**6
"""Of one image or text file."""


def check_table_size(name: object, size: int) -> None:
    if size > TABLE_BYTES:
        raise InputError(
            f"{name} holds {size / 1e9:.1f} GB, and the limit for this format is {TABLE_BYTES / 1e9:g} GB. "
            "Save it as Parquet, or as several files in one folder."
        )


def check_file_size(name: object, size: int) -> None:
    if size > FILE_BYTES:
        raise InputError(
            f"{name} holds {size / 1e6:,.0f} MB, and the limit for one example is {FILE_BYTES / 1e6:g} MB. "
            "Shrink it or remove it."
        )


def too_long(place: str) -> InputError:
    return InputError(
        f"{place}: a field is over the limit of {FIELD_CHARACTERS:,} characters. "
        "Shorten it, or, in a CSV file, close the quote that was left open."
    )
