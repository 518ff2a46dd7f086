"""A stress at one size, as a measure like any other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from drtstudy.lazy import np
from drtstudy.measures.base import Chance, Measure, Score, chance_accuracy
from drtstudy.measures.episodes import admitted_among
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.stresses.base import Level, Stress, StressOutcome
from drtstudy.measures.stresses.shifted import ShiftedData
from drtstudy.settings.data import MeasureOptions
from drtstudy.settings.forms import show


class StressMeasure(Measure):
    always = False
    outcomes: str

    def __init__(self, stress: Stress, level: Level, signature: str) -> None:
        self.stress = stress
        self.level = level
        condition = level.name if level.size is None else f"{level.name}/{show(level.size)}"
        self.name = condition + "/certified" * level.certified
        self.own_rows = isinstance(stress, ShiftedData)
        kind = "certified " * level.certified + "balanced " * level.balanced
        self.title = f"{kind}accuracy {'on' if self.own_rows else 'under'} {condition}"
        self.outcomes = f"{self.name}@{signature}"
        self.per_class = level.balanced
        self.searchable = stress.searchable

    def chance(
        self, sizes: Sequence[int], new_classes: bool, options: MeasureOptions
    ) -> Chance | None:
        return None if self.own_rows else chance_accuracy(sizes, new_classes, self.per_class)

    def score(self, on: Evaluation) -> Score:
        return self._with_row_names(on.once(_scores, self.stress, self.level).accuracy)

    def _with_row_names(self, score: Score) -> Score:
        return replace(score, rows={self.outcomes + end: rows for end, rows in score.rows.items()})


class AdmittedMeasure(StressMeasure):
    """`open_set_rate` with stressed queries. The examples and the threshold stay clean."""

    needs_new_classes = True

    def __init__(self, stress: Stress, level: Level, signature: str) -> None:
        super().__init__(stress, level, signature)
        self.title = f"share of members admitted and rightly named under {self.name}"
        self.name += "/admitted"
        self.outcomes = f"{self.name}@{signature}"
        self.per_class = False

    def chance(self, sizes: Sequence[int], new_classes: bool, options: MeasureOptions) -> None:
        return None

    def score(self, on: Evaluation) -> Score:
        return self._with_row_names(on.once(_scores, self.stress, self.level).admitted)


class _Scores(NamedTuple):
    """Their rows go by what follows the measure's `outcomes` in their names."""

    accuracy: Score
    admitted: Score


def _scores(on: Evaluation, stress: Stress, level: Level) -> _Scores:
    """Both at once, so that the changed embeddings are neither made twice nor kept."""
    found = stress.outcome(on, level)
    if found is None or (found.right < 0).all():
        return _Scores(Score(), Score())
    admitted = Score()
    if level.admits and found.queries is not None:
        admitted = admitted_among(on, found.queries)
    return _Scores(_accuracy(found, level, isinstance(stress, ShiftedData)), admitted)


def _accuracy(found: StressOutcome, level: Level, own_rows: bool) -> Score:
    on = found.on
    scored = found.right >= 0
    labels = on.pool.labels
    rows = {"": found.right.astype(np.int8)}
    if own_rows:
        units = labels if on.unseen_classes else on.pool.inputs.groups.numpy()
        rows |= {":labels": labels, ":units": units}
    strata = labels[scored] if level.balanced else np.zeros(scored.sum(), dtype=int)
    count = np.bincount(strata)
    right = np.bincount(strata, found.right[scored])
    value = float(np.sort(right[count > 0] / count[count > 0]).mean())
    return Score(value, rows, {f"{level.name}/{k}": v for k, v in found.facts.items()})
