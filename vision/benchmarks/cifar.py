"""CIFAR-FS and FC100: two ways to split the classes of CIFAR-100."""

import json
from importlib.resources import files

import numpy as np

from fewshot_nlp.episodes.pool import Pool
from fewshot_nlp.episodes.splits import Splits
from fewshot_nlp.errors import InputError, listing
from fewshot_nlp.sources.config import DataConfig
from fewshot_nlp.storage.cache import cache_dir
from fewshot_nlp.storage.download import local_folder
from vision.items import Images


def load(config: DataConfig) -> Splits:
    import datasets

    datasets.disable_progress_bars()
    folder = local_folder(config.dir, "cifar100")
    if folder:
        paths = [str(path) for path in sorted(folder.glob("*.parquet"))]
        data = datasets.Dataset.from_parquet(paths, cache_dir=str(cache_dir() / "arrow"))
    else:
        data = datasets.concatenate_datasets(list(datasets.load_dataset("uoft-cs/cifar100").values()))
    names = np.array([{"cra": "crab"}.get(name, name) for name in data.features["fine_label"].names])
    labels = names[data.data["fine_label"].to_numpy()]
    images = Images([cell["bytes"] for cell in data.data["img"].to_pylist()], 32)
    lists = json.loads(files(__package__).joinpath(f"resources/{config.name}.json").read_text("utf-8"))
    pools = {}
    for split in ("train", "validation", "test"):
        if absent := set(lists[split]) - set(labels):
            raise InputError(
                f"This copy of CIFAR-100 lacks the classes {listing(sorted(absent))}. Fetch it again."
            )
        rows = np.flatnonzero(np.isin(labels, lists[split]))
        pools[split] = Pool.from_rows(images.take(rows), labels[rows].tolist())
    return Splits(name=config.name, rule=lists["source"], **pools)
