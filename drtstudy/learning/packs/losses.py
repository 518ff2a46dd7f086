"""The built-in objectives for a pack. Each member brings its own numbers.

A row that only fills up a batch has the label −1, and every pair with it has the weight 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional

from drtstudy.learning.packs.batches import Links
from drtstudy.learning.packs.buffers import Buffers
from drtstudy.learning.packs.networks import StackedLayer, where_positive
from drtstudy.learning.pairs import Weighting, pair_weights
from drtstudy.learning.tiled.collapse import FAINTEST

Terms = dict[str, Tensor]
"""The loss terms, each with one number for each member."""


@dataclass(frozen=True)
class PackedForm:
    """How a prepared objective joins a pack."""

    loss: type["PackedLoss"]
    numbers: dict[str, float] = field(default_factory=dict)
    weighting: Weighting = "uniform"
    head: nn.Linear | None = None


class PackedLoss(ABC):
    def __init__(
        self, forms: Sequence[PackedForm], head: StackedLayer | None, buffers: Buffers
    ) -> None:
        self.head = head
        self.buffers = buffers
        self.numbers = {n: buffers.column([f.numbers[n] for f in forms]) for n in forms[0].numbers}
        self.balanced = buffers.column([form.weighting == "balanced" for form in forms]) > 0

    @abstractmethod
    def load(self, labels: Tensor, links: Links | None) -> None:
        """Prepare for a batch, in tensors that keep their place. `labels` is (members, rows)."""

    @abstractmethod
    def gradient(self, z: Tensor, terms: Terms | None) -> Tensor:
        """That of the loss in `z`. The loss itself goes into `terms`, if they are wanted."""

    def kept(self, name: str, values: Tensor) -> Tensor:
        return self.buffers(name, *values.shape[1:]).copy_(values)


class _OnPairs(PackedLoss):
    def masks(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        """`pair_masks`, as numbers."""
        real = (labels >= 0).to(self.buffers.like.dtype)
        both = real[:, :, None] * real[:, None]
        same = both * (labels[:, :, None] == labels[:, None])
        different = both - same
        same.diagonal(dim1=1, dim2=2).zero_()
        return same, different

    def signed_weights(self, same: Tensor, different: Tensor) -> Tensor:
        """ℓ times each pair's weight in the mean."""
        pairs, others = (mask.sum(dim=(1, 2), keepdim=True) for mask in (same, different))
        uniform, balanced = (pair_weights(pairs, others, w) for w in ("uniform", "balanced"))
        w_same, w_other = (
            torch.where(self.balanced, b, u) for b, u in zip(balanced, uniform, strict=True)
        )
        return same * w_same - different * w_other

    def squared_distances(self, z: Tensor) -> Tensor:
        rows = z.shape[1]
        self.centred = self.buffers("centred", *z.shape[1:])
        torch.sub(z, z[:, :1], out=self.centred)  # the expansion cancels far from the origin
        d = torch.bmm(self.centred, self.centred.mT, out=self.buffers("distances", rows, rows))
        norms = self.kept("norms", d.diagonal(dim1=1, dim2=2)[:, None])
        return torch.sub(norms, d, alpha=2, out=d).add_(norms.mT).clamp_min_(0)

    def pulled(self, s: Tensor, factor: int) -> Tensor:
        """`factor` · Σⱼ sᵢⱼ·(zᵢ − zⱼ), for the rows last measured."""
        out = self.buffers("gradient", *self.centred.shape[1:])
        torch.mul(self.centred, s.sum(dim=2, keepdim=True), out=out)
        return out.baddbmm_(s, self.centred, beta=factor, alpha=-factor)


class SquaredHinge(_OnPairs):
    """DML's. Its numbers are `t_pos` and `t_neg`, in squared distances."""

    def load(self, labels: Tensor, links: Links | None) -> None:
        same, different = self.masks(labels)
        self.weights = self.kept("weights", self.signed_weights(same, different))
        t = same * self.numbers["t_pos"] + different * self.numbers["t_neg"]
        self.thresholds = self.kept("thresholds", t)

    def gradient(self, z: Tensor, terms: Terms | None) -> Tensor:
        return self.pulled(self.slopes(self.squared_distances(z), terms), 4)

    def slopes(self, d: Tensor, terms: Terms | None) -> Tensor:
        """Of the hinge in each distance."""
        excess = torch.sub(d, self.thresholds, out=self.buffers("excess", *d.shape[1:]))
        excess.mul_(self.weights)
        if terms is not None:
            terms["hinge"] = _total(excess.relu())
        return where_positive(excess, self.weights, out=excess)


