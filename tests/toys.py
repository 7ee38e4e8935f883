"""Small, easy datasets and tiny models."""

import io
import json
import string

import numpy as np
import torch
from PIL import Image

from fewshot_nlp.episodes.pool import Pool
from fewshot_nlp.episodes.splits import Splits
from fewshot_nlp.text.items import Texts
from vision.items import Images

WORDS = [f"w{number}" for number in range(200)]
SPLITS = {"train": range(20), "validation": range(20, 25), "test": range(25, 30)}


def text_of(label, rng):
    """Mostly the class's own three words, and some that every class uses."""
    own = rng.choice(WORDS[3 * label : 3 * label + 3], rng.integers(4, 9))
    return " ".join(rng.permutation([*own, *rng.choice(WORDS[100:], 2)]))


def image_of(label, rng):
    """The class's own pattern of four colours, with noise."""
    pattern = np.random.default_rng(label).uniform(40, 215, (2, 2, 3)).repeat(8, 0).repeat(8, 1)
    return Image.fromarray((pattern + rng.normal(0, 20, pattern.shape)).clip(0, 255).astype(np.uint8))


def png(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def pool(modality, labels, size=20):
    rng = np.random.default_rng(labels[0])
    rows = np.repeat(labels, size).tolist()
    if modality == "text":
        items = Texts([text_of(label, rng) for label in rows])
    else:
        items = Images([png(image_of(label, rng)) for label in rows], 16)
    return Pool.from_rows(items, [WORDS[3 * label] for label in rows])


def splits(modality, size=20):
    return Splits(
        name=f"toy-{modality}", **{name: pool(modality, labels, size) for name, labels in SPLITS.items()}
    )


def save_text_model(folder):
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = [*string.ascii_lowercase, *string.digits]
    vocabulary = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *WORDS,
        *letters,
        *(f"##{c}" for c in letters),
    ]
    BertTokenizer(
        vocab={word: index for index, word in enumerate(vocabulary)}, model_max_length=64
    ).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    model = BertModel(BertConfig(vocab_size=len(vocabulary), max_position_embeddings=64, **sizes))
    with torch.no_grad():  # As in a trained model, the words matter more than their places.
        model.embeddings.word_embeddings.weight *= 10
    model.save_pretrained(folder)
    return folder


def save_image_model(folder):
    from transformers import ResNetConfig, ResNetModel

    torch.manual_seed(0)
    ResNetModel(
        ResNetConfig(embedding_size=8, hidden_sizes=[32], depths=[1], layer_type="basic")
    ).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.5] * 3, "image_std": [0.25] * 3})
    )
    return folder
