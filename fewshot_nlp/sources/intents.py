"""The intent benchmarks."""

import csv

from fewshot_nlp.episodes.pool import Pool
from fewshot_nlp.episodes.splits import Splits
from fewshot_nlp.sources.config import DataConfig
from fewshot_nlp.sources.splitting import deal
from fewshot_nlp.storage.download import download, local_folder
from fewshot_nlp.text.items import Texts

_BANKING = "PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data"
_BANKING_FILES = {
    "train.csv": "98e2543cf482d0dca7bfb175ebe35d98efad95be",
    "test.csv": "799687a8367359432985b8b13d85a2baf73f92dd",
}


def banking77(config: DataConfig) -> Splits:
    folder = local_folder(config.dir, "banking77") or download("banking77", _BANKING, _BANKING_FILES)
    rows = []
    for name in _BANKING_FILES:
        with (folder / name).open(encoding="utf-8", newline="") as file:
            rows += [(row["text"].strip(), row["category"]) for row in csv.DictReader(file)]
    pools = {}
    for split, classes in deal((label for _, label in rows), 17, 20, 0).items():
        own = [row for row in rows if row[1] in classes]
        pools[split] = Pool.from_rows(Texts([text for text, _ in own]), [label for _, label in own])
    return Splits(name="banking77", rule="by class, seed 0: 40/17/20", **pools)
