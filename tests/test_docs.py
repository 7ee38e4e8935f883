"""The manual's Python examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from fewshot_nlp import catalogue

ROOT = Path(__file__).parents[1]


@pytest.fixture
def own_catalogue():
    yield
    catalogue._parts.cache_clear()


@pytest.mark.parametrize("page", ["README.md", "docs/extending.md", "docs/training.md"])
def test_examples_run(page, own_catalogue):
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)), names)
    assert names["result"].accuracy > 0.6  # Chance is a half.


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
