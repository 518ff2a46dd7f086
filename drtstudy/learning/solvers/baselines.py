"""PCA, and scikit-learn's LDA and NCA, as projections."""

import warnings

import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from torch import Tensor

from drtstudy.learning.curves import Curves
from drtstudy.learning.distances import mean_distance
from drtstudy.learning.solvers.projection import Projection, span_of
from drtstudy.study.objectives import LdaSettings, NcaSettings, PcaSettings


def pca(x: Tensor, labels: Tensor, settings: PcaSettings, dim: int | None = None) -> Projection:
    span = span_of(x)
    if dim is None:
        before = (span.variance.cumsum(0) - span.variance) / span.variance.sum()
        return Projection(span.axes[:, before < settings.variance])
    return Projection(span.axes)


def lda(x: Tensor, labels: Tensor, settings: LdaSettings, dim: int | None = None) -> Projection:
    span = span_of(x)
    # Only the SVD solver copes with a singular covariance, and only the other one shrinks.
    options = {"solver": "eigen", "shrinkage": settings.shrinkage} if settings.shrinkage else {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Only one sample")
        found = LinearDiscriminantAnalysis(**options).fit(span.points.numpy(), labels.numpy())
    return Projection(span.axes @ torch.tensor(found.scalings_[:, : int(labels.max())].copy()))


def nca(x: Tensor, labels: Tensor, settings: NcaSettings, dim: int | None = None) -> Projection:
    span = span_of(x)
    start = torch.eye(span.points.shape[1], dtype=torch.float64)[:dim]
    start *= settings.init_distance / mean_distance(span.points @ start.T)
    found = NeighborhoodComponentsAnalysis(init=start.numpy(), max_iter=settings.max_iterations)
    found.fit(span.points.numpy(), labels.numpy())
    report = Curves(facts={"iterations": float(found.n_iter_)})
    return Projection(span.axes @ torch.tensor(found.components_.T.copy()), report)
