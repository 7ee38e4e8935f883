"""`fsl train` and `fsl eval`."""

from pathlib import Path
from typing import Annotated

import typer

import fewshot_nlp
from fewshot_nlp.cli import options as o
from fewshot_nlp.cli.output import emit, show_result
from fewshot_nlp.progress import note


def train(
    context: typer.Context,
    dataset: o.Dataset = None,
    learner: o.Learner = None,
    encoder: o.Encoder = None,
    freeze: o.Freeze = False,
    sampler: o.Sampler = None,
    weighting: o.Weighting = None,
    ways: o.Ways = None,
    shots: o.Shots = None,
    queries: o.Queries = None,
    noise: o.Noise = None,
    label_aware: o.LabelAware = False,
    episodes: o.Episodes = None,
    batch_size: o.BatchSize = None,
    test_episodes: o.TestEpisodes = None,
    data_dir: o.DataDir = None,
    text_column: o.TextColumn = None,
    image_column: o.ImageColumn = None,
    label_column: o.LabelColumn = None,
    group_column: o.GroupColumn = None,
    seed: o.Seed = None,
    device: o.Device = None,
    precision: o.Precision = None,
    out: Annotated[
        Path | None,
        typer.Option(help="The run folder. Default: a new one under runs/.", rich_help_panel="Run"),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with an interrupted run.", rich_help_panel="Run")
    ] = False,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Also log to RUN/tensorboard.", rich_help_panel="Run")
    ] = False,
    config: o.ConfigFile = None,
    overrides: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Meta-train, test the best validation checkpoint, and write a run folder.

    Defaults depend on the data and the method; `fsl list` shows the choices.
    """
    try:
        result = fewshot_nlp.train(
            out=out,
            resume=resume,
            tensorboard=tensorboard,
            config=config,
            set=overrides or (),
            **o.given(context),
        )
    except KeyboardInterrupt:
        note("Interrupted. Run the same command with --resume to go on.")
        raise typer.Exit(130) from None
    from fewshot_nlp.training.team import Team

    if Team.of_launcher().leads:
        emit(result, as_json, show_result)


def evaluate(
    context: typer.Context,
    run: Annotated[Path, typer.Argument(help="A run folder.", show_default=False)],
    dataset: Annotated[
        str | None, typer.Option(help="Score on this dataset's test classes instead.", rich_help_panel="Data")
    ] = None,
    data_dir: o.DataDir = None,
    text_column: o.TextColumn = None,
    image_column: o.ImageColumn = None,
    label_column: o.LabelColumn = None,
    group_column: o.GroupColumn = None,
    ways: o.Ways = None,
    shots: o.Shots = None,
    queries: o.Queries = None,
    label_aware: o.LabelAware = False,
    shuffle_labels: Annotated[
        bool,
        typer.Option(
            "--shuffle-labels", help="A control: shuffle the support's labels.", rich_help_panel="Episode"
        ),
    ] = False,
    test_episodes: o.TestEpisodes = None,
    device: o.Device = None,
    precision: o.Precision = None,
    overrides: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Score a run again: at other ways or shots, or on another dataset."""
    result = fewshot_nlp.evaluate(run, shuffle_labels=shuffle_labels, set=overrides or (), **o.given(context))
    emit(result, as_json, show_result)
