"""numpy, torch and `drtstudy.learning`, each imported when one of its names is first used.

A method or measure keeps its declarations and its mathematics in one file. Checking a study file
and reading results need only the declarations, and should not wait seconds for torch. Such a file
starts with `from __future__ import annotations`, so that its annotations import nothing either.
"""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["Tensor", "learning", "np", "torch"]


class _Deferred:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # inspect, doctest and pickle probe for these
            raise AttributeError(name)
        return getattr(importlib.import_module(self._module), name)


if TYPE_CHECKING:
    import numpy as np
    import torch
    from torch import Tensor

    from drtstudy import learning
else:
    np, torch, learning = map(_Deferred, ("numpy", "torch", "drtstudy.learning"))
    Tensor = Any  # for annotations only
