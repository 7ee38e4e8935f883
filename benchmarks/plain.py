"""The default models as one would first write them in PyTorch: padded, float32, stock layers."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def squash(vectors: Tensor) -> Tensor:
    length = vectors.norm(dim=-1, keepdim=True)
    return vectors * length / (1 + length**2)


class Induction(nn.Module):
    def __init__(self, table: Tensor, width: int, looped: bool) -> None:
        """`looped` takes the tensor layer a slice at a time, as the public port does."""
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
        self.looped = looped

    def forward(self, tokens: Tensor, support_labels: Tensor, labels: Tensor) -> Tensor:
        ways, count = int(labels.max()) + 1, len(support_labels)
        states, _ = self.lstm(self.dropout(self.words(tokens.clamp(min=0)).mT).mT)
        weights = self.attention(states).masked_fill(tokens[..., None] < 0, -torch.inf).softmax(1)
        features = (weights * states).sum(1)
        shots = squash(self.transform(features[:count])).view(ways, count // ways, -1)
        agreement = torch.zeros(ways, count // ways, 1)
        for _ in range(3):
            classes = squash((agreement.softmax(1) * shots).sum(1))
            agreement = agreement + shots @ classes[..., None]
        if self.looped:
            relations = torch.stack([features[count:] @ (classes @ self.tensor[m]).T for m in range(100)], -1)
        else:
            relations = torch.einsum("cw,mwd,qd->qcm", classes, self.tensor, features[count:])
        scores = self.output(relations.relu())[..., 0].sigmoid()
        return (scores - F.one_hot(labels, ways)).square().sum(1).mean()


class ProtoNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for inputs in (3, 64, 64, 64):
            self.blocks.extend(
                [nn.Conv2d(inputs, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(2)]
            )

    def forward(self, images: Tensor, support_labels: Tensor, labels: Tensor) -> Tensor:
        ways, count = int(labels.max()) + 1, len(support_labels)
        features = F.normalize(self.blocks(images.contiguous()).flatten(1))
        centres = features[:count].view(ways, count // ways, -1).mean(1)
        return F.cross_entropy(-5 * torch.cdist(features[count:], centres) ** 2, labels)
