"""From a head's distances or scores to probabilities, by three weights fitted on held-out rows.

Each class has three cues, of which none has a unit. Their weighted sum is its logit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

FLOOR = 0.01  # under a logarithm, so that a copy of a training row is not infinitely certain
FARTHEST = 1e3  # in place of the distance to a class that has no reference left
FITTED_ROWS = 10_000
RIDGE = 1e-6
DECIMALS = 6  # of a weight, whose last bits would differ between nodes with different CPUs
LEAST_LEAD = 1e-3  # the last weight, by which the decided class always comes first


@dataclass(frozen=True)
class Confidence:
    weights: np.ndarray  # of the three cues
    size: float  # the unit of the distances or scores


@dataclass(frozen=True)
class Evidence:
    classes: Tensor  # (rows, candidates)
    cues: Tensor  # (rows, candidates, 3), in double precision

    def take(self, rows: Tensor) -> "Evidence":
        return Evidence(self.classes[rows], self.cues[rows])

    def probabilities(self, weights: np.ndarray) -> Tensor:
        return (self.cues @ torch.tensor(weights)).softmax(dim=1)

    def ranked(self) -> "Evidence":
        """The decided class first, and then the likeliest."""
        merit = self.cues[:, :, 0] + self.cues[:, :, 2]
        order = merit.argsort(dim=1, descending=True, stable=True)
        return Evidence(
            self.classes.gather(1, order), self.cues.take_along_dim(order[..., None], 1)
        )

    def by_class(self, weights: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The probabilities, with a column for each of these."""
        table = torch.zeros(len(self.classes), classes.max() + 1, dtype=torch.float64)
        return table.scatter(1, self.classes, self.probabilities(weights)).numpy()[:, classes]


def distance_cues(d: Tensor, decided: Tensor) -> Tensor:
    """The logarithm sees only ratios, so a row that is far from every class gets no confidence."""
    d = d.clamp_max(FARTHEST)
    d = torch.where(decided, d.amin(dim=1, keepdim=True), d)
    return torch.stack([-d, -(d + FLOOR).log(), decided.to(d.dtype)], dim=2)


def score_cues(scores: Tensor, decided: Tensor) -> Tensor:
    """The second suits scores that are shares, as a forest's are."""
    lowest = scores.amin(dim=1, keepdim=True)
    top = scores.amax(dim=1, keepdim=True)
    scores = torch.where(decided, top, scores)
    shares = (scores - lowest) / (top - lowest + FLOOR)
    return torch.stack([scores - top, (shares + FLOOR).log(), decided.to(scores.dtype)], dim=2)


def fit_weights(parts: Sequence[tuple[Evidence, Tensor]]) -> np.ndarray:
    """The most likely weights above 0, for held-out rows with their true classes.

    As in Platt's scaling, each row counts a little as an error, so that no answer becomes certain.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    rows = sum(len(labels) for _, labels in parts)
    step = max(1, rows // FITTED_ROWS)
    # As (cues, classes, rows), where sums over so few classes take a fraction of the time.
    cues = [evidence.cues[::step].numpy().T.copy() for evidence, _ in parts]
    targets = [_targets(*part, rows)[::step].numpy().T.copy() for part in parts]

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss = RIDGE * (weights @ weights) / 2
        gradient = RIDGE * weights
        for own, wanted in zip(cues, targets, strict=True):
            logs = log_softmax(np.tensordot(weights, own, 1), axis=0)
            loss -= step / rows * (wanted * logs).sum()
            gradient += step / rows * np.tensordot(own, np.exp(logs) - wanted, 2)
        return loss, gradient

    found = minimize(loss_and_gradient, np.zeros(3), jac=True, bounds=[(0, None)] * 3, tol=1e-10)
    weights = found.x.round(DECIMALS)
    return weights.clip([0, 0, LEAST_LEAD])


def _targets(evidence: Evidence, labels: Tensor, rows: int) -> Tensor:
    """A true class that is no candidate counts as the last of them."""
    right = (evidence.classes == labels[:, None]).double()
    right[:, -1] += 1 - right.sum(dim=1)
    rival = evidence.cues[:, :, 0].where(right == 0, -torch.inf).argmax(dim=1, keepdim=True)
    doubt = torch.full_like(rival, 1 / (rows + 2), dtype=torch.float64)
    return (right * (1 - doubt)).scatter_add(1, rival, doubt)
