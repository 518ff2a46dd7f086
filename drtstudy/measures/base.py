"""What a measure declares about itself, and the two kinds that several measures share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from drtstudy.lazy import learning, np
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.pairs import Pairs
from drtstudy.settings.data import MeasureOptions

PAIR_DISTANCE = "pair_distance"
# Ends the name of what intervals take in place of outcomes that depend on each other.
PSEUDO_VALUES = ":pseudo"


@dataclass(frozen=True)
class Score:
    """Without a value where the pool cannot support the measure, for want of pairs, say."""

    value: float | None = None
    rows: dict[str, np.ndarray] = field(default_factory=dict)  # outcomes to store, by name
    facts: dict[str, float] = field(default_factory=dict)  # about how it was measured


LARGEST_CLASS = "always answering the largest class"


@dataclass(frozen=True)
class Chance:
    rate: float
    by: str = "guessing"


class Measure:
    """Searching, pruning, intervals, tables and plots all go by these declarations."""

    name = ""
    title = ""  # in sentences and on axes; by default, its name
    heading = ""  # of a narrow column; by default, its name
    explanation = ""  # of that heading, below a table
    sign = 1  # −1 where lower is better
    share = True  # from 0 to 1, and shown in per cent
    signed = False  # can be below 0
    always = True  # False for a slow one, which is computed only where it is searched or compared
    in_every_search = True  # False for one that is always tested, but searched only if aimed at
    stands_for = ""  # if it is searched, the measure that is shown and compared in its place
    is_target = True  # can be searched and compared
    searchable = True  # False where only the test pool has it
    alone = True  # False where a useless embedding gets the best score
    needs_new_classes = False  # it exists only under split_by: class
    on_pairs = False  # needs held-out pairs of one class
    on_training_pairs = False  # needs training pairs of one class too
    needs_validation = False  # its test score uses `Evaluation.validation`
    in_units_of_t = False  # so it cannot be compared between trials with other thresholds
    # The entry of `Score.rows` that it is a mean of, which gives it an interval within one split.
    # For each row that holds a number from 0 to 1, or an `Accuracy`'s label. −1 or NaN omits it.
    outcomes: str | None = None
    per_class = False  # each class weighs the same in that mean
    own_rows = False  # they are not the pool's, so `OUTCOMES:labels` and `:units` go with them

    def score(self, on: Evaluation) -> Score:
        raise NotImplementedError

    def chance(
        self, sizes: Sequence[int], new_classes: bool, options: MeasureOptions
    ) -> Chance | None:
        """What a model that ignores its input scores on a pool whose classes have these sizes."""
        return None


def chance_accuracy(sizes: Sequence[int], new_classes: bool, balanced: bool) -> Chance:
    if balanced:
        return Chance(1 / len(sizes))
    if new_classes:  # each row is matched with another of its pool
        pairs = sum(sizes) * (sum(sizes) - 1)
        return Chance(sum(size * (size - 1) for size in sizes) / max(pairs, 1))
    return Chance(max(sizes) / sum(sizes), LARGEST_CLASS)


class Accuracy(Measure):
    """The share of rows whose class is predicted correctly."""

    outcomes: str

    def predict(self, on: Evaluation) -> np.ndarray | None:
        raise NotImplementedError

    def chance(self, sizes: Sequence[int], new_classes: bool, options: MeasureOptions) -> Chance:
        return chance_accuracy(sizes, new_classes, self.per_class)

    def of_labels(self, predicted: np.ndarray, labels: np.ndarray) -> float:
        return float((predicted == labels).mean())

    def score(self, on: Evaluation) -> Score:
        if not on.scored.any() or (predicted := self.predict(on)) is None:
            return Score()
        stored = np.where(on.scored, predicted, learning.NOT_SCORED).astype(np.int32)
        value = self.of_labels(predicted[on.scored], on.pool.labels[on.scored])
        return Score(value, {self.outcomes: stored})


class PairMeasure(Measure):
    """A function of the pairs' distances. Its interval comes from leaving some of them out."""

    on_pairs = True

    def chance(self, sizes: Sequence[int], new_classes: bool, options: MeasureOptions) -> Chance:
        return Chance(0.5)

    def of_pairs(self, pairs: Pairs, far: float, threshold: float | None) -> float | None:
        """`far` is the study's false accept rate, and `threshold` the one set on validation."""
        raise NotImplementedError

    def score(self, on: Evaluation) -> Score:
        threshold = on.validation.pairs.threshold() if on.validation else None
        pairs, far = on.pairs, on.pool.options.far
        value = self.of_pairs(pairs, far, threshold) if pairs.has_both_kinds() else None
        return Score(value, {PAIR_DISTANCE: on.pairs.distances})
