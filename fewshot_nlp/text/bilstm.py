"""A bidirectional LSTM with self-attention over fixed word-piece vectors (Geng et al. 2019)."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from fewshot_nlp.encoders.base import Encoder, Inputs
from fewshot_nlp.episodes.items import Items
from fewshot_nlp.errors import InputError
from fewshot_nlp.storage.cache import digest
from fewshot_nlp.storage.hub import model_files
from fewshot_nlp.text.config import BiLSTMConfig
from fewshot_nlp.text.tokens import PAD, Tokeniser, by_length


class BiLSTM(Encoder):
    table: Tensor

    def __init__(self, config: BiLSTMConfig) -> None:
        super().__init__()
        files = model_files(config.vectors, config.revision)
        definition, table = _word_pieces(config.vectors, files.folder)
        self._tokeniser = Tokeniser(definition, config.max_tokens, special=False)
        table = table - table.mean(0)
        self.register_buffer("table", table / (2 * table.std()), persistent=False)
        # Two one-way LSTMs, the second over each row reversed. Padding then always comes last,
        # which lets the fast unpacked kernel give exactly what a packed sequence would.
        self.forwards = nn.LSTM(table.shape[1], config.hidden)
        self.backwards = nn.LSTM(table.shape[1], config.hidden)
        self.dim = 2 * config.hidden
        self.attention = nn.Sequential(
            nn.Linear(self.dim, config.attention, bias=False),
            nn.Tanh(),
            nn.Linear(config.attention, 1, bias=False),
        )
        self._dropout = config.dropout
        self.pinned = {"revision": files.revision}
        self.identity = digest(config.model_dump(), files.revision)

    def prepare(self, items: Items) -> Inputs:
        return self._tokeniser(items)

    def forward(self, tokens: Tensor) -> Tensor:
        return by_length(tokens, self._encode, overhead=250)

    def _encode(self, tokens: Tensor) -> Tensor:
        tokens = tokens.T
        steps, rows = tokens.shape
        real = tokens != PAD
        step = torch.arange(steps, device=tokens.device)[:, None]
        mirror = torch.where(real, real.sum(0) - 1 - step, step) * rows + torch.arange(
            rows, device=tokens.device
        )

        def reverse(sequence: Tensor) -> Tensor:
            return sequence.flatten(0, 1).index_select(0, mirror.flatten()).view_as(sequence)

        words = F.embedding(tokens.clamp(min=0), self.table)
        if torch.is_autocast_enabled(tokens.device.type):
            words = words.to(torch.get_autocast_dtype(tokens.device.type))
        if self.training and self._dropout:
            words *= F.dropout(torch.ones_like(words[0]), self._dropout)
        states = torch.cat([self.forwards(words)[0], reverse(self.backwards(reverse(words))[0])], -1)
        weights = self.attention(states).masked_fill(~real[..., None], -torch.inf).softmax(0)
        return (weights * states).sum(0)


def _word_pieces(name: str, folder: Path) -> tuple[str, Tensor]:
    """Read straight from the files, which spares the seconds that importing transformers takes."""
    if (folder / "tokenizer.json").exists():
        for path in sorted(folder.glob("*.safetensors")):
            with safe_open(path, "pt") as file:
                for key in file.keys():  # noqa: SIM118 (not a dict)
                    if key.endswith("word_embeddings.weight"):
                        return (folder / "tokenizer.json").read_text("utf-8"), file.get_tensor(key).float()
    raise InputError(
        f"{name} has no tokenizer.json or no word_embeddings table. Set encoder.vectors to a BERT-like model."
    )
