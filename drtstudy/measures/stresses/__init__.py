"""The kinds of stress that a study can name. docs/robustness.md defines them."""

import pkgutil

from drtstudy.measures.stresses.attack import PixelAttack
from drtstudy.measures.stresses.base import Stress
from drtstudy.measures.stresses.noise import PixelNoise

_CLASSES = {
    "noise": "noise:Noise",
    "attack": "attack:Attack",
    "blur": "images:Blur",
    "shift": "images:Shift",
    "rotation": "images:Rotation",
    "occlusion": "images:Occlusion",
    "contrast": "images:Contrast",
    "jpeg": "images:Jpeg",
    "missing": "missing:Missing",
    "typos": "text:Typos",
    "dropped_words": "text:DroppedWords",
    "data": "shifted:ShiftedData",
}
STRESSES: dict[str, type[Stress]] = {
    name: pkgutil.resolve_name(f"{__name__}.{place}") for name, place in _CLASSES.items()
}
OF_PIXELS: dict[str, type[Stress]] = {"noise": PixelNoise, "attack": PixelAttack}
