"""Corruptions of images. Where one needs a pixel from outside, it takes the nearest inside."""

from __future__ import annotations

import io
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from drtstudy.lazy import Image, ndimage, np
from drtstudy.measures.stresses.base import Corruption, sizes

if TYPE_CHECKING:
    from drtstudy.data.input_space import InputSpace


@dataclass(frozen=True, eq=False)
class _OfEachImage(Corruption):
    needs = "pixels"

    def image(self, x: np.ndarray, size: float, draw: np.ndarray, space: InputSpace) -> np.ndarray:
        """`x` is (channels, height, width), and `draw` holds two random numbers from 0 to 1."""
        raise NotImplementedError

    def changed(
        self, x: np.ndarray, size: float, rng: np.random.Generator, space: InputSpace
    ) -> np.ndarray:
        drawn = zip(x, rng.random((len(x), 2)), strict=True)
        return np.stack([self.image(image, size, draw, space) for image, draw in drawn])


@dataclass(frozen=True, eq=False)
class Blur(_OfEachImage):
    size_label = "standard deviation in pixels"

    size: list[float] = sizes("The standard deviation of a Gaussian blur, in pixels.", 100)

    def image(self, x: np.ndarray, size: float, draw: np.ndarray, space: InputSpace) -> np.ndarray:
        return ndimage.gaussian_filter(x, (0, size, size), mode="nearest")


@dataclass(frozen=True, eq=False)
class Shift(_OfEachImage):
    size_label = "pixels"

    size: list[float] = sizes("Pixels by which an image moves up, down, left or right.", 4096)

    def image(self, x: np.ndarray, size: float, draw: np.ndarray, space: InputSpace) -> np.ndarray:
        step = size if draw[0] < 0.5 else -size
        offset = (0, step, 0) if draw[1] < 0.5 else (0, 0, step)
        return ndimage.shift(x, offset, order=1, mode="nearest")


@dataclass(frozen=True, eq=False)
class Rotation(_OfEachImage):
    size_label = "degrees"

    size: list[float] = sizes("Degrees by which an image turns, one way or the other.", 180)

    def image(self, x: np.ndarray, size: float, draw: np.ndarray, space: InputSpace) -> np.ndarray:
        angle = size if draw[0] < 0.5 else -size
        return ndimage.rotate(x, angle, axes=(1, 2), reshape=False, order=1, mode="nearest")


@dataclass(frozen=True, eq=False)
class Occlusion(_OfEachImage):
    size_label = "share of the area"

    size: list[float] = sizes("The share of an image that a black rectangle covers.", 1)

    def image(self, x: np.ndarray, size: float, draw: np.ndarray, space: InputSpace) -> np.ndarray:
        _, height, width = x.shape
        tall = max(1, round(math.sqrt(size) * height))
        wide = min(width, round(size * height * width / tall))
        top, left = (draw * (height - tall + 1, width - wide + 1)).astype(int)
        x[:, top : top + tall, left : left + wide] = space.low
        return x


@dataclass(frozen=True, eq=False)
class Contrast(_OfEachImage):
    size_label = "share of the contrast lost"

    size: list[float] = sizes("The share of the way that each pixel moves to its image's mean.", 1)

    def image(self, x: np.ndarray, size: float, draw: np.ndarray, space: InputSpace) -> np.ndarray:
        return x + size * (x.mean() - x)


@dataclass(frozen=True, eq=False)
class Jpeg(_OfEachImage):
    mildest = 100
    size_label = "JPEG quality"

    size: list[float] = sizes("The JPEG quality. Here a lower number is the harder one.", 100, 1)

    def image(self, x: np.ndarray, size: float, draw: np.ndarray, space: InputSpace) -> np.ndarray:
        step = (space.high - space.low) / 255 or 1
        levels = ((x - space.low) / step).round().clip(0, 255).astype(np.uint8)
        if len(x) == 3:
            found = np.moveaxis(_compressed(np.moveaxis(levels, 0, -1), size), -1, 0)
        else:
            found = np.stack([_compressed(channel, size) for channel in levels])
        return space.low + step * found


def _compressed(pixels: np.ndarray, quality: float) -> np.ndarray:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=round(quality))
    return np.asarray(Image.open(file))
