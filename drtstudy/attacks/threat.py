"""The threat model: the classifier under attack, and the changes that an attacker may make."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from drtstudy.learning.distances import BLOCK_ELEMENTS
from drtstudy.learning.knn import Points
from drtstudy.models.gallery import as_examples
from drtstudy.models.heads.base import Head
from drtstudy.models.heads.linear import TopScore
from drtstudy.models.heads.neighbours import NearestExamples
from drtstudy.models.stages.chain import Chain
from drtstudy.models.stages.prototypes import PrototypeScores

BLOCK_ROWS = 256
PROJECTION_STEPS = 2


@dataclass(frozen=True)
class Targets:
    """Rows under attack. A change η, between `low` and `high`, gives the input x + scale·η."""

    x: Tensor  # (rows, features) in float64, before preprocessing
    labels: Tensor
    groups: Tensor
    low: Tensor  # like x, in float32 and never above 0
    high: Tensor

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Tensor) -> "Targets":
        return Targets(*(part[rows] for part in vars(self).values()))


@dataclass(frozen=True)
class Ball:
    norm: float  # 2 or infinity
    radius: float

    def length(self, eta: Tensor) -> Tensor:
        return torch.linalg.vector_norm(eta, self.norm, dim=1)

    def steepest(self, gradient: Tensor) -> Tensor:
        """The step of length 1 that gains most along `gradient`."""
        return normalize(gradient, eps=1e-30) if self.norm == 2 else gradient.sign()

    def project(self, eta: Tensor, rows: Targets) -> Tensor:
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

    def random(self, rows: Targets, generator: torch.Generator) -> Tensor:
        """Halfway to the surface. It is drawn on the CPU, so that every device gets the same."""
        noise = torch.randn(rows.x.shape, generator=generator).to(rows.x.device)
        return self.project(self.radius / 2 * self.steepest(noise), rows)


@dataclass(frozen=True)
class Victim:
    """A model as an attacker sees it: a map, and then a vote of the nearest points."""

    embed: Callable[[Tensor], Tensor]  # of float64 inputs
    vote: NearestExamples
    examples: Points  # the model's own, which for a linear head are not those that vote
    example_x: Tensor  # their inputs, in any number type
    scale: Tensor  # (features,): what an η of 1 is in the inputs' numbers; 0 for one that is fixed
    differentiable: bool = True
    linear: bool = False  # then `embed` must compute in float64
    lipschitz: float | None = None  # proven: no η moves the embedding by more than this × ‖η‖₂
    partial_gradient: bool = False  # it leaves out a part of the model, such as a forest

    @classmethod
    def of(
        cls, stages: Chain, head: Head, examples: Points, example_x: Tensor, scale: Tensor
    ) -> "Victim":
        prototypes = stages.find(PrototypeScores)
        if prototypes:  # whose top score is the vote of the nearest, which has an exact attack
            device = examples.z.device
            voters = as_examples(prototypes.points, head.classes[prototypes.labels.numpy()])
            vote = NearestExamples(voters.moved_to(voters.z.to(device)))
            return replace(
                cls.of(stages.features, vote, vote.examples, example_x, scale), examples=examples
            )
        differentiable = all(
            stage.differentiable or stage.partly_differentiable for stage in stages
        )
        partial = not all(stage.differentiable for stage in stages)
        linear = all(stage.linear for stage in stages)
        lipschitz = stages.lipschitz(scale.cpu().numpy())
        embed: Callable[[Tensor], Tensor]
        if differentiable:
            embed = stages.module().double() if linear else stages.module()
        else:

            def embed(x: Tensor) -> Tensor:
                return stages.transform(x.cpu()).to(x.device)

        if isinstance(head, NearestExamples):
            vote = replace(head, examples=examples)
            abilities = differentiable, linear, lipschitz, partial
            return cls(embed, vote, examples, example_x, scale, *abilities)
        assert isinstance(head, TopScore)
        return cls(
            lambda x: head.scores(embed(x)),
            head.corners(examples),
            examples,
            example_x,
            scale,
            differentiable,
            linear and not head.unit,
            lipschitz * head.stretch if lipschitz and not head.unit else None,
            partial,
        )

    @property
    def provable(self) -> bool:
        by_nearest = self.vote.k == 1 and self.vote.distance == "euclidean"
        return by_nearest and bool(self.linear or self.lipschitz)

    @property
    def block_rows(self) -> int:
        """Rows to attack at once, so that memory does not grow with rows × references."""
        widest = max(len(self.vote.examples), len(self.scale))
        return max(1, min(BLOCK_ROWS, BLOCK_ELEMENTS // widest))

    def moved(self, rows: Targets, eta: Tensor) -> Tensor:
        """The embeddings of the changed rows."""
        return self.placed(self.embed(torch.addcmul(rows.x, eta.double(), self.scale)))

    def placed(self, z: Tensor) -> Tensor:
        """Cosine distances rank as the Euclidean ones of unit vectors do."""
        z = normalize(z) if self.vote.distance == "cosine" else z
        return z.double() - self._centre

    @cached_property
    def _centre(self) -> Tensor:
        z = self.vote.examples.z
        return (normalize(z) if self.vote.distance == "cosine" else z).double().mean(dim=0)

    @cached_property
    def gallery(self) -> Tensor:
        return self.placed(self.vote.examples.z)

    @property
    def power(self) -> int:
        return 1 if self.vote.distance == "manhattan" else 2

    @torch.no_grad()
    def distances(self, z: Tensor, rows: Targets) -> Tensor:
        """(rows, references), from what `moved` gives. A reference that cannot vote is at ∞."""
        d = torch.cdist(z, self.gallery, self.power)
        return d.masked_fill_(rows.groups[:, None] == self.vote.examples.groups, torch.inf)

    def errs(self, d: Tensor, rows: Targets) -> Tensor:
        return self.vote.choose(d) != rows.labels

    @torch.no_grad()
    def fooled_by(self, rows: Targets, eta: Tensor) -> Tensor:
        return self.errs(self.distances(self.moved(rows, eta), rows), rows)
