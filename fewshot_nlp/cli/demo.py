"""`fsl demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import fewshot_nlp
from fewshot_nlp.cli.options import Json
from fewshot_nlp.cli.output import emit, say, show_result
from fewshot_nlp.progress import note

_TOYS = {"text": "toy-reviews", "image": "toy-digits"}


def demo(
    out: Annotated[
        Path | None, typer.Option(help="Folder for the two runs. Default: new ones under runs/.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Train with a curriculum on bundled toy text and images. Downloads two small models, and no dataset."""
    results = {}
    for modality, dataset in _TOYS.items():
        note(f"fsl train {dataset} --sampler halfnormal")
        results[modality] = fewshot_nlp.train(dataset, sampler="halfnormal", out=out and out / dataset)
    emit(results, as_json, _show)


def _show(results: dict[str, Any]) -> None:
    for result in results.values():
        show_result(result)
        say()
    say(
        "These are toy data: model-written reviews and 8x8 digits. They show how a run works, not what helps."
    )
    say("For real data:  fsl train arsc --sampler halfnormal")
