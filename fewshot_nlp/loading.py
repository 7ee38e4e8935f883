"""Every way in ends here, in the same pools."""

from typing import Any

from fewshot_nlp.catalogue import find
from fewshot_nlp.episodes.splits import Splits
from fewshot_nlp.settings import build_section
from fewshot_nlp.sources.config import DataConfig


def load_dataset(source: Any, *, data_dir: Any = None, **options: Any) -> Splits:
    """The training, validation and test pools of a dataset. `options` are the `data` section's."""
    given = {"name": source_name(source), "dir": data_dir and str(data_dir), **options}
    return load(build_section("data", DataConfig, given), source)


def source_name(source: Any) -> str:
    """What a config records for a source. One that lives in memory gets a name in angle brackets."""
    return source if isinstance(source, str) else f"<{type(source).__name__}>"


def load(config: DataConfig, source: Any = None) -> Splits:
    """`source` is the object itself where `config.name` only describes it."""
    splits = source if isinstance(source, Splits) else find("dataset", config.name).load()(config)
    return splits.without_leaks()
