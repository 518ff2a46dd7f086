"""A model of the timm library, which transformers wraps together with timm's own transforms."""

from pathlib import Path
from typing import Any

import transformers
from PIL import Image
from torchvision.transforms import Compose

from drtstudy.errors import InputError
from drtstudy.inputs.backbones.encoder import SAFELY, Inputs
from drtstudy.inputs.backbones.images import ImageEncoder

_SCALING_STEPS = 2  # its transforms end by making a tensor and normalising it


class TimmEncoder(ImageEncoder):
    """Its processor takes no options, so the steps that resize are taken apart from the rest."""

    def _processor(self, folder: Path) -> Any:
        config = transformers.AutoConfig.from_pretrained(folder, **SAFELY)
        # timm would fetch the architecture `hf-hub:NAME`, and unpickle a checkpoint.
        if ":" in config.architecture or "checkpoint_path" in (config.model_args or {}):
            raise InputError(f"{folder} cannot be a backbone: its config.json names another model.")
        return transformers.AutoImageProcessor.from_pretrained(folder, **SAFELY)

    def _prepared(self, image: Image.Image, resize: bool) -> Inputs:
        steps = self.processor.val_transforms.transforms
        return {"pixel_values": Compose(steps if resize else steps[-_SCALING_STEPS:])(image)}
