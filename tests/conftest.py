"""Tests run offline, on tiny real models and in a cache of their own."""

import os
from pathlib import Path

import pytest
import torch
import toys
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # The tensors are tiny.


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FSL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def work_in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FSL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


_DATA_DIR = os.environ.get("FSL_DATA_DIR") and Path(os.environ["FSL_DATA_DIR"]).resolve()
if _DATA_DIR:
    os.environ["FSL_DATA_DIR"] = str(_DATA_DIR)  # Tests change the working folder.


@pytest.fixture(scope="session")
def data_dir():
    if not _DATA_DIR:
        pytest.skip("needs the real datasets: set FSL_DATA_DIR")
    return _DATA_DIR


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    """The folder of a tiny BERT with random weights."""
    return str(toys.save_text_model(tmp_path_factory.mktemp("text-model")))


@pytest.fixture(scope="session")
def image_model(tmp_path_factory):
    """The folder of a tiny ResNet with random weights."""
    return str(toys.save_image_model(tmp_path_factory.mktemp("image-model")))


@pytest.fixture
def fsl(monkeypatch, capsys):
    """Runs the command in this process, and gives (exit code, standard output, standard error)."""
    from fewshot_nlp.cli.app import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["fsl", *map(str, arguments)])
        monkeypatch.setenv("COLUMNS", "200")
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def tiny(text_model, image_model):
    """A kind of encoder to its modality and options."""
    return lambda kind: toys.encoder_options(kind, text_model, image_model)
