"""Builds the learner that a config describes."""

from copy import deepcopy

import torch
from torch import nn

from fewshot_nlp.catalogue import find
from fewshot_nlp.config import Config
from fewshot_nlp.defaults import OWN_MODULE, encoder_part
from fewshot_nlp.encoders.base import Encoder
from fewshot_nlp.encoders.config import EncoderConfig
from fewshot_nlp.encoders.features import Frozen
from fewshot_nlp.episodes.drawing import stream
from fewshot_nlp.errors import InputError
from fewshot_nlp.learners.base import Learner
from fewshot_nlp.training.devices import Hardware


def seed_torch(seed: int, purpose: str, *indices: int) -> None:
    """Weights, dropout and augmentation draw on torch's generator, so a resume needs none of its state."""
    torch.manual_seed(int(stream(seed, purpose, *indices).integers(2**63)))


def build_encoder(config: EncoderConfig, modality: str, module: nn.Module | None = None) -> Encoder:
    build = encoder_part(config.name, modality).load()
    if config.name != OWN_MODULE:
        return build(config)
    if module is None:
        raise InputError("This run's encoder is your own nn.Module. In Python, pass it again as encoder=.")
    # A copy, so that training leaves the caller's module as it was and can be repeated from it.
    copy = deepcopy(module)
    if not isinstance(copy, Encoder):
        return build(config, copy)
    copy.identity, copy.pinned = None, {}  # It may have been trained, so nothing cached is known to fit it.
    return copy


def build_learner(
    config: Config, modality: str, hardware: Hardware, module: nn.Module | None = None
) -> Learner:
    seed_torch(config.run.seed, "encoder")
    encoder = build_encoder(config.encoder, modality, module)
    if config.encoder.freeze:
        if encoder.identity and "pretrained" not in encoder_part(config.encoder.name, modality).tags:
            raise InputError(
                f"{config.encoder.name} starts from random weights, so there is nothing to freeze. "
                "Drop --freeze, or give a pretrained model as --encoder."
            )
        encoder = Frozen(encoder, hardware)
    seed_torch(config.run.seed, "learner")
    learner: Learner = find("learner", config.learner.name).load()(
        config.learner, encoder, config.episode.ways
    )
    learner.bf16 = hardware.bf16
    return learner.to(hardware.device)
