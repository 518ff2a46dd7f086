"""Label spreading over a graph of the labelled and the unlabelled rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from drtstudy.lazy import learning, np
from drtstudy.methods.base import Task
from drtstudy.methods.classifier import Classifier
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Choices, Range
from drtstudy.settings.shared import MAX_SELF_TRAINING, MAX_UNLABELLED, USUAL_UNLABELLED


class SpreadLabels(NamedTuple):
    spreading: learning.Spreading
    shares: np.ndarray  # (nodes, classes)


@dataclass(frozen=True)
class Spread(Classifier):
    spreads = True
    quick = True

    self_training: int = setting(
        1,
        search=Choices([0, 1, 2]),
        at_least=0,
        at_most=MAX_SELF_TRAINING,
        doc="How many times it learns a discriminant from its surest guesses, and spreads again "
        "with that beside the features.",
    )
    propagation: Literal["both", "plain", "poisson"] = setting(
        "both",
        search=Choices(["both", "plain", "poisson"]),
        doc="Plain spreading, Poisson learning, or the mean of the two.",
    )
    neighbours: int = setting(
        10,
        search=Range(5, 20),
        at_least=1,
        at_most=20,
        doc="How many of its nearest rows each row is joined to.",
    )
    reach: float = setting(
        0.9,
        search=Range(0.5, 0.99),
        above=0,
        at_most=1,
        when=("propagation", "both", "plain"),
        doc="The share of a label that plain spreading passes on along each edge.",
    )
    unlabelled: int = setting(
        USUAL_UNLABELLED,
        at_least=0,
        at_most=MAX_UNLABELLED,
        doc="The most unlabelled rows that it takes. Of more, a sample is drawn.",
    )

    def fitted_to(self, task: Task) -> SpreadLabels:
        spreading = learning.Spreading.of(task.sample, self.self_training, task.cached, task.device)
        shares = spreading.shares(self.neighbours, self.propagation, self.reach)
        return SpreadLabels(spreading, shares)
