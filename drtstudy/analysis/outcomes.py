"""What some replicates of one split did on each test row or pair, ready for the statistics."""

from dataclasses import dataclass

import numpy as np

from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import Record
from drtstudy.measures.base import PAIR_DISTANCE, PSEUDO_VALUES, Accuracy, Measure, PairMeasure
from drtstudy.measures.pairs import Pairs

BLOCKS = 20  # of the jackknife


@dataclass(frozen=True)
class RowTable:
    values: np.ndarray  # (replicates, rows)
    classes: np.ndarray | None  # given where each class weighs the same
    units: np.ndarray
    scored: np.ndarray  # marks these rows in their pool
    share: bool  # the values lie from 0 to 1


class Outcomes:
    def __init__(self, ledger: Ledger, records: list[Record], searches: int = 1) -> None:
        """`records` are complete, of one data set, and of one split unless the set is shifted."""
        spec = records[0].spec
        study = ledger.header.study
        plan = study.dataset(spec.dataset)
        self.records = records
        self.pools = ledger.pools(spec.dataset, spec.split)
        self.labels = self.pools["test_labels"]
        self.declared = study.scored_by | plan.scored_by
        # Whose choice each record took, if their settings were chosen more than once.
        self.searches = np.array([record.spec.number % searches for record in records])
        self._far = study.measures.far
        self._unseen = plan.data.by_class
        self._stored = [ledger.rows(record.spec) for record in records]

    def stacked(self, array: str | None) -> np.ndarray | None:
        """One row per record."""
        if not array or not all(array in rows for rows in self._stored):
            return None
        return np.stack([rows[array] for rows in self._stored])

    def by_row(self, measure: str, among: np.ndarray | bool = True) -> RowTable | None:
        own = self.declared[measure]
        table = self.stacked(own.outcomes)
        if table is None or not all(f"test_{measure}" in r.measures for r in self.records):
            return None
        # A row that was not scored holds NaN or, in a share, −1.
        scored = np.asarray((table >= 0 if own.share else np.isfinite(table)).all(axis=0) & among)
        if not scored.any():
            return None
        pseudo_values = self.stacked(f"{own.outcomes}{PSEUDO_VALUES}")
        if pseudo_values is not None:
            table = pseudo_values
        labels, units = (part[scored] for part in self.rows_of(own))
        values = table[:, scored] == labels if isinstance(own, Accuracy) else table[:, scored]
        if not (own.per_class and self._unseen):
            classes = labels if own.per_class else None
            return RowTable(values.astype(float), classes, units, scored, own.share)
        # Here the classes themselves are the random draw.
        classes, first = np.unique(labels, return_index=True)
        recalls = [values[:, labels == label].mean(axis=1) for label in classes]
        return RowTable(np.stack(recalls, axis=1), None, units[first], scored, own.share)

    def rows_of(self, measure: Measure) -> tuple[np.ndarray, np.ndarray]:
        """The labels and units of the rows that it has outcomes for."""
        if not measure.own_rows:
            return self.labels, self.pools["test_units"]
        stored = self._stored[0]
        return stored[f"{measure.outcomes}:labels"], stored[f"{measure.outcomes}:units"]

    def pairs(self) -> list[Pairs]:
        """The test pairs, as each record placed them."""
        distances = self.stacked(PAIR_DISTANCE)
        same = np.equal(*self.labels[self.pools["test_pairs"]].T)
        return [] if distances is None else [Pairs(each, same) for each in distances]

    def by_block(self, measure: str) -> tuple[np.ndarray, np.ndarray] | None:
        """For `paired.jackknifed`. A block is whole units, and takes every pair that touches it."""
        own = self.declared[measure]
        if not isinstance(own, PairMeasure):
            return None
        thresholds = [record.facts.get("verification_threshold") for record in self.records]
        if own.needs_validation and None in thresholds:  # each fold had its own
            return None
        units = np.unique(self.pools["test_units"], return_inverse=True)[1]
        blocks = np.random.default_rng(0).permutation(units.max() + 1)[units] % BLOCKS
        ends = blocks[self.pools["test_pairs"]]
        kept = [(ends != block).all(axis=1) for block in range(blocks.max() + 1)]
        each = self.pairs()
        if (
            not each
            or len(kept) < 3
            or not all(each[0].take(part).has_both_kinds() for part in kept)
        ):
            return None
        without = [
            [own.of_pairs(pairs.take(part), self._far, threshold) for part in kept]
            for pairs, threshold in zip(each, thresholds, strict=True)
        ]
        return np.array([r.measures[f"test_{measure}"] for r in self.records]), np.array(without)
