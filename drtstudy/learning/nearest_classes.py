"""Each query's nearest reference, and its distance to the nearest reference of each class."""

from dataclasses import dataclass

import torch
from torch import Tensor

from drtstudy.learning.devices import full_precision
from drtstudy.learning.knn import Points
from drtstudy.learning.ranking import DOUBTFUL
from drtstudy.learning.search import NeighbourSearch

MOST_CLASSES = 128  # the others are too far to matter
BLOCK_ELEMENTS = 2**24
RUN = 16  # columns that one minimum stands for


@dataclass(frozen=True)
class NearestClasses:
    classes: Tensor  # (queries, at most MOST_CLASSES), the nearest first
    distances: Tensor  # to those classes
    row: Tensor  # (queries,): the nearest reference, by the rule of `ties`


def nearest_classes(queries: Points, references: Points, distance: str) -> NearestClasses:
    """No answer depends on the queries that come with it, nor memory on queries × references."""
    search = NeighbourSearch(queries, references, distance)
    parts = []
    with full_precision(queries.z.device):
        for block, d, lengths in search.blocks(BLOCK_ELEMENTS):
            least, columns = _smallest(search.class_minima(d), MOST_CLASSES)
            # Near a reference, a product in single precision keeps too few digits of a distance.
            close = least[:, 0] < DOUBTFUL * lengths
            rows = torch.empty_like(block)
            if close.any():
                exact = search.exact(block[close])
                minima = search.class_minima(exact).to(d.dtype)
                least[close], columns[close] = _smallest(minima, MOST_CLASSES)
                rows[close] = search.nearest(block[close], exact, lengths[close])
                d = d[~close]
            rows[~close] = search.nearest(block[~close], d, lengths[~close])
            parts.append((least, columns, rows))
    least, columns, rows = map(torch.cat, zip(*parts, strict=True))
    return NearestClasses(search.classes[columns], _scaled(least, distance), rows)


def _scaled(d: Tensor, distance: str) -> Tensor:
    """From the entries of a `NeighbourSearch` to distances."""
    d = d.clamp_min(0)
    return {"euclidean": d.sqrt(), "cosine": d / 2}.get(distance, d)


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
