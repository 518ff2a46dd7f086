"""From a model's distances or scores to probabilities, by three weights fitted on held-out rows.

Each class has three cues, of which none has a unit. Their weighted sum is its logit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from drtstudy.learning.distances import distance_blocks
from drtstudy.learning.knn import Points
from drtstudy.learning.nearest_classes import MOST_CLASSES, ClassDistances
from drtstudy.learning.rules import LinearRule

FLOOR = 0.01  # under a logarithm, so that a copy of a training row is not infinitely certain
FARTHEST = 1e3  # in place of the distance to a class that has no reference left
SIZE_ROWS = 1000
FITTED_ROWS = 10_000
RIDGE = 1e-6
LEAST_LEAD = 1e-3  # the last weight, by which the decided class always comes first


@dataclass(frozen=True)
class Evidence:
    classes: Tensor  # (rows, candidates)
    cues: Tensor  # (rows, candidates, 3), in double precision

    def take(self, rows: Tensor) -> "Evidence":
        return Evidence(self.classes[rows], self.cues[rows])

    def probabilities(self, weights: Tensor) -> Tensor:
        return (self.cues @ weights).softmax(dim=1)


def usual_size(train: Points, distance: str, rule: LinearRule | None) -> float:
    """The unit of the distances or scores, from the training sample alone."""
    z = train.z[:: max(1, len(train) // SIZE_ROWS)]
    if not rule:
        total = sum(float(d.sum()) for _, d in distance_blocks(z.double(), z.double(), distance))
        return total / max(1, len(z) * (len(z) - 1)) or 1.0
    scores = rule.scores(z)
    return float((scores - scores.mean(dim=1, keepdim=True)).square().mean().sqrt()) or 1.0


def of_distances(near: ClassDistances, decided: Tensor, size: float) -> Evidence:
    classes, d = near.classes.cpu(), near.distances.cpu().double()
    absent = (classes != decided[:, None]).all(dim=1)  # many voters can outweigh many classes
    classes = torch.cat([classes[:, :-1], decided.where(absent, classes[:, -1])[:, None]], dim=1)
    return Evidence(classes, distance_cues(d / size, classes == decided[:, None]))


def distance_cues(d: Tensor, decided: Tensor) -> Tensor:
    """The logarithm sees only ratios, so a row that is far from every class gets no confidence."""
    d = d.clamp_max(FARTHEST)
    d = torch.where(decided, d.amin(dim=1, keepdim=True), d)
    return torch.stack([-d, -(d + FLOOR).log(), decided.to(d.dtype)], dim=2)


def of_scores(z: Tensor, rule: LinearRule, decided: Tensor, size: float) -> Evidence:
    labels = torch.tensor(rule.labels).long()
    parts = []
    done = 0
    for scores in rule.score_blocks(z.cpu()):
        chosen = labels == decided[done : done + len(scores), None]
        done += len(scores)
        order = scores.masked_fill(chosen, torch.inf).argsort(dim=1, descending=True, stable=True)
        best = order[:, :MOST_CLASSES]
        cues = score_cues(scores.gather(1, best) / size, chosen.gather(1, best))
        parts.append((labels[best], cues))
    return Evidence(*map(torch.cat, zip(*parts, strict=True)))


def score_cues(scores: Tensor, decided: Tensor) -> Tensor:
    """The second suits scores that are shares, as a forest's are."""
    lowest, top = scores.amin(dim=1, keepdim=True), scores.amax(dim=1, keepdim=True)
    scores = torch.where(decided, top, scores)
    shares = (scores - lowest) / (top - lowest + FLOOR)
    return torch.stack([scores - top, (shares + FLOOR).log(), decided.to(scores.dtype)], dim=2)


def fit_weights(parts: Sequence[tuple[Evidence, Tensor]]) -> Tensor:
    """The most likely weights above 0, for held-out rows with their true classes.

    As in Platt's scaling, each row counts a little as an error, so that no answer becomes certain.
    """
    rows = sum(len(labels) for _, labels in parts)
    step = max(1, rows // FITTED_ROWS)
    # As (cues, classes, rows) in numpy, where sums over so few classes take a fraction of the time.
    problems = [
        [part[::step].double().numpy().T.copy() for part in (e.cues, _targets(e, labels, rows))]
        for e, labels in parts
    ]
    share = step / rows

    def loss(w: np.ndarray) -> float:
        total = sum(-(targets * _log_shares(cues, w)).sum() for cues, targets in problems)
        return float(share * total + RIDGE * (w @ w) / 2)

    w = np.zeros(3)
    value = loss(w)
    for _ in range(50):  # Newton's method, on the weights that are not held at 0
        gradient, hessian = RIDGE * w, RIDGE * np.eye(3)
        for cues, targets in problems:
            p = np.exp(_log_shares(cues, w))
            apart = cues - (p * cues).sum(axis=1, keepdims=True)
            gradient = gradient - share * np.einsum("kcr,cr->k", apart, targets)
            hessian = hessian + share * np.einsum("kcr,lcr->kl", apart * p, apart)
        direction, before = _descent(w, gradient, hessian), value
        tried = (np.maximum(w + direction / 2**halved, 0) for halved in range(30))
        w, value = next(((new, now) for new in tried if (now := loss(new)) < before), (w, before))
        if before - value < 1e-7:
            break
    return torch.tensor([*w[:2], max(w[2], LEAST_LEAD)], dtype=torch.float64)


def _log_shares(cues: np.ndarray, w: np.ndarray) -> np.ndarray:
    logits = np.einsum("k,kcr->cr", w, cues)
    logits -= logits.max(axis=0)
    return logits - np.log(np.exp(logits).sum(axis=0))


def _descent(w: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    free, direction = (w > 0) | (gradient < 0), np.zeros_like(w)
    while free.any():
        direction[free] = -np.linalg.solve(hessian[free][:, free], gradient[free])
        if not (blocked := free & (w == 0) & (direction < 0)).any():
            break
        free, direction = free & ~blocked, np.zeros_like(w)
    return direction


def _targets(evidence: Evidence, labels: Tensor, rows: int) -> Tensor:
    """A true class that is no candidate counts as the last of them."""
    right = (evidence.classes == labels[:, None]).double()
    right[:, -1] += 1 - right.sum(dim=1)
    rival = evidence.cues[:, :, 0].where(right == 0, -torch.inf).argmax(dim=1, keepdim=True)
    doubt = torch.full_like(rival, 1 / (rows + 2), dtype=torch.float64)
    return (right * (1 - doubt)).scatter_add(1, rival, doubt)