class HingeAndIsometry(SquaredHinge):
    """DRT's. Its numbers are `t_pos`, `t_neg` and `lam`."""

    def load(self, labels: Tensor, links: Links | None) -> None:
        super().load(labels, links)
        lam = self.numbers["lam"]
        self.weights.mul_(lam)
        self.isometric = links is not None
        rows = labels.shape[1]
        self.links = self.buffers("links", rows, rows)
        self.lengths = self.buffers("lengths", rows, rows)
        if links:  # a pair counts once for each direction in which it is in NB
            self.links.copy_((links.weights + links.weights.mT) * (1 - lam))
            self.lengths.copy_(torch.maximum(links.lengths, links.lengths.mT))

    def gradient(self, z: Tensor, terms: Terms | None) -> Tensor:
        d = self.squared_distances(z).sqrt_()
        s = self.slopes(d, terms)
        if self.isometric or terms is not None:
            change = torch.sub(d, self.lengths, out=self.buffers("change", *d.shape[1:]))
            if terms is not None:
                terms["isometry"] = _total(change.abs() * self.links)
            s.addcmul_(change.sign_(), self.links)
        return self.pulled(s.div_(d).nan_to_num_(0, 0, 0), 2)  # duplicates have no direction


class SmoothHinge(_OnPairs):
    """Hu, Lu and Tan's. Its numbers are `tau` and `beta`."""

    def load(self, labels: Tensor, links: Links | None) -> None:
        self.weights = self.kept("weights", self.signed_weights(*self.masks(labels)))
        self.signs = self.kept("signs", self.weights.sign())

    def gradient(self, z: Tensor, terms: Terms | None) -> Tensor:
        beta = self.numbers["beta"]
        d = self.squared_distances(z)
        margin = d.sub_(self.numbers["tau"]).mul_(self.signs).add_(1).mul_(beta)
        margin.clamp_min_(FAINTEST)
        if terms is not None:
            cost = functional.softplus(self.kept("cost", margin))
            terms["hinge"] = _total(cost * self.weights.abs() / beta)
        return self.pulled(margin.sigmoid_().mul_(self.weights), 4)


class Collapse(_OnPairs):
    """MCML's."""

    def load(self, labels: Tensor, links: Links | None) -> None:
        same, different = self.masks(labels)
        classmates = same.sum(dim=2, keepdim=True)
        counted = classmates.sign()
        m = classmates.clamp_min(1)
        self.weights = self.kept("weights", counted / counted.sum(1, keepdim=True).clamp_min(1))
        self.ideal = self.kept("ideal", same / m * self.weights)
        self.log_m = self.kept("m", m).log_()
        self.hidden = self.kept("hidden", (1 - same - different) * 1e30)

    def gradient(self, z: Tensor, terms: Terms | None) -> Tensor:
        d = self.squared_distances(z)
        within = 0 if terms is None else _total(d * self.ideal)
        least = d.add_(self.hidden).amin(dim=2, keepdim=True)
        odds = torch.sub(least, d, out=d).clamp_min_(FAINTEST).exp_()
        total = odds.sum(dim=2, keepdim=True)
        if terms is not None:
            spread = self.kept("total", total).log_() - least - self.log_m
            terms["kl"] = (_total(spread * self.weights) + within).clamp_min(0)
        s = torch.sub(self.ideal, odds.mul_(self.weights / total), out=odds)
        return self.pulled(torch.add(s, s.mT, out=self.buffers("symmetric", *s.shape[1:])), 2)


class CrossEntropy(PackedLoss):
    """Of a linear head."""

    def load(self, labels: Tensor, links: Links | None) -> None:
        assert self.head
        classes = torch.arange(self.head.values.bias.shape[2], device=labels.device)
        self.truth = self.kept("truth", labels[:, :, None] == classes)
        real = self.truth.sum(dim=2, keepdim=True)
        self.weights = self.kept("weights", real / real.sum(dim=1, keepdim=True))

    def gradient(self, z: Tensor, terms: Terms | None) -> Tensor:
        assert self.head
        logits = self.head.forward(z, self.buffers("logits", *self.truth.shape[1:]))
        logs = self.kept("logits", logits.log_softmax(dim=2))
        if terms is not None:
            terms["cross_entropy"] = -_total(logs * self.truth * self.weights)
        error = logs.clamp_min_(FAINTEST).exp_().sub_(self.truth).mul_(self.weights)
        self.head.learn(z, error)
        return self.head.backward(error, self.buffers("gradient", *z.shape[1:]))


def _total(values: Tensor) -> Tensor:
    return values.sum(dim=2).sum(dim=1)
