"""The rows of each training step. Every objective gets the same labelled rows in the same order."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drtstudy.learning.devices import send
from drtstudy.learning.neighbourhoods import Neighbours

CLASSMATES_TOGETHER = 4


@dataclass(frozen=True)
class Sample:
    """The training rows, on the CPU.

    The network is given `inputs`, of any type. Objectives see the `reference` features, in which
    DRT finds neighbours and measures d⁰. Without them, the inputs serve as both.
    """

    inputs: Tensor  # flat rows
    labels: Tensor  # 0 to classes − 1
    shape: Sequence[int]  # of a row: (features,) or (channels, height, width)
    reference: Tensor | None = None
    # For training against changed inputs.
    spacing: float | None = None  # one neighbour unit; by default, that of these rows
    movable: Tensor | None = None  # marks the columns that are no category's, if any are
    unlabelled: Tensor | None = None  # more inputs
    bounds: Tensor | None = None  # (2, features): the least and the most that a pixel can be

    @property
    def x(self) -> Tensor:
        return self.inputs if self.reference is None else self.reference

    def copy(self) -> "Sample":
        reference = None if self.reference is None else self.reference.clone()
        return replace(self, inputs=self.inputs.clone(), reference=reference)


@dataclass(frozen=True)
class Batch:
    """One training step's rows, as `Objective.terms` gets them, on the training device.

    Parameters
    ----------
    x : Tensor of shape (n, features)
        The flat preprocessed rows, without noise or augmentation. The first ``len(labels)`` are
        the batch proper. More follow only for an objective that has neighbours, as DRT does: they
        are the far ends of the pairs in `neighbours`.
    labels : Tensor
        The class of each row of the batch proper, numbered from 0.
    neighbours : Neighbours, optional
        Pairs of nearby rows of one class, as the indices `first` and `second` into `x`, with their
        input `distance`. It is None for an objective without neighbours.
    inputs : Tensor, optional
        The same rows as the network takes them, where that differs from `x`.
    seen : Tensor, optional
        What the network was given in this step, after any augmentation, noise or attack.
    network : callable, optional
        The network in training, from rows like `seen` to their embedding. Gradients flow through
        it to the weights, so a term can call it again, as a Jacobian penalty does.

    Examples
    --------
    >>> import torch
    >>> from drtstudy.plugins import Batch
    >>> batch = Batch(x=torch.randn(4, 5), labels=torch.tensor([0, 0, 1, 1]))
    >>> batch.x.shape, batch.neighbours
    (torch.Size([4, 5]), None)
    """

    x: Tensor  # the reference features
    labels: Tensor
    neighbours: Neighbours | None = None
    inputs: Tensor | None = None  # the same rows as the network takes them, if that is not `x`
    seen: Tensor | None = None
    network: Callable[[Tensor], Tensor] | None = None


def rows_by_class(
    labels: np.ndarray, size: int, rng: np.random.Generator, together: int = CLASSMATES_TOGETHER
) -> Iterator[np.ndarray]:
    """Endless batches of `size` different rows, made of small groups of classmates."""
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    while True:
        group = np.empty(len(labels), dtype=np.int64)
        groups = 0
        for members in classes:
            count = max(1, len(members) // together)
            group[rng.permutation(members)] = groups + np.arange(len(members)) % count
            groups += count
        epoch = np.argsort(rng.permutation(groups)[group], kind="stable")
        for start in range(0, len(epoch) - size + 1, size):
            yield epoch[start : start + size]


class Draw(NamedTuple):
    """One minibatch. Pair n joins its row at `places[n]` to the nth row after the batch proper."""

    rows: np.ndarray
    places: np.ndarray
    distances: np.ndarray


def draws(
    labels: Tensor, neighbours: Neighbours | None, size: int, seed: int, together: int
) -> Iterator[Draw]:
    """With `neighbours`, each batch gets NB pairs that start in it, half as many as it has rows."""
    # Two streams, so that drawing neighbours does not change which labelled rows come next.
    row_rng, pair_rng = np.random.default_rng(seed).spawn(2)
    batches = rows_by_class(labels.numpy(), size, row_rng, together)
    if neighbours is None:
        yield from (Draw(rows, rows[:0], np.zeros(0)) for rows in batches)
        return
    edges = np.searchsorted(neighbours.first.numpy(), np.arange(len(labels) + 1))
    degrees = np.diff(edges)
    far_ends = neighbours.second.numpy()
    distances = neighbours.distance.numpy()
    for rows in batches:
        ends = degrees[rows].cumsum()
        drawn = pair_rng.choice(ends[-1], min(ends[-1], size // 2), replace=False)
        places = ends.searchsorted(drawn, side="right")
        pairs = edges[rows[places] + 1] - (ends[places] - drawn)
        yield Draw(np.concatenate([rows, far_ends[pairs]]), places, distances[pairs])


def batches(
    x: Tensor,
    labels: Tensor,
    neighbours: Neighbours | None,
    size: int,
    seed: int,
    inputs: Tensor | None = None,
    together: int = CLASSMATES_TOGETHER,
) -> Iterator[Batch]:
    """Endless batches on the device of `x`. Only `labels` and `neighbours` are on the CPU."""
    if size >= len(labels):
        whole = Batch(x, labels.to(x.device), neighbours and neighbours.to(x.device), inputs)
        yield from itertools.repeat(whole)
    for draw in draws(labels, neighbours, size, seed, together):
        rows, places, distances = map(torch.from_numpy, draw)
        batch_labels = send(labels[rows[:size]], x.device)
        pairs = neighbours and Neighbours(places, torch.arange(size, len(rows)), distances)
        rows = send(rows, x.device)
        own = None if inputs is None else inputs.index_select(0, rows)
        yield Batch(x.index_select(0, rows), batch_labels, pairs and pairs.to(x.device), own)
