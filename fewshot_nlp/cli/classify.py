"""`fsl fit`, `fsl predict` and `fsl export`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from fewshot_nlp.classifier.config import FALSE_REJECTIONS, ClassifierConfig
from fewshot_nlp.cli import options as o
from fewshot_nlp.cli.output import emit, say
from fewshot_nlp.config import SHORT_NAMES
from fewshot_nlp.errors import InputError, unknown
from fewshot_nlp.settings import assignments, build_section, section_of
from fewshot_nlp.sources.config import DataConfig


class OptionalRate(TyperCommand):
    """Lets `--abstain` stand alone, or before a rate. Typer has no option with an optional value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        completed = []
        for argument, following in zip(args, [*args[1:], ""], strict=False):
            alone = argument == "--abstain" and not following.replace(".", "", 1).isdigit()
            completed.append(f"--abstain={FALSE_REJECTIONS}" if alone else argument)
        return super().parse_args(ctx, completed)


def _help(name: str) -> str:
    return str(ClassifierConfig.model_fields[name].description)


Model = Annotated[Path, typer.Argument(help="A folder that `fsl fit` wrote.", show_default=False)]
Abstain = Annotated[
    float | None, typer.Option(metavar="[RATE]", help=f"{_help('abstain')} Alone, {FALSE_REJECTIONS}.")
]


def _options(context: typer.Context, overrides: list[str] | None) -> dict[str, Any]:
    columns = {SHORT_NAMES[name]: v for name, v in o.given(context).items() if v and name.endswith("_column")}
    return columns | assignments(overrides or ())


