"""The built-in learners. Defaults were chosen on validation classes."""

from fewshot_nlp.catalogue import Part
from fewshot_nlp.learners import config as c

_HOME = "fewshot_nlp.learners"

_ADAPTS_ENCODER = {
    "": {"learner.normalisation": "support", "train.validation_episodes": 100},
    "pretrained": {"learner.normalisation": "running"},
}
_DESCENT = {
    **_ADAPTS_ENCODER,
    "scratch": {"learner.inner_lr": 0.05},
    "bilstm": {"learner.inner_lr": 0.1, "learner.head_inner_lr": 1.0},
    "pretrained": {
        "learner.normalisation": "running",
        "learner.inner_lr": 0.001,
        "learner.head_inner_lr": 2.0,
    },
    "frozen": {"learner.inner_lr": 0.01, "learner.head_inner_lr": 2.0},
}
_LSTM = {**_ADAPTS_ENCODER}

PARTS = [
    Part(
        "learner",
        "induction",
        f"{_HOME}.induction:InductionNet",
        "Induction Network (Geng et al. 2019)",
        c.InductionConfig,
    ),
    Part(
        "learner", "proto", f"{_HOME}.proto:ProtoNet", "Nearest class mean (Snell et al. 2017)", c.ProtoConfig
    ),
    Part(
        "learner",
        "matching",
        f"{_HOME}.matching:MatchingNet",
        "Attention over the support (Vinyals et al. 2016)",
        c.MatchingConfig,
    ),
    Part(
        "learner",
        "relation",
        f"{_HOME}.relation:RelationNet",
        "A learned comparison (Sung et al. 2018)",
        c.RelationConfig,
        defaults={"conv4": {"encoder.pools": 2, "encoder.unpadded": 2}},
    ),
    Part(
        "learner",
        "feat",
        f"{_HOME}.feat:FEAT",
        "Self-attention over the prototypes (Ye et al. 2020)",
        c.SetConfig,
    ),
    Part(
        "learner",
        "deepset",
        f"{_HOME}.deepset:DeepSet",
        "A set function over the prototypes (Ye et al. 2020)",
        c.SetConfig,
    ),
    Part(
        "learner",
        "maml",
        f"{_HOME}.maml:MAML",
        "Second-order MAML (Finn et al. 2017)",
        c.DescentConfig,
        defaults=_DESCENT,
    ),
    Part(
        "learner",
        "fomaml",
        f"{_HOME}.maml:FirstOrderMAML",
        "First-order MAML",
        c.DescentConfig,
        defaults=_DESCENT,
    ),
    Part(
        "learner", "anil", f"{_HOME}.anil:ANIL", "MAML on the head alone (Raghu et al. 2020)", c.DescentConfig
    ),
    Part(
        "learner",
        "metasgd",
        f"{_HOME}.metasgd:MetaSGD",
        "MAML with learned rates (Li et al. 2017)",
        c.DescentConfig,
        defaults=_DESCENT,
    ),
    Part(
        "learner",
        "metalstm",
        f"{_HOME}.metalstm:MetaLSTM",
        "An LSTM as optimiser, one task a step (Ravi and Larochelle 2017)",
        c.MetaLSTMConfig,
        tags=("one-task",),
        defaults={**_LSTM, "metalstm": {"train.batch_size": 1}},
    ),
    Part(
        "learner",
        "metalstm++",
        f"{_HOME}.metalstm:MetaLSTM",
        "MetaLSTM on batches of tasks (Aimen et al.)",
        c.MetaLSTMConfig,
        defaults=_LSTM,
    ),
]
