"""Euclidean, cosine (1 − cos) and Manhattan distances, with finite gradients at coinciding rows."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import normalize

BLOCK_ELEMENTS = 2**22


def squared_distances(z: Tensor) -> Tensor:
    """Compute the squared Euclidean distance between every two rows.

    Parameters
    ----------
    z : Tensor of shape (n, dim)
        The rows, such as the embeddings of a batch.

    Returns
    -------
    Tensor of shape (n, n)
        The squared distances, which are never negative, and exactly 0 on the diagonal.

    Examples
    --------
    >>> import torch
    >>> from drtstudy.plugins import squared_distances
    >>> squared_distances(torch.tensor([[0.0, 0.0], [3.0, 4.0]])).tolist()
    [[0.0, 25.0], [25.0, 0.0]]
    """
    # The expansion |a|² + |b|² − 2a·b cancels badly far from the origin.
    z = z - z.detach().mean(dim=0)
    return from_products(z @ z.T)


def from_products(products: Tensor) -> Tensor:
    """Squared distances from the (n, n) inner products."""
    norms = products.diagonal()
    return (norms[:, None] + norms[None, :] - 2 * products).clamp_min(0)


def root(squared: Tensor) -> Tensor:
    """The square root, with gradient 0 at 0, where duplicate rows put it."""
    # Testing for zero rather than for a positive value lets a NaN through to be noticed.
    zero = squared == 0
    return torch.where(zero, 0.0, torch.where(zero, 1.0, squared).sqrt())


def distances(z: Tensor, kind: str = "euclidean") -> Tensor:
    """Compute the distance between every two rows, with a finite gradient where rows coincide.

    Parameters
    ----------
    z : Tensor of shape (n, dim)
        The rows, such as the embeddings of a batch.
    kind : {"euclidean", "cosine", "manhattan"}, default="euclidean"
        The distance. The cosine distance is 1 minus the cosine of the angle between two rows.

    Returns
    -------
    Tensor of shape (n, n)
        The distances.

    Examples
    --------
    >>> import torch
    >>> from drtstudy.plugins import distances
    >>> z = torch.tensor([[0.0, 0.0], [3.0, 4.0]])
    >>> distances(z).tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    >>> distances(z, "manhattan").tolist()
    [[0.0, 7.0], [7.0, 0.0]]
    """
    if kind == "cosine":
        return squared_distances(normalize(z)) / 2
    return torch.cdist(z, z, p=1) if kind == "manhattan" else root(squared_distances(z))


def listed_distances(z: Tensor, first: Tensor, second: Tensor, kind: str = "euclidean") -> Tensor:
    """The distance from each row `first[p]` of `z` to row `second[p]`."""
    if kind == "cosine":
        z = normalize(z)
    size = max(1, BLOCK_ELEMENTS // z.shape[1])
    parts = []
    for i, j in zip(first.split(size), second.split(size), strict=True):
        difference = z.index_select(0, i) - z.index_select(0, j)
        parts.append(torch.linalg.vector_norm(difference, 1 if kind == "manhattan" else 2, dim=1))
    return torch.cat(parts).square() / 2 if kind == "cosine" else torch.cat(parts)


def mean_distance(z: Tensor, kind: str = "euclidean") -> float:
    """Compute the mean distance over all pairs of different rows.

    It reads a number from the device, so use it in `multiplier` or `prepare`, and not in `terms`.

    Parameters
    ----------
    z : Tensor of shape (n, dim)
        The rows, such as the embeddings of a batch.
    kind : {"euclidean", "cosine", "manhattan"}, default="euclidean"
        The distance. The cosine distance is 1 minus the cosine of the angle between two rows.

    Returns
    -------
    float
        The mean, which carries no gradient. It is 0 for a single row.

    Examples
    --------
    >>> import torch
    >>> from drtstudy.plugins import mean_distance
    >>> mean_distance(torch.tensor([[0.0], [3.0], [6.0]]))
    4.0
    """
    d = squared_distances(z.detach()).sqrt_() if kind == "euclidean" else distances(z, kind)
    return float(d.sum()) / max(len(z) * (len(z) - 1), 1)


def distance_blocks(
    queries: Tensor, references: Tensor, kind: str = "euclidean"
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields the indices of some queries and their (block, references) distances. No gradients.

    Memory stays linear in the rows.
    """
    queries = queries.detach()
    references = references.detach()
    if kind == "cosine":
        queries = normalize(queries)
        references = normalize(references)
    # A row rather than the mean as origin: whole numbers stay exact, and so do their ties.
    queries = queries - references[:1]
    references = references - references[:1]
    norms = references.square().sum(dim=1)
    rows = torch.arange(len(queries), device=queries.device)
    for block in rows.split(max(1, BLOCK_ELEMENTS // len(references))):
        points = queries[block]
        if kind == "manhattan":
            yield block, torch.cdist(points, references, p=1)
            continue
        squared = torch.addmm(norms, points, references.T, alpha=-2)
        squared.add_(points.square().sum(dim=1, keepdim=True)).clamp_min_(0)
        yield block, squared.div_(2) if kind == "cosine" else squared.sqrt_()


def smallest(d: Tensor, k: int) -> Tensor:
    """The columns of the k smallest entries of each row, in order. Of equals, the earlier first."""
    if k == 1:
        return d.argmin(dim=1, keepdim=True)
    kth = d.topk(k, largest=False, sorted=False).values.amax(dim=1, keepdim=True)
    below = d < kth
    tied = d == kth
    chosen = below | (tied & (tied.cumsum(dim=1) <= k - below.sum(dim=1, keepdim=True)))
    columns = chosen.nonzero()[:, 1].view(len(d), k)
    return columns.gather(1, d.gather(1, columns).argsort(dim=1, stable=True))


def to_mean_distance(wanted: float, z: Tensor, kind: str = "euclidean") -> float:
    """The factor that gives `z` this mean distance."""
    return wanted / mean_distance(z, kind)
