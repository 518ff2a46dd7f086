"""The threat model: the classifier under attack, and the changes that an attacker may make."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from drtstudy.learning import ties
from drtstudy.learning.distances import BLOCK_ELEMENTS
from drtstudy.learning.knn import Points
from drtstudy.learning.rules import LinearRule

BLOCK_ROWS = 256
PROJECTION_STEPS = 2
FAR_CORNERS = 100  # times the largest score, so that distances to them differ as the scores do


@dataclass(frozen=True)
class Rows:
    """Rows under attack. A change η, between `low` and `high`, gives the input x + scale·η."""

    x: Tensor  # (rows, features) in float64, before preprocessing
    labels: Tensor
    groups: Tensor
    low: Tensor  # like x, in float32 and never above 0
    high: Tensor

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Tensor) -> "Rows":
        return Rows(*(part[rows] for part in vars(self).values()))


@dataclass(frozen=True)
class Ball:
    norm: float  # 2 or infinity
    radius: float

    def length(self, eta: Tensor) -> Tensor:
        return torch.linalg.vector_norm(eta, self.norm, dim=1)

    def steepest(self, gradient: Tensor) -> Tensor:
        """The step of length 1 that gains most along `gradient`."""
        return normalize(gradient, eps=1e-30) if self.norm == 2 else gradient.sign()

    def project(self, eta: Tensor, rows: Rows) -> Tensor:
        """Onto the ball and the bounds together: that is the bounded t·η for the largest t ≤ 1."""
        if self.norm != 2:
            return eta.clamp(rows.low, rows.high).clamp_(-self.radius, self.radius)
        t = (self.radius / self.length(eta)).clamp_max_(1)[:, None]
        for _ in range(PROJECTION_STEPS):  # each gives the free parts what the bounded ones leave
            found = (scaled := t * eta).clamp(rows.low, rows.high)
            spare = self.radius**2 - found.square().sum(dim=1, keepdim=True)
            free = found.square_().mul_(scaled == scaled.clamp(rows.low, rows.high))
            growth = spare.clamp_min_(0) / free.sum(dim=1, keepdim=True).clamp_min_(1e-30)
            t = (t * (1 + growth).sqrt_()).clamp_max_(1)
        return (t * eta).clamp_(rows.low, rows.high)

    def random(self, rows: Rows, generator: torch.Generator) -> Tensor:
        """Halfway to the surface. It is drawn on the CPU, so that every device gets the same."""
        noise = torch.randn(rows.x.shape, generator=generator).to(rows.x.device)
        return self.project(self.radius / 2 * self.steepest(noise), rows)


@dataclass(frozen=True)
class Classifier:
    """A vote of the k nearest references, outside the row's own group."""

    embed: Callable[[Tensor], Tensor]  # of float64 inputs
    references: Points  # embedded
    reference_x: Tensor  # their inputs, in any number type
    scale: Tensor  # (features,): what an η of 1 is in the inputs' numbers; 0 for one that is fixed
    k: int = 1
    distance: str = "euclidean"
    differentiable: bool = True
    linear: bool = False  # then `embed` must compute in float64
    lipschitz: float | None = None  # proven: no η moves the embedding by more than this × ‖η‖₂
    examples: Points | None = None  # whose inputs `reference_x` holds, if not the references'
    score_tolerance: float | None = None  # of the rule that the references stand for

    def deciding_by(self, rule: LinearRule) -> "Classifier":
        """The top score is that of the nearest corner, where each class has one on its own axis."""
        scores, unit = rule.scores(self.references.z), bool(rule.unit.any())
        labels = torch.tensor(rule.labels, device=scores.device).long()
        corners = FAR_CORNERS * (scores.abs().max() + 1) * torch.eye(len(labels)).to(scores)
        order = rule.first_examples(self.references).argsort()
        return replace(
            self,
            embed=lambda x: rule.scores(self.embed(x)),
            references=Points(corners[order], labels[order], torch.full_like(labels, -1)),
            k=1,
            distance="euclidean",
            linear=self.linear and not unit,
            lipschitz=self.lipschitz * rule.stretch if self.lipschitz and not unit else None,
            examples=self.references,
            score_tolerance=rule.tolerance(self.references),
        )

    @cached_property
    def tolerance(self) -> float:
        """Distances that differ by no more are tied."""
        if self.score_tolerance is not None:
            return self.score_tolerance
        return ties.tolerance(self.references.z, self.distance)

    @property
    def provable(self) -> bool:
        return self.k == 1 and self.distance == "euclidean" and bool(self.linear or self.lipschitz)

    @property
    def block_rows(self) -> int:
        """Rows to attack at once, so that memory does not grow with rows × references."""
        widest = max(len(self.references), len(self.scale))
        return max(1, min(BLOCK_ROWS, BLOCK_ELEMENTS // widest))

    def moved(self, rows: Rows, eta: Tensor) -> Tensor:
        """The embeddings of the changed rows."""
        return self.placed(self.embed(torch.addcmul(rows.x, eta.double(), self.scale)))

    def placed(self, z: Tensor) -> Tensor:
        """Cosine distances rank as the Euclidean ones of unit vectors do."""
        z = normalize(z) if self.distance == "cosine" else z
        return z.double() - self._centre

    @cached_property
    def _centre(self) -> Tensor:
        z = self.references.z
        return (normalize(z) if self.distance == "cosine" else z).double().mean(dim=0)

    @cached_property
    def gallery(self) -> Tensor:
        return self.placed(self.references.z)

    @property
    def power(self) -> int:
        return 1 if self.distance == "manhattan" else 2

    @torch.no_grad()
    def distances(self, z: Tensor, rows: Rows) -> Tensor:
        """(rows, references), from what `moved` gives. A reference that cannot vote is at ∞."""
        d = torch.cdist(z, self.gallery, self.power)
        return d.masked_fill_(rows.groups[:, None] == self.references.groups, torch.inf)

    def errs(self, d: Tensor, rows: Rows) -> Tensor:
        labels = self.references.labels
        places = torch.arange(len(labels), device=d.device)
        classes = int(labels.max()) + 1
        k = min(self.k, len(labels))
        voter = ties.deciding_voter(d, places, labels, classes, k, self.tolerance)
        return labels[voter] != rows.labels

    @torch.no_grad()
    def fooled_by(self, rows: Rows, eta: Tensor) -> Tensor:
        return self.errs(self.distances(self.moved(rows, eta), rows), rows)
