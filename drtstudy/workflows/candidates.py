"""The rows among which `suggest` draws and chooses."""

import dataclasses
from pathlib import Path

import numpy as np

from drtstudy.data.copies import find_copies
from drtstudy.data.keys import joined_keys, keys_of
from drtstudy.data.lottery import next_drawn, were_drawn
from drtstudy.errors import InputError
from drtstudy.inputs.listing import Listing
from drtstudy.inputs.source import Source
from drtstudy.inputs.sources import as_dataset
from drtstudy.inputs.unlabelled import has_content
from drtstudy.learning.coverage import MOST_ROWS, covering_rows, doubt
from drtstudy.models.fitted import Model
from drtstudy.workflows.sampling import coverage_space

USUAL_ROWS, ROWS_PER_LABEL = 12_000, 20  # among which it chooses
RANDOM_SHARE = 0.2
FIRST_RANDOM = 10  # rows. Fewer would test nothing


class Candidates:
    """The listing's rows that take part, in the order of their keys, whatever the file's.

    They are the labelled ones, those that the lottery may draw next, and a sample of the rest.
    """

    def __init__(self, source: Source, listing: Listing, count: int) -> None:
        self.source = source
        self.listing = listing
        rows = listing.rows
        assert rows.keys is not None
        known = rows.labels != ""
        self.known_keys = rows.keys[known]
        self.waiting = rows.keys[~known]
        content = has_content(rows.x.reshape(len(rows.x), -1))
        unlabelled = next_drawn(rows.keys, content & ~np.isin(rows.keys, self.known_keys))
        # By other tickets, or else the chosen rows would look like a long draw themselves.
        tickets = joined_keys(rows.keys[unlabelled], np.full(len(unlabelled), known.sum()))
        size = min(max(USUAL_ROWS, ROWS_PER_LABEL * (known.sum() + count)), MOST_ROWS)
        sample = unlabelled[np.argsort(tickets, kind="stable")[:size]]
        taking_part = known.copy()
        taking_part[sample] = taking_part[unlabelled[: 2 * count]] = True
        self.places = next_drawn(rows.keys, taking_part)
        self.in_sample = np.isin(self.places, sample)
        self.keys = rows.keys[self.places]
        self.known = known[self.places]
        self.tested = self.known & (False if rows.marked is None else rows.marked[self.places])
        if known.any():
            self.tested[self.known] |= were_drawn(self.keys[self.known], self.waiting)
        if not len(unlabelled):
            raise InputError(f"{rows.origin} has no row that lacks a label, so none to suggest.")
        own = dataclasses.replace(rows.take(self.places), labels=np.zeros(len(self.places), int))
        self.data = as_dataset(own, source.options, Path())
        self.families = self._families()
        self.open = ~np.isin(self.families, self.families[self.known])
        self.open_families = len(np.unique(self.families[self.open]))
        if not self.open_families:
            raise InputError(f"{rows.origin}: every row without a label repeats one that has one.")

    def _families(self) -> np.ndarray:
        """Copies and near-copies share one."""
        data = self.data
        first, twin = np.unique(keys_of(data.compared), return_index=True, return_inverse=True)[1:]
        if self.source.options.duplicates == "independent" or len(first) < 3:
            return twin
        apart = dataclasses.replace(data, groups=np.arange(len(data.x)))
        return find_copies(apart, np.zeros(len(data.x), bool), by_class=False).groups[first[twin]]

    def usual_random(self, count: int) -> int:
        so_far = int(self.tested.sum())
        wanted = max(round(RANDOM_SHARE * count), min(FIRST_RANDOM - so_far, count // 2))
        reserved = self._reserved(self.drawn(wanted))
        return 0 if self.data.group_names is not None and reserved.mean() > 0.5 else wanted

    def drawn(self, count: int) -> np.ndarray:
        rows = next_drawn(self.keys, self.open)
        return rows[np.sort(np.unique(self.families[rows], return_index=True)[1])][:count]

    def _reserved(self, drawn: np.ndarray) -> np.ndarray:
        """Marks the test rows, and those of their groups."""
        tested = self.tested.copy()
        tested[drawn] = True
        return np.isin(self.data.groups, self.data.groups[tested])

    def chosen(self, count: int, drawn: np.ndarray, model: Model | None) -> np.ndarray:
        """Test rows cover nothing. Otherwise they would be the rows that training knows least."""
        reserved = self._reserved(drawn)
        return covering_rows(
            coverage_space(self.data, np.arange(len(self.keys))),
            count,
            np.flatnonzero(self.known & ~reserved),
            doubt(self._probabilities(model)) if model else None,
            self.families,
            np.flatnonzero(reserved | ~self.in_sample),
        )

    def _probabilities(self, model: Model) -> np.ndarray:
        theirs = model.description.intake.backbone
        if theirs and theirs.same_as(self.data.intake.backbone) and not model.stages.tuned:
            return model.probabilities_of(self.data.x)
        rising = np.sort(self.places)
        given = dataclasses.replace(self.source, given=self.listing.given(rising))
        x = model.reader.input_type.read_new(given, model.reader).x
        return model.probabilities_of(x)[np.searchsorted(rising, self.places)]

    def is_tested_after(self, drawn: np.ndarray, chosen: np.ndarray) -> bool:
        labelled = np.concatenate([self.known_keys, self.keys[drawn], self.keys[chosen]])
        return bool(
            were_drawn(labelled, self.waiting).any() or np.isin(self.waiting, labelled).all()
        )
