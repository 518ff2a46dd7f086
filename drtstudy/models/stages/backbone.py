"""A frozen pretrained model, which turns texts or images into features."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from drtstudy.data.schema import Backbone
from drtstudy.inputs.backbones.features import encoder_of, features
from drtstudy.models.description import Description
from drtstudy.models.stages.base import Arrays, Stage


class FrozenBackbone(Stage):
    """It loads its weights on first use, which a trial on cached features never makes."""

    kind = "backbone"
    title = "backbone"
    takes_items = True
    linear = False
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

            black = encoder.inputs(Image.new("RGB", (64, 64), "black"))
            white = encoder.inputs(Image.new("RGB", (64, 64), "white"))
            self.black = black.pop("pixel_values")[:, :1, :1].clone()
            self.step = (white["pixel_values"][:, :1, :1] - self.black) / 255
            self.others = black

    def forward(self, x: Tensor) -> Tensor:
        if self.text:
            tokens = {"input_ids": x.clamp_min(0).long(), "attention_mask": (x >= 0).long()}
            return self.run(self.model, tokens)
        batch = {
            name: part.to(x.device).expand(x.shape[0], *part.shape)
            for name, part in self.others.items()
        }
        batch["pixel_values"] = self.black.to(x.device) + self.step.to(x.device) * x.to(
            torch.float32
        )
        return self.run(self.model, batch)
