"""The DRT and MCML losses as functions, for a training loop of your own."""

from collections.abc import Callable

from torch import Tensor

from drtstudy.learning.devices import full_precision, rounds_products, widened
from drtstudy.learning.neighbourhoods import nearest_classmates
from drtstudy.learning.pairs import Weighting
from drtstudy.learning.tiled.collapse import euclidean_collapse
from drtstudy.learning.tiled.hinge import euclidean_hinge
from drtstudy.learning.tiled.isometry import euclidean_distortion
from drtstudy.learning.worst_case import excess_stretch

__all__ = ["drt_loss", "mcml_loss", "worst_case_loss"]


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
    """Compute the loss of Discriminative Robust Transformation learning (DRT) on one batch.

    The loss is ``lam * H + (1 - lam) * I``, with Euclidean distances throughout. The hinge H is a
    mean over all pairs of rows: a same-class pair costs the distance by which it exceeds `t_pos`,
    and any other pair the distance by which it falls short of `t_neg`. The isometry term I is the
    mean absolute difference between distances in `z` and in `x`, over each row's `kappa` nearest
    rows of its own class. Those are sought within the batch, so draw several rows of each class.

    Parameters
    ----------
    z : Tensor of shape (n, dim)
        The embeddings of the batch's rows.
    y : Tensor of shape (n,)
        The class of each row, as an integer.
    x : Tensor of shape (n, ...), optional
        The inputs from which `z` was computed. They are needed unless `lam` is 1.
    lam : float, default=0.75
        The weight of the hinge, from 0 to 1. At 1 the loss only separates the classes, and at 0 it
        only preserves local distances.
    kappa : int, default=7
        The number of neighbours of each row, by distance in `x`. A row with fewer others of its
        class takes them all.
    t_pos : float
        The distance in the embedding within which same-class pairs should lie.
    t_neg : float
        The distance beyond which different-class pairs should lie. It must be above `t_pos`.
    pair_weighting : {"uniform", "balanced"}, default="uniform"
        `uniform` weighs all pairs alike in H. `balanced` gives half of the weight to the same-class
        pairs, which are a tiny share of all pairs when there are many classes.

    Returns
    -------
    Tensor
        The loss, as a scalar that can be differentiated with respect to `z`.

    Raises
    ------
    ValueError
        If the shapes do not agree, a number is out of its range, or `x` is needed but missing.

    Examples
    --------
    Of the three pairs here, the first is 1 too far apart, and the second is 0.5 too close:

    >>> import torch
    >>> from drtstudy.losses import drt_loss
    >>> z, y = torch.tensor([[0.0], [2.0], [4.5]]), torch.tensor([0, 0, 1])
    >>> round(drt_loss(z, y, lam=1, t_pos=1.0, t_neg=3.0).item(), 3)
    0.5

    In a training step, pass the inputs too:

    >>> network = torch.nn.Linear(5, 2)
    >>> x, y = torch.randn(12, 5), torch.arange(12) % 3
    >>> drt_loss(network(x), y, x, lam=0.75, kappa=2, t_pos=1.0, t_neg=3.0).backward()
    >>> network.weight.grad.shape
    torch.Size([2, 5])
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
    neighbours = nearest_classmates(x.reshape(len(x), -1).to(widened(z).dtype), y, kappa)
    return lam * hinge + (1 - lam) * euclidean_distortion(z, neighbours)


def mcml_loss(z: Tensor, y: Tensor) -> Tensor:
    """Compute the loss of Maximally Collapsing Metric Learning (MCML) on one batch.

    Each row picks another row with a probability proportional to exp(−d²), where d is their
    Euclidean distance. Ideally it would pick uniformly among the other rows of its class. The loss
    is the mean Kullback-Leibler divergence KL(ideal ‖ actual), over the rows that have such a
    classmate. It nears 0 as each class collapses to a point far from the others.

    Parameters
    ----------
    z : Tensor of shape (n, dim)
        The embeddings of the batch's rows.
    y : Tensor of shape (n,)
        The class of each row, as an integer.

    Returns
    -------
    Tensor
        The loss, as a scalar that can be differentiated with respect to `z`.

    Raises
    ------
    ValueError
        If the shapes do not agree.

    Examples
    --------
    Where all four rows coincide, each picks its one classmate a third of the time, at a loss of
    log 3:

    >>> import torch
    >>> from drtstudy.losses import mcml_loss
    >>> round(mcml_loss(torch.zeros(4, 2), torch.tensor([0, 0, 1, 1])).item(), 3)
    1.099
    """
    _check_batch(z, y)
    return euclidean_collapse(z, y)


def worst_case_loss(
    network: Callable[[Tensor], Tensor], x: Tensor, *, length: float, z: Tensor | None = None
) -> Tensor:
    """Compute robust DRT's worst-case term W on one batch, to add to `drt_loss` with a weight.

    W is the mean over rows of ``max(0, ‖f(x + η) − f(x)‖ − ‖η‖)``, where η points in the direction
    in which the network f stretches most. One gradient step from a random direction finds η, so
    the network is called two or three times. It needs no labels. Switch any dropout off for it.

    Parameters
    ----------
    network : callable
        Maps a batch of inputs to their embeddings, of shape (n, dim).
    x : Tensor of shape (n, ...)
        The inputs.
    length : float
        The Euclidean length of η, in the units of `x`. About 0.4 times the usual distance from a
        row to its nearest neighbour works well, with a weight of about 0.2.
    z : Tensor of shape (n, dim), optional
        ``network(x)``, if you have it already.

    Returns
    -------
    Tensor
        The term, as a scalar that can be differentiated with respect to the network's weights.

    Raises
    ------
    ValueError
        If `length` is not above 0.

    Examples
    --------
    A map that triples every step makes one of length 0.5 longer by 1:

    >>> import torch
    >>> from drtstudy.losses import worst_case_loss
    >>> round(worst_case_loss(lambda x: 3 * x, torch.randn(4, 5), length=0.5).item(), 3)
    1.0
    """
    if not length > 0:
        raise ValueError(f"length is {length}; it must be above 0")
    if rounds_products(x.device):  # which would round a small change away, as it has rounded `z`
        x, z = widened(x), None
    with full_precision(x.device):
        return excess_stretch(lambda x: widened(network(x)), x, length, z)


def _check_batch(z: Tensor, y: Tensor) -> None:
    if z.ndim != 2 or y.shape != z.shape[:1]:
        raise ValueError(
            f"z has shape {tuple(z.shape)} and y {tuple(y.shape)}; they must be (n, dim) and (n,)"
        )
