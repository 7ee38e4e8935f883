import csv

import numpy as np
import pytest
import toys


@pytest.fixture(scope="session")
def quick(text_model):
    return {
        "encoder": "bilstm",
        "encoder.vectors": text_model,
        "encoder.hidden": 8,
        **toys.SMALL,
        "episodes": 32,
        "train.validate_every": 8,
    }


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """Toy texts, whose labels and words would be markup if they were not escaped."""
    path, rng = tmp_path_factory.mktemp("data") / "<i>toy$x$.csv", np.random.default_rng(0)
    rows = [(f"<script>{toys.text_of(label, rng)}", f"<b>{label}") for label in range(20) for _ in range(12)]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return str(path)
