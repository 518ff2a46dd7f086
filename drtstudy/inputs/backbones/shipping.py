"""Embeds items on a machine that has neither their files nor the backbone's."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from drtstudy.inputs.backbones.crops import ChangedImage
from drtstudy.inputs.backbones.features import features
from drtstudy.inputs.backbones.files import Shipment
from drtstudy.inputs.images.decoding import InlineImage


def portable(item: Any) -> Any:
    """An image's file in place of its path, which a message still names."""
    if isinstance(item, ChangedImage):
        return replace(item, original=portable(item.original))
    if not isinstance(item, Path):
        return item
    image = InlineImage(item.read_bytes())
    image.place = str(item)
    return image


def embedded(shipment: Shipment, items: list[Any], device: str) -> np.ndarray:
    shipment.supply()
    return features(shipment.backbone, items, device)
