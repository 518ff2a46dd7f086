"""Each row is moved by a fixed length in a random direction."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from drtstudy.lazy import np
from drtstudy.measures.stresses.base import Corruption, Moved, Unit, sizes
from drtstudy.settings.declare import setting

if TYPE_CHECKING:
    from drtstudy.data.input_space import InputSpace


@dataclass(frozen=True, eq=False)
class Noise(Corruption):
    size: list[float] = sizes("The Euclidean length of the noise.")
    unit: Unit = setting(
        "neighbour",
        doc="`neighbour` is the usual distance between nearest rows. `input` is the data's own "
        "numbers, with 8-bit pixels counted from 0 to 1.",
    )
    of: Moved = setting(
        "features",
        doc="With a backbone of images, `pixels` moves what it is shown, in the unit `input`.",
    )

    @property
    def length(self) -> tuple[str, str]:
        return "l2", self.unit

    def changed(
        self, x: np.ndarray, size: float, rng: np.random.Generator, space: InputSpace
    ) -> np.ndarray:
        x = x.reshape(len(x), -1)
        scale = space.scale(self.unit)
        noise = rng.standard_normal(x.shape)[:, space.places] * ((scale > 0) & ~np.isnan(x))
        lengths = np.linalg.norm(noise, axis=1, keepdims=True)
        return x + size * scale * noise / np.where(lengths, lengths, 1)


@dataclass(frozen=True, eq=False)
class PixelNoise(Noise):
    needs = "pixels"
