"""Four blocks of convolution, batch normalisation, ReLU and pooling (Vinyals et al. 2016)."""

from torch import Tensor, nn

from fewshot_nlp.encoders.blocks import ConvBlock
from fewshot_nlp.errors import InputError
from vision.config import Conv4Config
from vision.scratch import ImageEncoder


class Conv4(ImageEncoder):
    def __init__(self, config: Conv4Config) -> None:
        super().__init__(config)
        self.blocks = nn.Sequential()
        side = config.image_size
        for index in range(4):
            padded, pooled = index >= config.unpadded, index < config.pools
            channels = config.filters if index else 3
            self.blocks.append(
                ConvBlock(channels, config.filters, padded=padded, pooled=pooled, eps=config.norm_eps)
            )
            side = (side if padded else side - 2) // (2 if pooled else 1)
        if side < 1:
            raise InputError(
                f"Nothing is left of {config.image_size} pixels in this Conv4. Raise encoder.image_size."
            )
        self.map_shape = None if config.global_pool else (config.filters, side, side)
        self.dim = config.filters * (1 if config.global_pool else side * side)

    def features(self, images: Tensor) -> Tensor:
        maps = self.blocks(images)
        return maps.flatten(1) if self.map_shape else maps.amax((2, 3))
