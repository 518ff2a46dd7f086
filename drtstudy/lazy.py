"""numpy, torch and the other heavy modules, each imported when one of its names is first used.

A method or measure keeps its declarations and its mathematics in one file. Checking a study file
and reading results need only the declarations, and should not wait seconds for torch. Such a file
starts with `from __future__ import annotations`, so that its annotations import nothing either.
"""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["Image", "Tensor", "learning", "ndimage", "np", "torch"]


class Deferred:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # inspect, doctest and pickle probe for these
            raise AttributeError(name)
        return getattr(importlib.import_module(self._module), name)


if TYPE_CHECKING:
    import numpy as np
    import torch
    from PIL import Image
    from scipy import ndimage
    from torch import Tensor

    from drtstudy.learning import toolkit as learning
else:
    np = Deferred("numpy")
    torch = Deferred("torch")
    Image = Deferred("PIL.Image")
    ndimage = Deferred("scipy.ndimage")
    learning = Deferred("drtstudy.learning.toolkit")
    Tensor = Any  # for annotations only
