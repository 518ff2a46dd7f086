"""Each query's nearest reference, and its distance to the nearest reference of each class."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from drtstudy.learning.distances import distance_blocks
from drtstudy.learning.knn import Points
from drtstudy.learning.ranking import Products, nearest_first, outside_groups

MOST_CLASSES = 128  # the others are too far to matter
BLOCK_ELEMENTS = 2**24
RUN = 16  # columns that one minimum stands for


@dataclass(frozen=True)
class NearestClasses:
    row: Tensor  # (queries,): the nearest reference
    classes: Tensor  # (queries, at most MOST_CLASSES), the nearest first
    distances: Tensor  # to those classes


def nearest_classes(queries: Points, references: Points, distance: str) -> NearestClasses:
    """In single precision, and in memory that does not grow with queries × references."""
    order, classes, layout = _by_class_size(references.labels)
    hide, parts = outside_groups(queries.groups, references.groups[order]), []
    for block, d in _blocks(queries.z, references.z[order], distance):
        hide(block, d)
        least, columns = _smallest(_class_minima(d, layout), MOST_CLASSES)
        parts.append((order[nearest_first(d, 1)[:, 0]], classes[columns], least))
    rows, found, least = map(torch.cat, zip(*parts, strict=True))
    least = least.clamp_min(0)
    scaled = {"euclidean": least.sqrt(), "cosine": least / 2}.get(distance, least)
    return NearestClasses(rows, found, scaled)


def _blocks(queries: Tensor, references: Tensor, kind: str) -> Iterator[tuple[Tensor, Tensor]]:
    """Manhattan distances, or else squared Euclidean ones, which for cosine are of unit rows."""
    if kind == "manhattan":
        yield from distance_blocks(queries, references, kind)
        return
    products, rows = Products(references, kind, torch.float32), torch.arange(len(queries))
    for block in rows.to(queries.device).split(max(1, BLOCK_ELEMENTS // len(references))):
        yield block, products.of(queries[block])[0]


def _by_class_size(labels: Tensor) -> tuple[Tensor, Tensor, list[tuple[int, int]]]:
    """An order of the rows in which classes of one size form a matrix, with its longer side last.

    Also the classes in their new order, and each matrix's numbers of classes and of rows in each.
    """
    classes, place, sizes = labels.unique(return_inverse=True, return_counts=True)
    by_size = sizes.argsort(stable=True)
    rows = by_size.argsort()[place].argsort(stable=True)
    distinct, counts = sizes.unique(return_counts=True)
    layout = list(zip(counts.tolist(), distinct.tolist(), strict=True))
    parts = zip(rows.split([count * size for count, size in layout]), layout, strict=True)
    order = [p.view(n, size).T.flatten() if n > size else p for p, (n, size) in parts]
    return torch.cat(order), classes[by_size], layout


def _class_minima(d: Tensor, layout: list[tuple[int, int]]) -> Tensor:
    minima = []
    for part, (count, size) in zip(d.split([n * s for n, s in layout], 1), layout, strict=True):
        if size > 1:
            across = count > size
            part = part.unflatten(1, (size, count) if across else (count, size)).amin(2 - across)
        minima.append(part)
    return torch.cat(minima, dim=1) if minima[1:] else minima[0]


def _smallest(d: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """`topk`, after the minima of runs of columns have ruled most of them out."""
    if (runs := d.shape[1] // RUN) <= 2 * most:
        return d.topk(min(most, d.shape[1]), largest=False)
    best = d[:, : runs * RUN].unflatten(1, (RUN, runs)).amin(1).topk(most, largest=False).indices
    starts = runs * torch.arange(RUN, device=d.device)
    rest = torch.arange(runs * RUN, d.shape[1], device=d.device).expand(len(d), -1)
    columns = torch.cat([(best[:, :, None] + starts).flatten(1), rest], dim=1)
    least, places = d.gather(1, columns).topk(most, largest=False)
    return least, columns.gather(1, places)
