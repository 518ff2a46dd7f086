"""Random changes to a batch's inputs, made on its device with torch's global generator."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from drtstudy.study.settings import TrainingSettings

# The most that a warp of strength 1 does. Lengths are shares of half the image's side.
ROTATION = math.radians(12)
STRETCH = 0.12
SHEAR = 0.15
SHIFT = 0.12
ELASTIC = 0.08  # standard deviation at each point of a coarse grid
ELASTIC_GRID = 5


def disturb(x: Tensor, shape: Sequence[int], spread: float, settings: TrainingSettings) -> Tensor:
    """Warp flat rows that are images of `shape`, then add noise in units of `spread`."""
    if settings.augment != "none":
        x = _warp(x.view(len(x), *shape), settings).flatten(1)
    if settings.input_noise:
        x = x + settings.input_noise * spread * torch.randn_like(x)
    return x


def _warp(images: Tensor, settings: TrainingSettings) -> Tensor:
    n, _, height, width = images.shape
    strength = settings.augment_strength
    size = strength if settings.augment in ("affine", "both") else 0.0
    angle, wide, tall, shear, right, down = size * images.new_empty(6, n).uniform_(-1, 1)
    cos, sin = (ROTATION * angle).cos(), (ROTATION * angle).sin()
    wide, tall, aspect = (STRETCH * wide).exp(), (STRETCH * tall).exp(), height / width
    rows = [
        *(wide * cos, aspect * wide * (SHEAR * shear - sin), SHIFT * right),
        *(tall * sin / aspect, tall * cos, SHIFT * down),
    ]
    matrices = torch.stack(rows, dim=1).view(n, 2, 3)
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    if settings.augment in ("elastic", "both"):
        coarse = images.new_empty(n, 2, ELASTIC_GRID, ELASTIC_GRID).normal_(0, strength * ELASTIC)
        smooth = functional.interpolate(coarse, (height, width), mode="bicubic", align_corners=True)
        grid = grid + smooth.permute(0, 2, 3, 1)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
