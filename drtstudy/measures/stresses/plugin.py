"""A user's own stress, named as `module:Class`."""

from __future__ import annotations

import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from drtstudy.lazy import np
from drtstudy.measures.stresses.base import Corruption, sizes
from drtstudy.settings.declare import NoSettings, build
from drtstudy.settings.forms import Values

if TYPE_CHECKING:
    from drtstudy.data.input_space import InputSpace


class Stress(ABC):
    """The base of a stress of your own: a change to held-out inputs, before preprocessing.

    A subclass defines `apply`. A study names it under `stress` as ``kind: "module:Class"``, and
    each of its sizes is then a measure that can be searched, compared and plotted.

    Parameters
    ----------
    settings : dataclass instance, optional
        The study's values for the subclass's nested dataclass `Settings`, if it has one.

    Attributes
    ----------
    settings : dataclass instance
        The settings, as given.

    Examples
    --------
    >>> import numpy as np
    >>> from drtstudy.plugins import Stress
    >>> class Drift(Stress):
    ...     def apply(self, x, size, rng):
    ...         return x * (1 + size)
    >>> Drift().apply(np.array([[2.0, 4.0]]), 0.5, np.random.default_rng(0)).tolist()
    [[3.0, 6.0]]
    """

    def __init__(self, settings: Any = None) -> None:
        self.settings = settings

    @abstractmethod
    def apply(self, x: np.ndarray, size: Any, rng: np.random.Generator) -> np.ndarray:
        """Change a block of held-out rows. Every stress must define it.

        Parameters
        ----------
        x : numpy.ndarray of shape (n, features) or (n, channels, height, width)
            A copy of the rows in the data's own numbers, as float64. A gap is NaN, and a category
            is a code. You may empty a category or give it another row's code, and any other
            change to it is undone.
        size : float or None
            One of the sizes that the study lists, or None if it lists none.
        rng : numpy.random.Generator
            The source of all randomness. It gives every method the same draws.

        Returns
        -------
        numpy.ndarray
            The changed rows, in the same shape. Pixels are then clipped to their range.

        Examples
        --------
        >>> import numpy as np
        >>> from drtstudy.plugins import Stress
        >>> class DeadPixels(Stress):
        ...     def apply(self, x, size, rng):
        ...         return x * (rng.random(x.shape) >= size)
        >>> float(DeadPixels().apply(np.ones((2, 1, 4, 4)), 1.0, np.random.default_rng(0)).max())
        0.0
        """


@dataclass(frozen=True, eq=False)
class PluginStress(Corruption):
    """Its code runs only when a model meets it, so that reading a study's results runs none."""

    size: list[float] = sizes("The sizes that `apply` is given. It may have none.", at_least=-1e6)
    reference: str = ""
    values: Values | None = None

    def changed(
        self, x: np.ndarray, size: Any, rng: np.random.Generator, space: InputSpace
    ) -> np.ndarray:
        own = pkgutil.resolve_name(self.reference)
        stress, shape = own(build(getattr(own, "Settings", NoSettings), self.values or {})), x.shape
        categories = np.flatnonzero(space.input_unit == 0)
        codes = x.reshape(len(x), -1)[:, categories]
        changed = np.array(stress.apply(x, size, rng), dtype=np.float64)
        if changed.shape != shape:
            raise ValueError(f"{self.reference} must return shape {shape}, not {changed.shape}")
        if np.isinf(changed).any():
            raise ValueError(f"{self.reference} returned an infinite value")
        for column, before in zip(categories, codes.T, strict=True):
            after = changed[:, column]
            changed[:, column] = np.where(np.isin(after, before) | np.isnan(after), after, before)
        return changed
