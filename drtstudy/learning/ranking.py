"""Each query's nearest references, in order, a block of queries at a time."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from drtstudy.learning import distances
from drtstudy.learning.tiled.layout import spans

NONE = -1  # in place of a reference, where too few are left
# Of a query's squared length. A smaller d² keeps under four digits in a single-precision product.
DOUBTFUL = 2**-10
PROBE_ROWS = 16
GOLDEN = (5**0.5 - 1) / 2
CLUSTER_WIDTH = 2**-6  # of the usual squared length
CLUSTER_ROWS = 64  # fewer queries do not repay moving the references to an origin of their own
CLUSTER_MISSES = 3
CACHED_KEYS = 2**16

Hide = Callable[[Tensor, Tensor], None]
"""Given some queries' indices and their distances, makes those that do not count infinite."""


def ranked(
    queries: Tensor, references: Tensor, depth: int, kind: str, hide: Hide
) -> Iterator[tuple[Tensor, Tensor]]:
    """The indices of some queries, and (block, depth) of references. Of equals, the earlier."""
    queries = queries.detach()
    references = references.detach()
    depth = min(depth, len(references))
    if kind == "manhattan" or queries.dtype != torch.float32:
        for block, d in distances.distance_blocks(queries, references, kind):
            hide(block, d)
            yield block, _found(d, distances.smallest(d, depth))[0]
        return
    ranker = _Ranker(queries, references, depth, kind, hide)
    rows = torch.arange(len(queries), device=queries.device)
    size = _block_rows(references)
    # Evenly spread, but in no step that could match the order of the classes.
    probe = rows[(rows[: min(PROBE_ROWS, size)].double() * GOLDEN % 1 * len(rows)).long()]
    # As in few dimensions, or where classes have collapsed. A first pass would then be wasted.
    if 3 * int(ranker.rank(probe, ranker.single)[1].sum()) <= len(probe):
        for part in spans(len(rows), size):
            yield rows[part], ranker.checked(rows[part], ranker.single)
        return
    for part in spans(len(rows), 4 * distances.BLOCK_ELEMENTS // depth + 1):
        some = rows[part]
        yield from zip(some.split(size), ranker.by_cluster(some).split(size), strict=True)


class _Ranker:
    def __init__(
        self, queries: Tensor, references: Tensor, depth: int, kind: str, hide: Hide
    ) -> None:
        self.queries = queries
        self.references = references
        self.depth = depth
        self.kind = kind
        self.hide = hide
        self.single = SquaredDistances(references, kind, torch.float32)

    @cached_property
    def double(self) -> "SquaredDistances":
        return SquaredDistances(self.references, self.kind, torch.float64)

    def rank(self, block: Tensor, products: "SquaredDistances") -> tuple[Tensor, Tensor]:
        """The nearest, and for which queries single precision is not enough."""
        squared, lengths = products.of(self.queries[block])
        self.hide(block, squared)
        nearest, least = _found(squared, nearest_first(squared, self.depth))
        return nearest, least < DOUBTFUL * lengths

    def checked(self, block: Tensor, products: "SquaredDistances") -> Tensor:
        nearest, doubtful = self.rank(block, products)
        if products.dtype == torch.float32 and doubtful.any():
            nearest[doubtful] = self.rank(block[doubtful], self.double)[0]
        return nearest

    def by_cluster(self, rows: Tensor) -> Tensor:
        """Seen from an origin within a tight cluster, single precision tells its rows apart."""
        nearest = rows.new_empty(len(rows), self.depth)
        size = _block_rows(self.references)
        width = CLUSTER_WIDTH * self.single.right[:, -2].mean()
        left = torch.arange(len(rows), device=rows.device)
        misses = 0

        def fill(places: Tensor, products: SquaredDistances) -> None:
            for part in spans(len(places), size):
                nearest[places[part]] = self.checked(rows[places[part]], products)

        while self.kind == "euclidean" and len(left) >= CLUSTER_ROWS and misses < CLUSTER_MISSES:
            points = self.queries[rows[left]]
            origin = points[misses][None].clone()
            near = points.sub_(origin).square_().sum(dim=1) <= width
            if int(near.sum()) < CLUSTER_ROWS:
                misses += 1
                continue
            products = SquaredDistances(self.references, self.kind, torch.float32, origin)
            products.memory = self.single.memory
            fill(left[near], products)
            left = left[~near]
            self.single.memory = products.memory
        if len(left):
            fill(left, self.double)
        return nearest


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


def nearest_first(squared: Tensor, k: int) -> Tensor:
    """`distances.smallest` by numpy's vectorised routines, to single precision.

    Entries that rounding took below 0 come first, in any order.
    """
    if not squared.is_cpu:
        return distances.smallest(squared, k)
    d = squared.numpy()
    if k == 1:
        return torch.from_numpy(d.argmin(axis=1))[:, None]
    columns = np.arange(d.shape[1])
    found = np.empty((len(d), k), dtype=np.int64)
    size = max(1, CACHED_KEYS // d.shape[1])
    for start in range(0, len(d), size):
        # Floats from 0 up are in the order of their bits, so an entry and its column make one key.
        bits = d[start : start + size].astype(np.float32, copy=False).view(np.int32)
        keys = np.left_shift(bits, 32, dtype=np.int64)
        keys |= columns
        keys.partition(k - 1, axis=1)
        found[start : start + size] = keys[:, :k]
    found.sort(axis=1)
    return torch.from_numpy(np.bitwise_and(found, 2**32 - 1, out=found))


def _found(d: Tensor, nearest: Tensor) -> tuple[Tensor, Tensor]:
    """`nearest` without the hidden references, and the distance to the first."""
    lengths = d.gather(1, nearest)
    return nearest.masked_fill_(~lengths.isfinite(), NONE), lengths[:, 0]


def _block_rows(references: Tensor) -> int:
    return max(1, distances.BLOCK_ELEMENTS // len(references))


class SquaredDistances:
    """|a − b|² as the one product [a, 1, |a|²]·[−2b, |b|², 1]."""

    def __init__(
        self, references: Tensor, kind: str, dtype: torch.dtype, origin: Tensor | None = None
    ) -> None:
        self.kind = kind
        self.dtype = dtype
        # A row rather than the mean as origin: whole numbers stay exact, and so do their ties.
        self.origin = self._placed(references[:1] if origin is None else origin)
        b, norms, ones = self._columns(references)
        self.right = torch.cat([b.mul_(-2), norms, ones], dim=1)
        self.memory = self.right.new_empty(0, len(references))

    def of(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Their d² to every reference, which the next call overwrites, and their own |a|²."""
        a, norms, ones = self._columns(queries)
        if len(a) > len(self.memory):
            self.memory = a.new_empty(len(a), len(self.right))
        left = torch.cat([a, ones, norms], dim=1)
        return torch.mm(left, self.right.T, out=self.memory[: len(a)]), norms[:, 0]

    def _placed(self, z: Tensor) -> Tensor:
        return normalize(z.to(self.dtype)) if self.kind == "cosine" else z.to(self.dtype)

    def _columns(self, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        z = self._placed(z) - self.origin
        norms = z.square().sum(dim=1, keepdim=True)
        return z, norms, torch.ones_like(norms)
