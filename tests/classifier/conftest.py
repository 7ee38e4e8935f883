import csv

import numpy as np
import pytest
import toys

from fewshot_nlp import Classifier


@pytest.fixture
def texts():
    """Toy texts with so many of each class, and their class numbers."""

    def make(*sizes, seed=0):
        rng = np.random.default_rng(seed)
        labels = np.repeat(np.arange(len(sizes)), sizes)
        return [toys.text_of(label, rng) for label in labels], labels

    return make


@pytest.fixture
def images():
    def make(*sizes, seed=0):
        rng = np.random.default_rng(seed)
        labels = np.repeat(np.arange(len(sizes)), sizes)
        return [toys.image_of(label, rng) for label in labels], labels

    return make


@pytest.fixture
def for_text(text_model):
    return lambda **options: Classifier(text_model, **options)


@pytest.fixture
def for_images(image_model):
    return lambda **options: Classifier(image_model, options={"encoder.resolution": 16}, **options)


@pytest.fixture
def write_csv():
    def write(path, header, rows):
        with open(path, "w", newline="", encoding="utf-8") as file:  # noqa: PTH123
            csv.writer(file).writerows([header, *rows])
        return path

    return write
