"""The text modality's parts. Defaults were chosen on validation classes."""

from fewshot_nlp.catalogue import Part
from fewshot_nlp.text.config import SIMILARITY_MODEL, BiLSTMConfig, SentenceConfig

_HOME = "fewshot_nlp.text"
_SENTIMENT = {"learner.name": "induction", "learner.width": 32, "encoder.name": "bilstm", "episode.ways": 2}

PARTS = [
    Part(
        "modality",
        "text",
        f"{_HOME}.items:Texts",
        defaults={
            "": {
                "learner.name": "proto",
                "encoder.name": "sentence-transformers/all-MiniLM-L6-v2",
                "sampler.embedder": SIMILARITY_MODEL,
                "train.episodes": 1000,
            },
            "frozen": {"train.lr": 3e-4, "train.head_lr_factor": 3},
            # The nearest example helps where a class has several wordings.
            "classifier": {"encoder.token_dropout": 0.15, "tuning_pays": True, "nearest_example": 6.0},
        },
    ),
    Part(
        "encoder",
        "bilstm",
        f"{_HOME}.bilstm:BiLSTM",
        "BiLSTM with self-attention over word-piece vectors",
        BiLSTMConfig,
        "text",
    ),
    Part(
        "encoder",
        "text:pretrained",
        f"{_HOME}.sentence:SentenceEncoder",
        "Any sentence encoder, by Hub id or folder",
        SentenceConfig,
        "text",
        tags=("pretrained",),
        defaults={
            "pretrained": {
                "train.lr": 3e-5,
                "train.head_lr_factor": 30,
                "warmup.lr": 1e-4,
                "warmup.batch_size": 32,
            }
        },
    ),
    Part(
        "encoder",
        "text:module",
        f"{_HOME}.sentence:OwnTextEncoder",
        "Your own nn.Module, from Python",
        None,
        "text",
    ),
    Part(
        "dataset",
        "arsc",
        f"{_HOME}.arsc:load",
        "Amazon review sentiment, 23 domains (Yu et al. 2018)",
        modality="text",
        defaults={
            "": {
                **_SENTIMENT,
                "episode.shots": 5,
                "episode.queries": 27,
                "episode.query_skew": 0.5,
                "train.episodes": 1200,
                "train.validate_every": 300,
                "train.validation_episodes": 1000,
                "train.test_episodes": 1200,
            },
            "bilstm": {"warmup.steps": 4000},
            "bilstm warm": {"learner.start": "random", "train.lr": 1e-4, "train.head_lr_factor": 10},
        },
    ),
    Part(
        "dataset",
        "toy-reviews",
        f"{_HOME}.toy_reviews:load",
        "Toy data: 192 model-written reviews of 8 domains",
        modality="text",
        defaults={
            "": {
                **_SENTIMENT,
                "episode.shots": 3,
                "episode.queries": 3,
                "train.episodes": 600,
                "train.test_episodes": 600,
            },
            "bilstm": {"warmup.steps": 100},
        },
    ),
]
