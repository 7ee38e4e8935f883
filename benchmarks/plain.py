"""The Induction Network as one would first write it in PyTorch: padded, float32, stock layers."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def squash(vectors: Tensor) -> Tensor:
    length = vectors.norm(dim=-1, keepdim=True)
    return vectors * length / (1 + length**2)


class Induction(nn.Module):
    def __init__(self, table: Tensor, width: int) -> None:
        super().__init__()
        self.words = nn.Embedding.from_pretrained(table)
        self.dropout = nn.Dropout1d(0.2)
        self.lstm = nn.LSTM(table.shape[1], 128, bidirectional=True, batch_first=True)
        self.attention = nn.Sequential(
            nn.Linear(256, 64, bias=False), nn.Tanh(), nn.Linear(64, 1, bias=False)
        )
        self.transform = nn.Linear(256, width)
        self.tensor = nn.Parameter(torch.empty(100, width, 256).uniform_(-0.1, 0.1))
        self.output = nn.Linear(100, 1)

    def forward(self, tokens: Tensor, count: int, ways: int) -> Tensor:
        """The first `count` texts are the support."""
        states, _ = self.lstm(self.dropout(self.words(tokens.clamp(min=0)).mT).mT)
        weights = self.attention(states).masked_fill(tokens[..., None] < 0, -torch.inf).softmax(1)
        features = (weights * states).sum(1)
        shots = squash(self.transform(features[:count])).view(ways, count // ways, -1)
        agreement = torch.zeros(ways, count // ways, 1)
        for _ in range(3):
            classes = squash((agreement.softmax(1) * shots).sum(1))
            agreement = agreement + shots @ classes[..., None]
        relations = torch.einsum("cw,mwd,qd->qcm", classes, self.tensor, features[count:])
        return self.output(relations.relu())[..., 0].sigmoid()


def squared_error(scores: Tensor, labels: Tensor) -> Tensor:
    return (scores - F.one_hot(labels, scores.shape[1])).square().sum(1).mean()
