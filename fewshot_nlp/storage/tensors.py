"""Nested state (dicts, lists, numbers, arrays, tensors) in one safetensors file, with no pickle."""

import json
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from fewshot_nlp.errors import InputError
from fewshot_nlp.storage.atomic import replacing


class Resumable:
    """Saves the attributes named in `saved`: plain values, arrays, tensors, modules and optimisers."""

    saved: ClassVar[tuple[str, ...]] = ()

    def state_dict(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.saved}
        return {name: v.state_dict() if hasattr(v, "state_dict") else v for name, v in values.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self.saved:
            if hasattr(getattr(self, name), "load_state_dict"):
                getattr(self, name).load_state_dict(state[name])
            else:
                setattr(self, name, state[name])


def save_state(path: Path, state: Any) -> None:
    tensors: dict[str, torch.Tensor] = {}

    def pack(value: Any, name: str) -> Any:
        if isinstance(value, torch.Tensor | np.ndarray):
            copy = torch.as_tensor(value).detach().to("cpu", copy=True)
            tensors[name] = copy.contiguous()
            return {"array" if isinstance(value, np.ndarray) else "tensor": name}
        if isinstance(value, dict):  # As pairs, because an optimiser's keys are integers.
            return {"dict": [[key, pack(item, f"{name}/{key}".lstrip("/"))] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            return [pack(item, f"{name}/{index}") for index, item in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    layout = json.dumps(pack(state, ""))
    with replacing(path) as scratch:
        try:
            save_file(tensors, scratch, {"layout": layout})
        except SafetensorError as error:
            raise OSError(f"Could not write {path}: {error}") from error


def load_state(path: Path, device: torch.device | str = "cpu") -> Any:
    try:
        with safe_open(path, "pt") as file:

            def unpack(value: Any) -> Any:
                match value:
                    case {"tensor": name}:
                        return file.get_tensor(name).to(device, copy=True)
                    case {"array": name}:
                        return file.get_tensor(name).numpy().copy()
                    case {"dict": pairs}:
                        return {key: unpack(item) for key, item in pairs}
                    case list():
                        return [unpack(item) for item in value]
                return value

            return unpack(json.loads((file.metadata() or {})["layout"]))
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise InputError(
            f"{path} is missing or damaged ({error}). Restore it from a copy, or train again."
        ) from error
