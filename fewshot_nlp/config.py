"""The one typed config behind the command line, TOML files, the Python API and the run folder."""

from typing import Any

from pydantic import SerializeAsAny

from fewshot_nlp.encoders.config import EncoderConfig
from fewshot_nlp.episodes.config import EpisodeConfig
from fewshot_nlp.learners.config import LearnerConfig
from fewshot_nlp.options import Section
from fewshot_nlp.samplers.config import SamplerConfig
from fewshot_nlp.sources.config import DataConfig
from fewshot_nlp.training.config import RunSection, TrainConfig, WarmupConfig
from fewshot_nlp.weighting.config import WeightingConfig


class Config(Section):
    data: DataConfig
    episode: EpisodeConfig
    encoder: SerializeAsAny[EncoderConfig]
    learner: SerializeAsAny[LearnerConfig]
    sampler: SerializeAsAny[SamplerConfig]
    weighting: SerializeAsAny[WeightingConfig]
    warmup: WarmupConfig
    train: TrainConfig
    run: RunSection

    def keys(self) -> dict[str, Any]:
        """{"section.key": value}, less the options that are unset."""
        sections = self.model_dump(mode="json", exclude_none=True)
        return {
            f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()
        }

    def updated(self, section: str, **values: Any) -> "Config":
        return self.model_copy(update={section: getattr(self, section).model_copy(update=values)})


SECTIONS: dict[str, Any] = {name: field.annotation for name, field in Config.model_fields.items()}

SHORT_NAMES = {
    "dataset": "data.name",
    "data_dir": "data.dir",
    **{f"{role}_column": f"data.{role}_column" for role in ("text", "image", "label", "group")},
    "learner": "learner.name",
    "encoder": "encoder.name",
    "freeze": "encoder.freeze",
    "sampler": "sampler.name",
    "weighting": "weighting.name",
    "ways": "episode.ways",
    "shots": "episode.shots",
    "queries": "episode.queries",
    "noise": "episode.noise",
    "label_aware": "episode.label_aware",
    "batch_size": "train.batch_size",
    "episodes": "train.episodes",
    "test_episodes": "train.test_episodes",
    "seed": "run.seed",
    "device": "run.device",
    "precision": "run.precision",
}
"""The options that have a flag, and a keyword in Python, of their own."""


def describe_option(short_name: str) -> str:
    section, key = SHORT_NAMES[short_name].split(".")
    return str(SECTIONS[section].model_fields[key].description)
