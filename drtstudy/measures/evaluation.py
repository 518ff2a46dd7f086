"""One model on one pool: all that a measure is given. Each part is computed when first used."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from drtstudy.lazy import Tensor, learning, np, torch
from drtstudy.learning.objective import BaseObjective, Hinge
from drtstudy.measures.lazy import confidence, neighbours
from drtstudy.measures.pairs import Pairs
from drtstudy.measures.pool import Memoised, Pool

if TYPE_CHECKING:
    from drtstudy.data.input_space import InputSpace
    from drtstudy.data.splits import Split
    from drtstudy.models.confidence import Evidence
    from drtstudy.models.fitted import Model
    from drtstudy.models.heads.base import Head


class Pools(Protocol):
    """A data set's other rows, under the model's preprocessing."""

    def space(self) -> InputSpace: ...

    def pool(self, rows: np.ndarray) -> Pool: ...

    def copies(self) -> Pool | None:
        """The given test rows that repeat a training row, if there are any."""

    def shifted(self, stress: str, part: str) -> Pool:
        """The rows of a stress's `data` or `validation`."""

    def rewritten(self, stress: str, size: float, pool: Pool) -> Pool:
        """The pool as a stress that changes its texts or images leaves it."""


@dataclass(eq=False)
class Evaluation(Memoised):
    model: Model
    pool: Pool
    unseen_classes: bool  # held-out rows are then matched with each other
    pools: Pools
    seed: int  # the trial's, which no method or setting enters
    hinge: Hinge | None = None  # that the model was trained on
    objective: BaseObjective | None = None  # likewise, if it has just been
    training: Evaluation | None = None  # absent if this is the training sample's own
    is_test: bool = False  # then nothing may be fitted or chosen on these rows
    test_pairs: np.ndarray | None = None  # if the split prescribes them
    validation: Evaluation | None = None  # for a test pool: the same model on its validation rows
    folds: Sequence[Evaluation] = ()  # for validation rows: those of all the trial's folds

    @property
    def train(self) -> Evaluation:
        """The same model on its training sample."""
        return self.training or self

    def on(self, rows: np.ndarray) -> Evaluation:
        return replace(self.train, pool=self.pools.pool(rows), training=self.train)

    def on_test(self, split: Split, validation: Evaluation | None = None) -> Evaluation:
        """`validation` must be this model's own. It sets the threshold for the test pairs."""
        test = self.on(split.test)
        return replace(test, is_test=True, test_pairs=split.test_pairs, validation=validation)

    @cached_property
    def numbers(self) -> np.ndarray:
        """The rows as the data holds them, or as a fine-tuned backbone gives them instead."""
        tuned = self.model.stages.tuned
        return tuned.transform(self.pool.item_column()).numpy() if tuned else self.pool.raw()

    def embed_numbers(self, x: np.ndarray) -> Tensor:
        """Of any rows like `numbers`."""
        return self.model.stages.after_backbone.transform(x)

    def points_of(self, pool: Pool) -> learning.Points:
        return pool.inputs.moved_to(pool.through(self.model.stages))

    @cached_property
    def points(self) -> learning.Points:
        stages = self.model.stages
        if self.training:
            return self.points_of(self.pool)
        z = stages.classifier.transform(self.model.gallery.points.z)
        return self.pool.inputs.moved_to(z.to(stages.device))

    @property
    def subset_z(self) -> Tensor:
        return self.points.z.cpu()[self.pool.subset]

    @cached_property
    def references(self) -> learning.Points:
        return self._gallery(self.points) if self.unseen_classes else self.train.points

    def of_references(self, by_row: Callable[[Evaluation], np.ndarray]) -> np.ndarray:
        own = self if self.unseen_classes else self.train
        return by_row(own) if own.pool.queries is None else by_row(own)[~own.pool.queries]

    def _gallery(self, points: learning.Points) -> learning.Points:
        if self.pool.queries is None:
            return points
        return points.take(torch.tensor(np.flatnonzero(~self.pool.queries), device=points.z.device))

    @cached_property
    def scored(self) -> np.ndarray:
        """With unseen classes each row is left out, and one with no classmate is not asked."""
        if not self.unseen_classes:
            return np.ones(len(self.pool.labels), dtype=bool)
        found = learning.matches(self.pool.inputs, self._gallery(self.pool.inputs)).numpy() > 0
        return found if self.pool.queries is None else found & self.pool.queries

    @cached_property
    def vote(self) -> Head:
        about = self.model.description
        return neighbours.NearestExamples(self.references, about.k, about.distance)

    @property
    def head(self) -> Head:
        """The model's own, unless the pool's classes are new, and so are enrolled in its place."""
        return self.vote if self.unseen_classes else self.model.head

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.head.decide(self.points)

    @cached_property
    def size(self) -> float:
        return self.training.size if self.training else self.model.head.size(self.points)

    @cached_property
    def evidence(self) -> tuple[Evidence, Tensor]:
        """For the scored rows, with their true classes."""
        scored = torch.tensor(self.scored)
        found = self.head.evidence(self.points, self.size)
        return found.take(scored), self.pool.inputs.labels[scored]

    @property
    def confidence_weights(self) -> np.ndarray | None:
        """For test rows, the model's own. Validation rows get those that suit all folds best."""
        if self.is_test:
            sure = self.model.calibration.confidence
            return sure.weights if sure else None
        return (self.folds or [self])[0].once(Evaluation._calibrated)

    def _calibrated(self) -> np.ndarray | None:
        parts = [on.evidence for on in self.folds or [self] if on.scored.any()]
        return confidence.fit_weights(parts) if parts else None

    @cached_property
    def pairs(self) -> Pairs:
        listed = self.pool.pairs if self.test_pairs is None else self.test_pairs
        first, second = torch.tensor(listed).T
        d = learning.listed_distances(self.points.z.cpu(), first, second, self.model.distance)
        return Pairs(d.numpy(), np.equal(*self.pool.labels[listed].T))
