"""What a solver returns, and the coordinates that solvers work in."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from drtstudy.errors import DivergedError
from drtstudy.learning.curves import Curves
from drtstudy.learning.fit import Fit
from drtstudy.learning.kernels import KernelFeatures
from drtstudy.learning.networks import build_network

NEGLIGIBLE_VARIANCE = 1e-10  # relative to the largest; single-precision rounding stays below it


@dataclass(frozen=True)
class Projection:
    matrix: Tensor  # (features or kernel rows, components), the most important component first
    curves: Curves = field(default_factory=Curves)
    kernel: KernelFeatures | None = None

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes + (self.kernel.rows.nbytes if self.kernel else 0)

    def as_fit(self, features: int, dim: int | None) -> Fit:
        """Its first `dim` components as a network."""
        matrix = self.matrix[:, :dim]
        architecture: dict[str, Any] = {"kind": "projection"}
        state = {"multiplier": torch.ones(()), "layers.0.matrix": matrix}
        if k := self.kernel:
            details = {"kernel": k.kernel, "scale": k.scale, "degree": k.degree}
            architecture = {"kind": "kernel", "rows": len(k.rows), **details}
            state |= {"layers.0.rows": k.rows, "layers.1.matrix": state.pop("layers.0.matrix")}
        network = build_network(architecture, (features,), matrix.shape[1])
        network.load_state_dict(state)
        return Fit(network, architecture, matrix.shape[1], self.curves)


@dataclass(frozen=True)
class Span:
    """The centred training rows in their own principal axes, of which there are fewer than rows.

    No direction outside this span changes a training distance. So solving inside it loses
    nothing, and costs the same however far features outnumber rows.
    """

    points: Tensor  # (rows, axes)
    axes: Tensor  # (features, axes): maps an input to these coordinates, up to a shift

    @property
    def variance(self) -> Tensor:
        return self.points.square().mean(dim=0)


def span_of(x: Tensor) -> Span:
    x = x.double()
    left, singular, right = torch.linalg.svd(x - x.mean(dim=0), full_matrices=False)
    kept = _significant(singular.square())
    return Span(left[:, kept] * singular[kept], right[kept].T)


def kernel_span(gram: Tensor) -> Span:
    """The same for points known only by their (rows, rows) inner products."""
    centred = gram - gram.mean(dim=0) - gram.mean(dim=1, keepdim=True) + gram.mean()
    values, vectors = torch.linalg.eigh(centred)
    values = values.flip(0)
    vectors = vectors.flip(1)
    kept = _significant(values)
    vectors = vectors[:, kept] - vectors[:, kept].mean(dim=0)  # so new rows need no centring
    return Span(vectors * values[kept].sqrt(), vectors / values[kept].sqrt())


def by_importance(w: Tensor) -> Tensor:
    """The nonzero eigencomponents of A = W·Wᵀ, largest first, as a matrix with the same A."""
    vectors, singular, _ = torch.linalg.svd(w, full_matrices=False)
    kept = _significant(singular.square(), "the learned metric is zero; lower the penalty")
    return vectors[:, kept] * singular[kept]


def _significant(variances: Tensor, if_none: str = "all training rows are equal") -> Tensor:
    if not variances[0] > 0:
        raise DivergedError(if_none)
    return variances > NEGLIGIBLE_VARIANCE * variances[0]
