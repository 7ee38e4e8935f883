"""The convolution block of Conv4 and of RelationNet's head."""

import torch.nn.functional as F
from torch import Tensor, nn


class ConvBlock(nn.Module):
    """3x3 convolution, batch normalisation, ReLU, 2x2 max-pool.

    The same function as the papers', with less work: normalisation would cancel a bias, and
    pooling commutes with ReLU, so it goes first.
    """

    def __init__(
        self, inputs: int, outputs: int, *, padded: bool = True, pooled: bool = True, eps: float = 1e-5
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, padding=int(padded), bias=False)
        self.norm = nn.BatchNorm2d(outputs, eps=eps)
        self.pooled = pooled

    def forward(self, maps: Tensor) -> Tensor:
        return self.finish(self.conv(maps))

    def finish(self, convolved: Tensor) -> Tensor:
        maps = self.norm(convolved)
        return F.relu(F.max_pool2d(maps, 2) if self.pooled else maps)
