"""Five losses of pytorch-metric-learning by short name. All of them train the cosine distance."""

from dataclasses import dataclass
from typing import Literal

from drtstudy.methods.pml import LibraryLoss
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Range


@dataclass(frozen=True, kw_only=True)
class SupCon(LibraryLoss):
    loss = "SupConLoss"

    temperature: float = setting(
        0.1, search=Range(0.03, 0.5, log=True), above=0, doc="It divides the cosines."
    )


@dataclass(frozen=True, kw_only=True)
class ArcFace(LibraryLoss):
    loss = "ArcFaceLoss"

    margin: float = setting(
        28.6,
        search=Range(5.0, 40.0),
        at_least=0,
        at_most=90,
        doc="Degrees that are added to the angle between a row and its own class's weights.",
    )
    scale: float = setting(
        16.0, search=Range(4.0, 64.0, log=True), above=0, doc="It multiplies the cosines."
    )


@dataclass(frozen=True, kw_only=True)
class Triplet(LibraryLoss):
    loss = "TripletMarginLoss"

    margin: float = setting(
        0.2,
        search=Range(0.02, 1.0, log=True),
        at_least=0,
        doc="By how much a classmate must be nearer than a stranger, among rows of length 1.",
    )
    triplets_per_anchor: int | Literal["all"] = setting(
        32, at_least=1, doc="Random triplets for each row of a batch, where there is no miner."
    )


@dataclass(frozen=True, kw_only=True)
class MultiSimilarity(LibraryLoss):
    loss = "MultiSimilarityLoss"

    alpha: float = setting(
        2.0,
        search=Range(0.5, 8.0, log=True),
        above=0,
        doc="How much the farthest classmates count.",
    )
    beta: float = setting(
        50.0,
        search=Range(5.0, 80.0, log=True),
        above=0,
        doc="How much the nearest strangers count.",
    )
    base: float = setting(
        0.5, search=Range(0.2, 0.9), doc="The cosine that parts classmates from strangers."
    )


@dataclass(frozen=True, kw_only=True)
class ProxyAnchor(LibraryLoss):
    loss = "ProxyAnchorLoss"

    margin: float = setting(
        0.1, search=Range(0.0, 0.5), at_least=0, doc="The margin on the cosine to a class's proxy."
    )
    alpha: float = setting(
        32.0, search=Range(4.0, 64.0, log=True), above=0, doc="It multiplies the cosines."
    )
