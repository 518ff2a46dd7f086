"""A frozen pretrained model, which turns texts or images into features."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from torch import Tensor, nn

from drtstudy.data.schema import Backbone
from drtstudy.inputs.backbones.features import encoder_of, features
from drtstudy.models.description import Description
from drtstudy.models.stages.base import Arrays, Stage
from drtstudy.models.stages.chain import Chain


class FrozenBackbone(Stage):
    """It loads its weights on first use, which a trial on cached features never makes."""

    kind = "backbone"
    title = "backbone"
    takes_items = True
    common = True
    libraries = ("transformers",)

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def transform(self, x: np.ndarray) -> Any:
        return features(self.backbone, list(x[:, 0]))

    def module(self) -> nn.Module:
        return OnTensors(self.backbone, encoder_of(self.backbone).model)

    @classmethod
    def restored(cls, options: dict[str, Any], arrays: Arrays, about: Description) -> Self:
        assert about.intake.backbone
        return cls(about.intake.backbone, **options)


class OnTensors(nn.Module):
    """A backbone of images with pixels from 0 to 255, or of token ids that are padded with −1."""

    def __init__(self, backbone: Backbone, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.text = backbone.text
        encoder = encoder_of(backbone)
        self.run = lambda model, batch: encoder.run_batch(model, batch)  # which no copy copies
        if not self.text:
            from PIL import Image

            self.black, self.colours = encoder.normalisation
            self.others = encoder.inputs(Image.new("RGB", (64, 64)))
            del self.others["pixel_values"]

    def forward(self, x: Tensor) -> Tensor:
        if self.text:
            tokens = {"input_ids": x.clamp_min(0).long(), "attention_mask": (x >= 0).long()}
            return self.run(self.model, tokens)
        batch = {
            name: part.to(x.device).expand(x.shape[0], *part.shape)
            for name, part in self.others.items()
        }
        values = self.black.to(x.device) + x.float().movedim(1, -1) @ self.colours.to(x.device)
        batch["pixel_values"] = values.movedim(-1, 1).contiguous()
        return self.run(self.model, batch)


class OnPixels(Stage):
    """Stands for a backbone of images under attack. A row holds the pixels that it is shown."""

    linear = False

    def __init__(self, backbone: Stage, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Unflatten(1, shape), backbone.module())

    def forward(self, x: Tensor) -> Tensor:
        return self.layers.to(x.device)(x)


def from_pixels(stages: Chain, shape: tuple[int, ...]) -> Chain:
    backbone, *later = stages
    return Chain([OnPixels(backbone, shape), *later])


def shown_pixels(backbone: Backbone, images: Iterable[Any]) -> np.ndarray:
    """(images, 3, height, width), from 0 to 255."""
    return np.stack([encoder_of(backbone).pixels(image) for image in images])
