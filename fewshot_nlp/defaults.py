"""Completes what the user asked for with the defaults that suit the data and the chosen parts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fewshot_nlp.catalogue import Part, available, find
from fewshot_nlp.config import SECTIONS, Config
from fewshot_nlp.errors import InputError, nearest, unknown
from fewshot_nlp.settings import Keys, build_section, section_of
from fewshot_nlp.training.config import TrainConfig, WarmupConfig

OWN_MODULE = "<module>"
"""The encoder's name in the config of a run that was given an `nn.Module`."""

_NAMED = ("encoder", "learner", "sampler", "weighting")
_PATHS = (
    "data.dir",
    "encoder.name",
    "encoder.vectors",
    "sampler.embedder",
    "weighting.reference",
    "weighting.trusted_data",
)


def check_names(given: Keys) -> None:
    """Finds misspellings before any data is loaded."""
    for kind in _NAMED[1:]:
        if f"{kind}.name" in given:
            find(kind, given[f"{kind}.name"])
    for name in ("episode", "warmup", "train", "run"):
        build_section(name, SECTIONS[name], section_of(given, name))


def encoder_part(name: str, modality: str) -> Part:
    """A listed encoder; else the modality's wrapper of the user's module, or of a pretrained model."""
    listed = {key: part for key, part in available("encoder").items() if ":" not in key}
    if name in listed:
        if listed[name].modality not in (None, modality):
            fitting = [key for key, part in listed.items() if part.modality in (None, modality)]
            raise InputError(
                f"The encoder {name} is for {listed[name].modality} data, and this is {modality} data. "
                f"Use {', '.join(fitting)} or a Hub model id."
            )
        return listed[name]
    if "/" not in name and not Path(name).is_dir() and nearest(name, listed, cutoff=0.75):
        raise unknown("encoder", name, listed)
    return find("encoder", f"{modality}:{'module' if name == OWN_MODULE else 'pretrained'}")


def parts_of(keys: Mapping[str, Any], modality: str) -> dict[str, Part]:
    found = {kind: find(kind, keys[f"{kind}.name"]) for kind in _NAMED[1:]}
    return {"encoder": encoder_part(str(keys["encoder.name"]), modality), **found}


def build_config(keys: Mapping[str, Any], modality: str) -> Config:
    """From a full set of keys, such as a run folder's."""
    kinds = _section_types(parts_of(keys, modality))
    return Config(**{name: build_section(name, kind, section_of(keys, name)) for name, kind in kinds.items()})


def resolve(given: Keys, modality: str, from_data: Mapping[str, Any]) -> Config:
    """Each of these beats those before it: modality, encoder, dataset, learner, sampler, weighting, user."""
    given = given | {key: _absolute(given[key]) for key in _PATHS if key in given}
    dataset = [part for name, part in available("dataset").items() if name == given["data.name"]]
    base = find("modality", modality)
    names = {"sampler.name": "uniform", "weighting.name": "mean"} | _applying([base, *dataset], set()) | given
    parts = parts_of(names, modality)
    _, learner, sampler, weighting = parts.values()
    ordered = [base, parts["encoder"], *dataset, learner, sampler, weighting]

    tags = {tag for part in ordered for tag in (part.name, *part.tags)} | given.keys()
    first_pass = build_config(_known(names, parts, given), modality)
    if first_pass.encoder.freeze:  # What the encoder is no longer matters: the learner sees stored features.
        tags = tags - {parts["encoder"].name, *parts["encoder"].tags} | {"frozen"}
    if first_pass.episode.noise:
        tags.add("noisy")
    if str((names | dict(from_data) | given).get("episode.ways")) == "2":
        tags.add("binary")
    if "warmup.steps" not in given:
        # A shorter budget gets a shorter warm-up. Its clean labels would undo an experiment on noise.
        usual = _applying(ordered, tags)
        episodes = first_pass.train.episodes if "train.episodes" in given else 0
        budget = usual.get("train.episodes", TrainConfig().episodes)
        share = 0 if "noisy" in tags else min(1, episodes / budget or 1)
        given["warmup.steps"] = round(usual.get("warmup.steps", 0) * share)
    if build_section("warmup", WarmupConfig, section_of(given, "warmup")).steps:
        tags.add("warm")
    defaults = _applying(ordered[:2], tags) | dict(from_data) | _applying(ordered[2:], tags)
    config = build_config(_known(names | defaults | given, parts, given), modality)
    _check_combination(config, tags)
    return config


def _section_types(parts: dict[str, Part]) -> dict[str, Any]:
    return SECTIONS | {kind: part.config or SECTIONS[kind] for kind, part in parts.items()}


def _applying(parts: list[Part], tags: set[str]) -> Keys:
    found: Keys = {}
    for part in parts:
        for condition, values in part.defaults.items():
            if all((tag.lstrip("!") in tags) != tag.startswith("!") for tag in condition.split()):
                found.update(values)
    return found


def _known(keys: Keys, parts: dict[str, Part], given: Keys) -> Keys:
    """Drops defaults that the chosen parts have no option for. The user's keys stay, to be checked."""
    fields = {f"{name}.{key}" for name, kind in _section_types(parts).items() for key in kind.model_fields}
    return {key: value for key, value in keys.items() if key in fields or key in given}


def _absolute(value: Any) -> Any:
    """So that a run opens from any working folder."""
    if not isinstance(value, str) or value in available("encoder"):
        return value
    path = Path(value).expanduser()
    return str(path.resolve()) if value and path.exists() else value


def _check_combination(config: Config, tags: set[str]) -> None:
    size, weighting = config.train.batch_size, config.weighting
    if "one-task" in tags and (
        size > 1 or weighting.name != "mean" or weighting.trusted or weighting.trusted_data
    ):
        raise InputError(
            f"{config.learner.name} updates after every task, so it takes no batch size, no weighting and "
            "no trusted tasks. Use --learner metalstm++ for those."
        )
    if "many-tasks" in tags and size < 2:
        raise InputError(f"{weighting.name} compares the tasks of a batch. Set --batch-size to 2 or more.")
    if "candidates" in tags and size >= config.keys()["sampler.candidates"]:
        raise InputError(
            f"{config.sampler.name} chooses a batch of {size} from {config.keys()['sampler.candidates']} "
            "candidates. Raise sampler.candidates, or lower --batch-size."
        )
    if weighting.trusted and weighting.trusted_data:
        raise InputError("Set weighting.trusted or weighting.trusted_data, not both.")
