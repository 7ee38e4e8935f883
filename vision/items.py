"""Images, decoded only when an encoder says at what size."""

import io
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from PIL import Image, ImageOps

from fewshot_nlp.episodes.items import Items, content_keys
from fewshot_nlp.progress import phase
from fewshot_nlp.storage.cache import cached_array, digest


class Images(Items):
    modality = "image"

    def __init__(self, files: Sequence[bytes], side: int, keys: np.ndarray | None = None) -> None:
        """`files` are encoded images, and `side` their usual shorter side in pixels."""
        self._files, self.side = files, side
        self.keys = content_keys(files) if keys is None else keys

    def __getitem__(self, position: int) -> Image.Image:
        return Image.open(io.BytesIO(self._files[position])).convert("RGB")

    def take(self, positions: np.ndarray) -> Self:
        return type(self)([self._files[position] for position in positions], self.side, self.keys[positions])

    @property
    def defaults(self) -> dict[str, Any]:
        return {
            "encoder.image_size": min(max(self.side, 16), 84),
            "encoder.resolution": min(max(3 * self.side, 96), 224),
        }

    def pixels(self, size: int) -> np.ndarray:
        """uint8 [images, size, size, 3]: the centre square of each, cached by content."""

        def chunks() -> Iterator[np.ndarray]:
            with phase("Decoding images", len(self)) as advance:
                for position in range(len(self)):
                    image = self[position]
                    yield np.asarray(
                        image if image.size == (size, size) else ImageOps.fit(image, (size, size))
                    )
                    advance(1)

        return cached_array("pixels", digest(self.fingerprint, size), chunks, (size, size, 3), np.uint8)
