"""What a search keeps of its earlier batches. A batch costs the same however many came before."""

import bisect
import math
from collections.abc import Iterable

import numpy as np

from drtstudy.ledger.records import Record
from drtstudy.ledger.selection import Tried
from drtstudy.study.cells import Cell
from drtstudy.study.plan import Study

LATEST, BEST = 100, 25  # the trials that the sampler is shown
LEAST_SCORES = 2  # at a rung, before any trial is ended there


class History:
    def __init__(self, study: Study, cell: Cell) -> None:
        self.study = study
        self.cell = cell
        self.remembered: list[Tried] = []  # the latest trials, after the best of the others
        self._rungs: list[list[float]] = [[] for _ in study.search.prune_at]  # rising

    def add(self, batch: Iterable[Record]) -> None:
        trials = self.remembered.copy()
        for record in batch:
            trials.append(Tried.of(self.study, self.cell, record))
            # A trial that failed later sets no cutoff, so what is pruned has lost to a sound one.
            if record.state != "failed":
                for rung, score in trials[-1].checks.items():
                    bisect.insort(self._rungs[rung], score)
        latest = max(LATEST, self.study.search.startup)
        self.remembered = self._best(trials[:-latest]) + trials[-latest:]

    def _best(self, trials: list[Tried]) -> list[Tried]:
        """Those that the fewest others dominate, in their order."""
        if len(trials) <= BEST:
            return trials
        nothing = [-math.inf] * len(self.study.search.metric)
        points = np.array([trial.scores or nothing for trial in trials])
        no_worse = (points[:, None] >= points).all(axis=2)
        dominated_by = (no_worse & ~no_worse.T).sum(axis=0)
        return [trials[n] for n in sorted(dominated_by.argsort(kind="stable")[:BEST])]

    def cutoffs(self) -> list[float | None]:
        """At each rung, the last score within the best share."""
        search = self.study.search
        sign = self.study.scored_by[search.metric[0]].sign

        def cutoff(scores: list[float]) -> float | None:
            kept = max(1, math.ceil(search.prune_keep * len(scores) - 1e-9))
            return sign * scores[-kept] if len(scores) >= LEAST_SCORES else None

        return list(map(cutoff, self._rungs))
