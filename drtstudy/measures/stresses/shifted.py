"""A further test set, such as images from another scanner."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.stresses.base import Level, Stress, StressOutcome
from drtstudy.settings.declare import setting


@dataclass(frozen=True, eq=False)
class ShiftedData(Stress):
    data: str | None = setting(
        None, doc="A labelled file or folder like the study's own, or a built-in data set."
    )
    validation: str | None = setting(
        None, doc="Other rows with the same shift. Only with these can a search aim at it."
    )

    @property
    def searchable(self) -> bool:
        return self.validation is not None

    @property
    def gives_queries(self) -> bool:
        return False

    def outcome(self, on: Evaluation, level: Level) -> StressOutcome | None:
        if not (on.is_test or self.validation):
            return None
        pool = on.pools.shifted(level.name, "data" if on.is_test else "validation")
        there = dataclasses.replace(on, pool=pool, test_pairs=None, validation=None)
        return StressOutcome.of(there, there.points)
