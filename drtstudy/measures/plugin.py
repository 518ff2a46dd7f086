"""A user's own measure, named as `module:Class`."""

from __future__ import annotations

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from drtstudy.lazy import np
from drtstudy.measures import base
from drtstudy.measures.evaluation import Evaluation


@dataclass(frozen=True)
class HeldOut:
    """One model on the validation or test rows, as `Measure.score` gets it.

    A class is a number, which is its place in the `classes` of `drtstudy.load_data`.

    Parameters
    ----------
    x : numpy.ndarray of shape (n, features) or (n, channels, height, width)
        The held-out rows in the data's own numbers, before preprocessing. Texts without a backbone
        are one column of strings. With a backbone, frozen or tuned, these are its features.
    z : numpy.ndarray of shape (n, dim)
        Their embedding.
    labels, predicted : numpy.ndarray of shape (n,)
        Their classes, and those that the method gives them.
    train_z : numpy.ndarray of shape (m, dim)
        The embedding of the training sample.
    train_labels : numpy.ndarray of shape (m,)
        The classes that the training sample was given.
    embed : callable
        Embeds any other rows that are laid out like `x`.

    Examples
    --------
    >>> import numpy as np
    >>> from drtstudy.plugins import HeldOut
    >>> x, labels = np.array([[0.0], [3.0]]), np.array([0, 1])
    >>> HeldOut(x, x, labels, labels, x, labels, embed=lambda rows: rows).z.shape
    (2, 1)
    """

    x: np.ndarray
    z: np.ndarray
    labels: np.ndarray
    predicted: np.ndarray
    train_z: np.ndarray
    train_labels: np.ndarray
    embed: Callable[[np.ndarray], np.ndarray]


class Measure(ABC):
    """The base of a measure of your own, which a study can search, compare and plot.

    A subclass defines `score`. A study names it under `measures`, as ``NAME: "module:Class"``.

    Attributes
    ----------
    title : str
        What sentences and axes call it. By default that is its name in the study.
    higher_is_better : bool
        It is True by default. Set it to False for an error or a cost.
    share : bool
        Set it to True if every value lies from 0 to 1. It is then shown in per cent.

    Examples
    --------
    >>> from drtstudy.plugins import Measure
    >>> class ErrorRate(Measure):
    ...     higher_is_better, share = False, True
    ...
    ...     def score(self, rows):
    ...         return rows.predicted != rows.labels
    >>> ErrorRate().share
    True
    """

    title = ""
    higher_is_better = True
    share = False

    @abstractmethod
    def score(self, rows: HeldOut) -> Any:
        """Score one model on one pool. Every measure must define it.

        Parameters
        ----------
        rows : HeldOut
            The rows, their embedding and their classes.

        Returns
        -------
        numpy.ndarray of shape (n,), float or None
            A number for each row, of which the measure is the mean. NaN leaves a row out. A single
            number serves too, but gets intervals and paired tests only over several splits. None
            means that these rows cannot give the measure.

        Examples
        --------
        >>> import numpy as np
        >>> from drtstudy.plugins import HeldOut, Measure
        >>> class Length(Measure):
        ...     def score(self, rows):
        ...         return np.linalg.norm(rows.z, axis=1)
        >>> z, labels = np.array([[3.0, 4.0]]), np.array([0])
        >>> Length().score(HeldOut(z, z, labels, labels, z, labels, embed=np.array)).tolist()
        [5.0]
        """


class PluginMeasure(base.Measure):
    """Its code runs only when it scores, so that reading a study's results runs none."""

    always = False
    outcomes: str

    def __init__(self, name: str, reference: str, declared: dict[str, Any], signature: str) -> None:
        self.name, self.reference, self.outcomes = name, reference, f"{name}@{signature}"
        self.title, self.share = declared["title"], declared["share"]
        self.sign, self.signed = 1 if declared["higher_is_better"] else -1, not self.share

    def score(self, on: Evaluation) -> base.Score:
        if (found := pkgutil.resolve_name(self.reference)().score(_held_out(on))) is None:
            return base.Score()
        values, rows = np.asarray(found, dtype=np.float64), len(on.pool.labels)
        if values.shape not in ((), (rows,)):
            raise ValueError(
                f"{self.reference} must return one number, or one for each of the {rows} rows, "
                f"not shape {values.shape}"
            )
        if np.isinf(values).any():
            raise ValueError(f"{self.reference} returned an infinite value")
        if self.share and ((values < 0) | (values > 1)).any():
            raise ValueError(f"{self.reference} is a share, but returned a value outside 0 to 1")
        if np.isnan(values).all():
            return base.Score()
        by_row = {self.outcomes: np.ascontiguousarray(values)} if values.ndim else {}
        return base.Score(float(np.nanmean(values)), by_row)


def _held_out(on: Evaluation) -> HeldOut:
    """All of it is copied, since other trials and measures use the originals."""

    def embed(x: np.ndarray) -> np.ndarray:
        return on.embed_numbers(np.asarray(x).reshape(len(x), -1)).cpu().numpy()

    x = on.numbers
    return HeldOut(
        x.astype(object if x.dtype == object else np.float64).reshape(-1, *on.pools.space().shape),
        on.points.z.cpu().numpy().copy(),
        on.pool.labels.copy(),
        on.predicted.copy(),
        on.train.points.z.cpu().numpy().copy(),
        on.train.pool.labels.copy(),
        embed,
    )
