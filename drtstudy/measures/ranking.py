"""Each query's nearest references, in order, a block of queries at a time."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn.functional import normalize

from drtstudy.learning import distances
from drtstudy.learning.distances import distance_blocks, smallest
from drtstudy.learning.tiled.layout import spans

NONE = -1  # in place of a reference, where too few are left
# Of a query's squared length. A smaller d² keeps under four digits in a single-precision product.
DOUBTFUL = 2**-10

Hide = Callable[[Tensor, Tensor], None]
"""Given some queries' indices and their distances, makes those that do not count infinite."""


def ranked(
    queries: Tensor, references: Tensor, depth: int, kind: str, hide: Hide
) -> Iterator[tuple[Tensor, Tensor]]:
    """The indices of some queries, and (block, depth) of references. Of equals, the earlier."""
    queries, references, depth = queries.detach(), references.detach(), min(depth, len(references))

    def choose(block: Tensor, d: Tensor) -> tuple[Tensor, Tensor]:
        hide(block, d)
        nearest = smallest(d, depth)
        found = d.gather(1, nearest)
        return nearest.masked_fill_(found == torch.inf, NONE), found[:, 0]

    if kind == "manhattan" or queries.dtype != torch.float32:
        for block, d in distance_blocks(queries, references, kind):
            yield block, choose(block, d)[0]
        return
    exact = None
    for block, squared, lengths in _products(queries, references, kind):
        nearest, least = choose(block, squared)
        if len(doubtful := (least < DOUBTFUL * lengths).nonzero()[:, 0]):
            exact = references.double() if exact is None else exact
            for part, d in distance_blocks(queries[block[doubtful]].double(), exact, kind):
                nearest[doubtful[part]] = choose(block[doubtful[part]], d.float())[0]
        yield block, nearest


def outside_groups(ours: Tensor, theirs: Tensor) -> Hide:
    """Hides from each query the references of its own group."""
    ordered, order = theirs.sort()
    first = torch.searchsorted(ordered, ours.contiguous())
    count = torch.searchsorted(ordered, ours.contiguous(), right=True) - first
    most = int(count.max()) if len(count) else 0

    def hide(block: Tensor, d: Tensor) -> None:
        if most > 1:
            d.masked_fill_(ours[block, None] == theirs, torch.inf)
        elif most == 1:  # as when each row is left out of its own search
            rows = count[block].nonzero()[:, 0]
            d[rows, order[first[block[rows]]]] = torch.inf

    return hide


def _products(
    queries: Tensor, references: Tensor, kind: str
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Blocks of queries, their d², and their own squared lengths. Each reuses the last's memory."""
    if kind == "cosine":
        queries, references = normalize(queries), normalize(references)
    # A row rather than the mean as origin: whole numbers stay exact, and so do their ties.
    origin = references[:1]
    right = _factor(references - origin, left=False)
    parts = spans(len(queries), max(1, distances.BLOCK_ELEMENTS // len(references)))
    buffer = queries.new_empty(parts[0].stop if parts else 0, len(references))
    for part in parts:
        left = _factor(queries[part] - origin, left=True)
        block = torch.arange(part.start, part.stop, device=queries.device)
        yield block, torch.mm(left, right.T, out=buffer[: len(block)]), left[:, -1]


def _factor(z: Tensor, left: bool) -> Tensor:
    """Rows [a, 1, |a|²] or [−2b, |b|², 1], so that one product gives |a − b|²."""
    norms = z.square().sum(dim=1, keepdim=True)
    ones = torch.ones_like(norms)
    return torch.cat([z, ones, norms] if left else [-2 * z, norms, ones], dim=1)
