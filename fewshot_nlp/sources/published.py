"""Benchmarks: rows whose classes go to the splits that a list names."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from fewshot_nlp.episodes.pool import Pool
from fewshot_nlp.episodes.splits import Splits
from fewshot_nlp.errors import InputError, listing
from fewshot_nlp.sources.labels import plain_name
from fewshot_nlp.sources.rows import Rows
from fewshot_nlp.sources.table import SPLITS


def listed_splits(name: str, rows: Rows, lists: Mapping[str, Sequence[str]], rule: str) -> Splits:
    """Every listed class must be there, under the list's name or another spelling of it."""
    listed = {plain_name(title): title for split in SPLITS for title in lists[split]}
    titles = {label: listed.get(plain_name(label)) for label in set(rows.labels)}
    if absent := set(listed.values()) - set(titles.values()):
        raise InputError(f"This copy of {name} lacks the classes {listing(sorted(absent))}. Fetch it again.")
    pools = {}
    for split in SPLITS:
        wanted = set(lists[split])
        own = [row for row, label in enumerate(rows.labels) if titles[label] in wanted]
        pools[split] = Pool.from_rows(
            rows.items.take(np.array(own)), [str(titles[rows.labels[row]]) for row in own]
        )
    defaults = {"data.revision": rows.revision} if rows.revision else {}
    return Splits(
        name=name,
        rule=rule,
        notes=rows.notes,
        defaults=defaults,
        train=pools["train"],
        validation=pools["validation"],
        test=pools["test"],
    )


def required_files(folder: Path, names: Iterable[str]) -> list[Path]:
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise InputError(
            f"{folder} lacks {listing(missing)}. Add what is missing, or drop --data-dir and FSL_DATA_DIR "
            "so that the dataset is downloaded."
        )
    return [folder / name for name in names]
