"""One model on one pool: all that a measure is given. Each part is computed when first used."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from drtstudy.lazy import Tensor, learning, np, torch
from drtstudy.learning.objective import Hinge
from drtstudy.measures.pairs import Pairs
from drtstudy.measures.pool import Memoised, Pool

if TYPE_CHECKING:
    from drtstudy.data.input_space import InputSpace


class Surroundings(Protocol):
    """What stresses need besides the model and the pool."""

    def space(self) -> InputSpace: ...

    def pool(self, rows: np.ndarray) -> Pool: ...

    def copies(self) -> Pool | None:
        """The given test rows that repeat a training row, if there are any."""

    def shifted(self, stress: str, part: str) -> Pool:
        """The rows of a stress's `data` or `validation`."""

    def rewritten(self, stress: str, size: float, pool: Pool) -> Pool:
        """The pool as a stress of texts leaves it."""


@dataclass(frozen=True)
class ScoredModel:
    """A model as the measures see it, whether it was just fitted or was loaded."""

    embed: Callable[[Tensor], Tensor]  # of preprocessed rows
    embed_rows: Callable[[np.ndarray], Tensor]  # of rows as the data holds them
    differentiable: Callable[[], torch.nn.Module | None]  # the same as a module, if it can be one
    linear: bool  # from those rows on. Its module then computes in double precision.
    # Given a scale for each column: a proven bound on how far it stretches steps in that scale.
    lipschitz: Callable[[np.ndarray], float | None]
    distance: str
    k: int
    hinge: Hinge | None = None  # that it was trained on
    head: Callable[[Tensor], np.ndarray | None] | None = None  # labels, by a classifier of its own
    # Fits its rule on the training sample's embedding. There is none where neighbours vote.
    rule: Callable[[learning.Points], learning.LinearRule | None] = lambda train: None
    # A fine-tuned backbone takes texts or images by this, and neither kind of rows.
    embed_items: Callable[[Sequence[Any]], Tensor] | None = None


@dataclass(eq=False)
class Evaluation(Memoised):
    model: ScoredModel
    pool: Pool
    unseen_classes: bool  # held-out rows are then matched with each other
    surroundings: Surroundings
    seed: int  # the trial's, which no method or setting enters
    training: Evaluation | None = None  # absent if this is the training sample's own
    is_test: bool = False  # then nothing may be fitted or chosen on these rows
    test_pairs: np.ndarray | None = None  # if the split prescribes them
    validation: Evaluation | None = None  # for a test pool: the same model on its validation rows
    held_out: Sequence[Evaluation] = ()  # for a test pool: each fold's model on its validation rows

    @property
    def train(self) -> Evaluation:
        """The same model on its training sample."""
        return self.training or self

    def embedded(self, x: Tensor) -> learning.Points:
        """For these rows in the place of the pool's own."""
        return self.pool.inputs.moved_to(self.model.embed(x))

    def points_of(self, pool: Pool) -> learning.Points:
        if self.model.embed_items:
            return pool.inputs.moved_to(self.model.embed_items(pool.items()))
        return pool.inputs.moved_to(self.model.embed(pool.inputs.z))

    @cached_property
    def points(self) -> learning.Points:
        return self.points_of(self.pool)

    @property
    def subset_z(self) -> Tensor:
        return self.points.z.cpu()[self.pool.subset]

    @cached_property
    def references(self) -> learning.Points:
        return self._gallery(self.points) if self.unseen_classes else self.train.points

    def raw_references(self) -> np.ndarray:
        pool = self.pool if self.unseen_classes else self.train.pool
        return pool.raw() if pool.queries is None else pool.raw()[~pool.queries]

    def _gallery(self, points: learning.Points) -> learning.Points:
        if self.pool.queries is None:
            return points
        return points.take(torch.tensor(np.flatnonzero(~self.pool.queries), device=points.z.device))

    @cached_property
    def scored(self) -> np.ndarray:
        """With unseen classes each row is left out, and one with no classmate is not asked."""
        if self.unseen_classes:
            found = (
                learning.matches(self.pool.inputs, self._gallery(self.pool.inputs)) > 0
            ).numpy()
            return found if self.pool.queries is None else found & self.pool.queries
        return np.ones(len(self.pool.labels), dtype=bool)

    def vote(self, queries: learning.Points) -> np.ndarray:
        found = learning.knn_predict(queries, self.references, self.model.k, self.model.distance)
        return found.cpu().numpy()

    @cached_property
    def rule(self) -> learning.LinearRule | None:
        return self.training.rule if self.training else self.model.rule(self.points)

    def decide(self, queries: learning.Points) -> np.ndarray:
        return self.rule.predict(queries.z, self.train.points) if self.rule else self.vote(queries)

    @cached_property
    def knn_predicted(self) -> np.ndarray:
        return self.vote(self.points)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.decide(self.points) if self.rule else self.knn_predicted

    @cached_property
    def size(self) -> float:
        if self.training:
            return self.training.size
        return learning.confidence.usual_size(self.points, self.model.distance, self.rule)

    @cached_property
    def evidence(self) -> tuple[learning.confidence.Evidence, Tensor]:
        """For the scored rows, with their true classes."""
        decided = torch.tensor(self.predicted)
        if self.rule:
            found = learning.confidence.of_scores(self.points.z, self.rule, decided, self.size)
        else:
            near = learning.class_distances(self.points, self.references, self.model.distance)
            found = learning.confidence.of_distances(near, decided, self.size)
        scored = torch.tensor(self.scored)
        return found.take(scored), self.pool.inputs.labels[scored]

    @cached_property
    def pairs(self) -> Pairs:
        listed = self.pool.pairs if self.test_pairs is None else self.test_pairs
        first, second = torch.tensor(listed).T
        d = learning.listed_distances(self.points.z.cpu(), first, second, self.model.distance)
        return Pairs(d.numpy(), np.equal(*self.pool.labels[listed].T))
