"""A stress at one size, as a measure like any other."""

from __future__ import annotations

from collections.abc import Sequence

from drtstudy.lazy import np
from drtstudy.measures.base import Chance, Measure, Score, chance_accuracy
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.stresses.base import Level, Stress
from drtstudy.measures.stresses.shifted import ShiftedData
from drtstudy.settings.data import MeasureOptions
from drtstudy.settings.forms import show


class StressMeasure(Measure):
    always = False
    outcomes: str

    def __init__(self, stress: Stress, level: Level, signature: str) -> None:
        self.stress, self.level = stress, level
        condition = level.name if level.size is None else f"{level.name}/{show(level.size)}"
        self.name = condition + "/certified" * level.certified
        self.own_rows = isinstance(stress, ShiftedData)
        kind = "certified " * level.certified + "balanced " * level.balanced
        self.title = f"{kind}accuracy {'on' if self.own_rows else 'under'} {condition}"
        self.outcomes, self.per_class = f"{self.name}@{signature}", level.balanced
        self.searchable = stress.searchable

    def chance(
        self, sizes: Sequence[int], new_classes: bool, options: MeasureOptions
    ) -> Chance | None:
        return None if self.own_rows else chance_accuracy(sizes, new_classes, self.per_class)

    def score(self, on: Evaluation) -> Score:
        found = self.stress.outcome(on, self.level)
        if found is None or (found.right < 0).all():
            return Score()
        scored = found.right >= 0
        labels = found.on.pool.labels
        rows = {self.outcomes: found.right.astype(np.int8)}
        if self.own_rows:
            units = labels if on.unseen_classes else found.on.pool.inputs.groups.numpy()
            rows |= {f"{self.outcomes}:labels": labels, f"{self.outcomes}:units": units}
        strata = labels[scored] if self.per_class else np.zeros(scored.sum(), dtype=int)
        count, right = np.bincount(strata), np.bincount(strata, found.right[scored])
        value = float(np.sort(right[count > 0] / count[count > 0]).mean())
        return Score(value, rows, {f"{self.level.name}/{k}": v for k, v in found.facts.items()})
