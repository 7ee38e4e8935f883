"""The built-in learners. Defaults were chosen on validation classes."""

from typing import Any

from fewshot_nlp.catalogue import Part
from fewshot_nlp.learners import config as c

Defaults = dict[str, dict[str, Any]]


def _merged(*layers: Defaults) -> Defaults:
    conditions = dict.fromkeys(condition for layer in layers for condition in layer)
    return {when: {k: v for layer in layers for k, v in layer.get(when, {}).items()} for when in conditions}


_RELATION: Defaults = {
    "conv4": {"encoder.pools": 2, "encoder.unpadded": 2, "encoder.normalise": False, "warmup.steps": 0}
}
# On features of the standard length, descent on the head is stable below a rate of about ways / 5.
_ANIL: Defaults = {"": {"learner.inner_lr": 0.8}, "binary": {"learner.inner_lr": 0.3}}
_ADAPTS_ENCODER: Defaults = {
    "": {"learner.normalisation": "support", "train.validation_episodes": 100},
    "pretrained": {"learner.normalisation": "running"},
    "warm": {"learner.normalisation": "running"},
}
_DESCENT = _merged(
    _ADAPTS_ENCODER,
    {
        # A head that starts from one row must move much further than the encoder. A rate that the user
        # sets holds for both, as in the papers.
        "!learner.inner_lr": {"learner.head_inner_lr": 0.8},
        "!learner.inner_lr binary": {"learner.head_inner_lr": 0.3},
        "pretrained": {"learner.inner_lr": 0.001},
    },
)
_LSTM = _merged(
    _ADAPTS_ENCODER, {"": {"learner.input_gate": -0.5}, "scratch": {"learner.adapted_limit": 1000}}
)
_ONE_TASK: Defaults = {"": {"train.batch_size": 1}}

_LEARNERS: list[tuple[str, str, type[c.LearnerConfig], str, Defaults]] = [
    ("induction", "induction:InductionNet", c.InductionConfig, "Induction Network (Geng et al. 2019)", {}),
    ("proto", "proto:ProtoNet", c.ProtoConfig, "Nearest class mean (Snell et al. 2017)", {}),
    (
        "matching",
        "matching:MatchingNet",
        c.MatchingConfig,
        "Attends to the support (Vinyals et al. 2016)",
        {},
    ),
    (
        "relation",
        "relation:RelationNet",
        c.RelationConfig,
        "Learned comparison (Sung et al. 2018)",
        _RELATION,
    ),
    ("feat", "feat:FEAT", c.SetConfig, "Self-attention over the prototypes (Ye et al. 2020)", {}),
    ("deepset", "deepset:DeepSet", c.SetConfig, "A set function over the prototypes (Ye et al. 2020)", {}),
    ("maml", "maml:MAML", c.DescentConfig, "Second-order MAML (Finn et al. 2017)", _DESCENT),
    ("fomaml", "maml:FirstOrderMAML", c.DescentConfig, "First-order MAML", _DESCENT),
    ("anil", "anil:ANIL", c.DescentConfig, "MAML on the head alone (Raghu et al. 2020)", _ANIL),
    ("metasgd", "metasgd:MetaSGD", c.DescentConfig, "MAML with learned rates (Li et al. 2017)", _DESCENT),
    (
        "metalstm",
        "metalstm:MetaLSTM",
        c.MetaLSTMConfig,
        "An LSTM as optimiser, one task a step (Ravi and Larochelle 2017)",
        _merged(_LSTM, _ONE_TASK),
    ),
    (
        "metalstm++",
        "metalstm:MetaLSTM",
        c.MetaLSTMConfig,
        "MetaLSTM on batches (Aimen et al.)",
        _LSTM,
    ),
]

PARTS = [
    Part(
        "learner",
        name,
        f"fewshot_nlp.learners.{target}",
        summary,
        config,
        tags=("one-task",) * (name == "metalstm"),
        defaults=defaults,
    )
    for name, target, config, summary, defaults in _LEARNERS
]
