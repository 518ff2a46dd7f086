"""The DRT and MCML losses as functions, for a training loop of your own."""

from torch import Tensor

from drtstudy.learning.neighbourhoods import nearest_classmates
from drtstudy.learning.pairs import Weighting
from drtstudy.learning.tiled.collapse import euclidean_collapse
from drtstudy.learning.tiled.hinge import euclidean_hinge
from drtstudy.learning.tiled.isometry import euclidean_distortion

__all__ = ["drt_loss", "mcml_loss"]


def drt_loss(
    z: Tensor,
    y: Tensor,
    x: Tensor | None = None,
    *,
    lam: float = 0.75,
    kappa: int = 7,
    t_pos: float,
    t_neg: float,
    pair_weighting: Weighting = "uniform",
) -> Tensor:
    """λ·H + (1 − λ)·I for embeddings `z` (n, dim) of inputs `x` (n, ...) with labels `y` (n,).

    Neighbours are sought among these n rows. With `lam=1` none are, and `x` may be left out.
    """
    _check_batch(z, y)
    if not 0 <= lam <= 1:
        raise ValueError(f"lam is {lam}; it must be from 0 to 1")
    if not t_pos < t_neg:
        raise ValueError(f"t_pos ({t_pos}) must be below t_neg ({t_neg})")
    hinge = euclidean_hinge(z, y, t_pos, t_neg, pair_weighting)
    if lam == 1:
        return hinge
    if x is None or len(x) != len(z):
        raise ValueError(f"lam is below 1, so x must hold the input of all {len(z)} rows of z")
    if kappa < 1:
        raise ValueError(f"kappa is {kappa}; it must be at least 1")
    neighbours = nearest_classmates(x.reshape(len(x), -1).to(z.dtype), y, kappa)
    return lam * hinge + (1 - lam) * euclidean_distortion(z, neighbours)


def mcml_loss(z: Tensor, y: Tensor) -> Tensor:
    """MCML's mean KL divergence for embeddings `z` (n, dim) with labels `y` (n,)."""
    _check_batch(z, y)
    return euclidean_collapse(z, y)


def _check_batch(z: Tensor, y: Tensor) -> None:
    if z.ndim != 2 or y.shape != z.shape[:1]:
        raise ValueError(
            f"z has shape {tuple(z.shape)} and y {tuple(y.shape)}; they must be (n, dim) and (n,)"
        )
