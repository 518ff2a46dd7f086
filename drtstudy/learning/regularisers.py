"""Changes to the training inputs. Random ones come from torch's global generator, on the device."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from drtstudy.learning.batches import Sample
from drtstudy.settings.shared import TrainingSettings

# The most that a warp of strength 1 does. Lengths are shares of half the image's side.
ROTATION = math.radians(12)
STRETCH = 0.12
SHEAR = 0.15
SHIFT = 0.12
ELASTIC = 0.08  # standard deviation at each point of a coarse grid
ELASTIC_GRID = 5
STROKE_GAIN = 1.5  # added to the contrast of a blurred image
STROKE_CUT = 0.35  # of its range, taken off first where strokes are to get thinner


def with_extra_classes(sample: Sample, kind: str) -> Sample:
    """The copies of class c are numbered c + classes, c + 2·classes, and so on."""
    if kind == "none":
        return sample
    images = sample.inputs.view(-1, *sample.shape)
    classes = int(sample.labels.max()) + 1
    sides = [images, images.flip(3)] if kind == "turns_and_mirrors" else [images]
    copies = [side.rot90(turns, (2, 3)).flatten(1) for side in sides for turns in range(4)]
    labels = torch.cat([sample.labels + number * classes for number in range(len(copies))])
    return replace(sample, inputs=torch.cat(copies), labels=labels)


def disturb(x: Tensor, shape: Sequence[int], spread: float, settings: TrainingSettings) -> Tensor:
    """Warp flat rows that are images of `shape`, then add noise in units of `spread`."""
    if settings.augment != "none":
        images = _warp(x.view(len(x), *shape), settings)
        if settings.augment == "handwriting":
            images = _restroke(images, settings.augment_strength)
        x = images.flatten(1)
    if settings.input_noise:
        x = x + settings.input_noise * spread * torch.randn_like(x)
    return x


def _warp(images: Tensor, settings: TrainingSettings) -> Tensor:
    n, _, height, width = images.shape
    strength = settings.augment_strength
    size = 0.0 if settings.augment == "elastic" else strength
    angle, wide, tall, shear, right, down = size * images.new_empty(6, n).uniform_(-1, 1)
    cos = (ROTATION * angle).cos()
    sin = (ROTATION * angle).sin()
    wide = (STRETCH * wide).exp()
    tall = (STRETCH * tall).exp()
    aspect = height / width
    entries = [
        wide * cos,
        aspect * wide * (SHEAR * shear - sin),
        SHIFT * right,
        tall * sin / aspect,
        tall * cos,
        SHIFT * down,
    ]
    matrices = torch.stack(entries, dim=1).view(n, 2, 3)
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    if settings.augment != "affine":
        coarse = images.new_empty(n, 2, ELASTIC_GRID, ELASTIC_GRID).normal_(0, strength * ELASTIC)
        smooth = functional.interpolate(coarse, (height, width), mode="bicubic", align_corners=True)
        grid = grid + smooth.permute(0, 2, 3, 1)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _restroke(images: Tensor, strength: float) -> Tensor:
    """Blur, and then restore the contrast about a level that widens or narrows bright strokes."""
    change = images.new_empty(len(images), 1, 1, 1).uniform_(-strength, strength).clamp_(-1, 1)
    darkest = images.amin(dim=(1, 2, 3), keepdim=True)
    span = images.amax(dim=(1, 2, 3), keepdim=True) - darkest
    blurred = functional.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False)
    ink = images.lerp(blurred, change.abs()) - darkest + STROKE_CUT * span * change.clamp_max(0)
    return darkest + (ink * (1 + STROKE_GAIN * change.abs())).clamp_min(0).minimum(span)
