"""Whose statistics batch normalisation uses, in any module, without changing the module."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

Statistics = list[tuple[Tensor, Tensor]]
"""The variance and mean of each batch normalisation, in the order that they ran."""


class Normalisation:
    """Gives the context in which to encode a support, and the one in which to encode its queries."""

    def __init__(self, mode: str, encoder: nn.Module) -> None:
        self.transductive = mode == "transductive"
        present = any(isinstance(layer, nn.modules.batchnorm._BatchNorm) for layer in encoder.modules())
        self.mode = mode if present else "none"

    @property
    def per_item(self) -> bool:
        """Whether an item's features are the same in every episode."""
        return self.mode in ("none", "running")

    def support(self, record: Statistics | None = None) -> AbstractContextManager[Any]:
        if self.mode == "support" and record is not None:
            return _Replaced(lambda x, *_, **layer: _normalise(x, _measure(x, record), **layer))
        if self.mode == "none":
            return nullcontext()
        return _Replaced(_running) if self.mode == "running" else own_statistics()

    def queries(self, recorded: Statistics) -> AbstractContextManager[Any]:
        if self.mode != "support":
            return self.support()
        layers: Iterator[tuple[Tensor, Tensor]] = iter(recorded)
        return _Replaced(lambda x, *_, **layer: _normalise(x, next(layers), **layer))


def own_statistics() -> AbstractContextManager[Any]:
    """Every batch is normalised by itself."""
    return _Replaced(lambda x, *_, **layer: F.batch_norm(x, None, None, training=True, **layer))


class _Replaced(TorchFunctionMode):
    def __init__(self, batch_norm: Callable[..., Tensor]) -> None:
        super().__init__()
        self._batch_norm = batch_norm

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.batch_norm:  # It hands on its first three arguments by position, and the rest by name.
            return self._batch_norm(*args, **{name: kwargs[name] for name in ("weight", "bias", "eps")})
        return func(*args, **(kwargs or {}))


def _running(x: Tensor, mean: Tensor | None, variance: Tensor | None, **layer: Any) -> Tensor:
    return F.batch_norm(x, mean, variance, training=mean is None, **layer)


def _measure(x: Tensor, record: Statistics) -> tuple[Tensor, Tensor]:
    precise = x.to(torch.promote_types(x.dtype, torch.float32))
    others = [0, *range(2, x.dim())]
    mean = precise.mean(others, keepdim=True)
    record.append(((precise - mean).square().mean(others), mean.flatten()))
    return record[-1]


def _normalise(
    x: Tensor, statistics: tuple[Tensor, Tensor], weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    """Written out, because torch's own kernel passes no gradient to statistics that it is given."""
    variance, mean = statistics
    scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - mean * scale
    shape = (-1, *[1] * (x.dim() - 2))
    return torch.addcmul(shift.view(shape).to(x.dtype), x, scale.view(shape).to(x.dtype))