def fit(
    context: typer.Context,
    data: Annotated[
        str, typer.Argument(help="A table, a folder of class folders, or hf:OWNER/NAME.", show_default=False)
    ],
    out: Annotated[Path, typer.Option(help="The model folder.", show_default=False)],
    encoder: Annotated[
        str | None,
        typer.Option(help="A Hub id or a model folder. Default: MiniLM for text, DINOv2 for images."),
    ] = None,
    from_run: Annotated[
        Path | None,
        typer.Option("--from", help="A run of `fsl train`, whose learner adapts to the examples."),
    ] = None,
    test: Annotated[str | None, typer.Option(help="Held-out labelled data to score.")] = None,
    fine_tune: Annotated[bool | None, typer.Option(help=_help("fine_tune"), show_default="auto")] = None,
    names: Annotated[bool | None, typer.Option(help=_help("names"), show_default="auto")] = None,
    multi_label: Annotated[
        bool | None,
        typer.Option(
            "--multi-label/--single-label", help="Whether `a; b` is two labels.", show_default="auto"
        ),
    ] = None,
    abstain: Abstain = None,
    add: Annotated[bool, typer.Option("--add", help="Add the examples to the model in --out.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the model in --out.")] = False,
    text_column: o.TextColumn = None,
    image_column: o.ImageColumn = None,
    label_column: o.LabelColumn = None,
    seed: Annotated[int | None, typer.Option(help=_help("seed"), rich_help_panel="Run")] = None,
    device: o.Device = None,
    precision: o.ClassifierPrecision = None,
    overrides: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Make a classifier from a few labelled texts or images, and say how good it is."""
    from fewshot_nlp.classifier.estimator import Classifier
    from fewshot_nlp.classifier.folder import check_writable
    from fewshot_nlp.cli.assessments import show_fit

    out, options = out.expanduser(), _options(context, overrides)
    check_writable(out, overwrite or add)
    hardware = {"device": device or "auto", "precision": precision or "auto"}
    method = {"encoder": encoder, "from_run": from_run, "fine_tune": fine_tune, "names": names, "seed": seed}
    given = {name: value for name, value in method.items() if value is not None}
    if add and (given or overwrite or len(section_of(options, "data")) < len(options)):
        raise InputError("--add keeps the model's own encoder and options. Leave the others out, or --add.")
    classifier = Classifier.load(out, encoder=None, **hardware) if add else Classifier(**given, **hardware)  # type: ignore[arg-type]
    classifier.set_params(multi_label=multi_label, options=options, verbose=True)
    classifier.set_params(abstain=abstain if abstain is not None else classifier.abstain)
    # Read first, so that a fault in it costs no fit.
    held_out = test and classifier.read(test, split="test")
    (classifier.add_examples if add else classifier.fit)(data)
    if held_out:
        classifier.report_["test"] = classifier.evaluate(held_out)
    classifier.save(out)
    emit(classifier.report_ | {"model": str(out)}, as_json, show_fit)


def predict(
    context: typer.Context,
    model: Model,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(help="Texts, tables, .txt files, images, folders, or - for standard input."),
    ] = None,
    text: Annotated[
        list[str] | None, typer.Option(help="A text to classify, whatever it looks like.")
    ] = None,
    top_k: Annotated[int, typer.Option(min=0, help="Also give this many of the likeliest labels.")] = 0,
    nearest: Annotated[
        int, typer.Option(min=0, help="Also give this many of the nearest labelled examples.")
    ] = 0,
    explain: Annotated[bool, typer.Option("--explain", help="Short for --nearest 3.")] = False,
    abstain: Abstain = None,
    uncertain: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="List only the N inputs most worth labelling next.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A .csv, .tsv, .jsonl or .json file to write.")] = None,
    output_format: Annotated[
        str | None, typer.Option("--format", help="csv, tsv, jsonl or json, with the input's columns kept.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file in --out.")] = False,
    text_column: o.TextColumn = None,
    image_column: o.ImageColumn = None,
    device: o.Device = None,
    precision: o.ClassifierPrecision = None,
    overrides: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Label new texts or images."""
    if not inputs and not text and sys.stdin.isatty():
        raise InputError('Give something to classify, as in: fsl predict MODEL "my card never came"')
    from fewshot_nlp.catalogue import find
    from fewshot_nlp.classifier.backbone import hardware_for
    from fewshot_nlp.classifier.folder import load_model
    from fewshot_nlp.classifier.inputs import STANDARD_INPUT, Reader
    from fewshot_nlp.classifier.labelling import Labeller
    from fewshot_nlp.cli.answers import destination

    options = _options(context, overrides)
    for key in options:
        if not key.startswith("data."):
            raise unknown("section", key.partition(".")[0], ["data"])
    config = build_section("data", DataConfig, {"name": "", **section_of(options, "data")})
    build_section("classifier", ClassifierConfig, {"abstain": abstain})
    write = destination(out, output_format, overwrite, as_json, with_inputs=bool(uncertain))
    loaded = load_model(model.expanduser(), hardware_for(device or "auto", precision or "auto"))
    modality = loaded.backbone.modality
    arguments = inputs or ([] if text else [STANDARD_INPUT])
    batches = Reader(modality, loaded.origin, config).batches(
        arguments, text or (), find("modality", modality).load().chunk
    )
    labeller = Labeller(
        loaded, loaded.config.abstain if abstain is None else abstain, top_k, nearest or 3 * explain
    )
    write(labeller.least_certain(batches, uncertain) if uncertain else labeller.label(batches))


def export(
    model: Model,
    out: Annotated[Path | None, typer.Option(help="The ONNX file. Default: MODEL.onnx.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file in --out.")] = False,
    as_json: o.Json = False,
) -> None:
    """Write a classifier as ONNX, and check that it gives the same answers."""
    from fewshot_nlp.classifier.estimator import Classifier

    out = out or model.resolve().with_name(f"{model.resolve().name}.onnx")
    o.check_replaceable(out, overwrite)
    files = [str(file) for file in Classifier.load(model, device="cpu").export(out)]
    emit({"files": files}, as_json, lambda _: say(f"Wrote {' and '.join(files)}"))
