"""`fsl data`."""

from typing import Annotated, Any

import typer

from fewshot_nlp.cli import options as o
from fewshot_nlp.cli.output import emit, say, table
from fewshot_nlp.config import describe_option
from fewshot_nlp.settings import gather, section_of


def data(
    context: typer.Context,
    dataset: Annotated[str, typer.Argument(help=describe_option("dataset"), show_default=False)],
    data_dir: o.DataDir = None,
    text_column: o.TextColumn = None,
    image_column: o.ImageColumn = None,
    label_column: o.LabelColumn = None,
    group_column: o.GroupColumn = None,
    overrides: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Fetch, verify and describe a dataset."""
    from fewshot_nlp.loading import load_dataset

    options = section_of(gather(o.given(context), overrides or ()), "data")
    emit(load_dataset(options.pop("name"), **options).describe(), as_json, _show)


def _show(described: dict[str, Any]) -> None:
    say(f"{described['name']}: {described['modality']} data, split {described['rule']}\n")
    rows = []
    for name, split in described["splits"].items():
        sizes = split["classes"].values()
        rows.append(
            [
                name,
                *(
                    f"{n:,}"
                    for n in (len(sizes), split["items"], min(sizes, default=0), max(sizes, default=0))
                ),
            ]
        )
    table(["split", "classes", "items", "smallest class", "largest class"], rows)
    say()
    for text in described["notes"]:
        say(text)
    say(f"Fingerprint: {described['fingerprint']}")
