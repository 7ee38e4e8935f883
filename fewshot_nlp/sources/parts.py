"""The text benchmarks that are read like any table."""

from fewshot_nlp.catalogue import Part

PARTS: list[Part] = []
