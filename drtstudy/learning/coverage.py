"""Picks the rows whose labels would say most about the others, greedily and in linear memory.

Each pick raises most the weighted mean, over all rows, of the similarity to the nearest labelled
row. With equal weights, that is the strategy known as MaxHerding.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from drtstudy.learning.spreading import Chart

MOST_ROWS = 20_000  # that a caller should pass, since the time grows with their square
WIDTH = 3.0  # of the kernel, in the squared radius of the rows that each label must stand for
GAUGE_ROWS = 300  # from which that radius is found
DOUBT_POWER = 2
BLOCK_ROWS = 64


def doubt(probabilities: np.ndarray) -> np.ndarray:
    """A row's weight, which is 1 where its two likeliest classes are level."""
    second, best = np.sort(np.pad(probabilities, ((0, 0), (1, 0))), axis=1)[:, -2:].T
    return (1 - best + second) ** DOUBT_POWER + 1e-9


@torch.no_grad()
def covering_rows(
    x: Tensor,
    count: int,
    labelled: Sequence[int] | np.ndarray = (),
    weights: np.ndarray | None = None,
    families: np.ndarray | None = None,
    closed: Sequence[int] | np.ndarray = (),
) -> np.ndarray:
    """Up to `count` rows, the best first. None shares a family with another or a `closed` row."""
    points = Chart.principal(x.float())(x.float())
    weight = torch.ones(len(x)) if weights is None else torch.tensor(weights, dtype=torch.float32)
    family = torch.arange(len(x)) if families is None else torch.tensor(families)
    known, barred = (torch.tensor(np.asarray(rows, int)) for rows in (labelled, closed))
    sharpness = 2 / (WIDTH * _squared_radius(points, len(known) + count))

    def similarity(rows: Tensor) -> Tensor:
        return (points[rows] @ points.T).sub_(1).mul_(sharpness).clamp_(-60, 0).exp_()

    covered = torch.zeros(len(x))
    for block in known.split(BLOCK_ROWS) if len(known) else ():
        covered = covered.maximum(similarity(block).amax(dim=0))
    # A row's gain can only fall, so its last one is a bound, and most rows need no second look.
    bounds = torch.full((len(x),), torch.inf)
    bounds[torch.isin(family, family[torch.cat([known, barred])])] = -torch.inf
    picks: list[int] = []
    while len(picks) < count and bounds.max() > -torch.inf:
        stale = bounds > -torch.inf
        while stale[bounds.argmax()]:
            block = bounds.where(stale, -torch.inf).topk(min(BLOCK_ROWS, int(stale.sum()))).indices
            bounds[block] = similarity(block).sub_(covered).clamp_min_(0) @ weight
            stale[block] = False
        best = bounds.argmax()
        picks.append(int(best))
        covered = covered.maximum(similarity(best[None])[0])
        bounds[family == family[best]] = -torch.inf
    return np.array(picks, int)


def _squared_radius(points: Tensor, labels: int) -> float:
    """Of the ball that usually holds one label's share of the rows."""
    share = min(max(2, len(points) // max(labels, 1)), len(points) - 1)
    squares = 2 - 2 * points[:: 1 + len(points) // GAUGE_ROWS] @ points.T
    radii = squares.kthvalue(share + 1, dim=1).values
    apart = radii[radii > 1e-5]  # the others lie among their own copies
    return float(apart.median()) if len(apart) else 1.0
