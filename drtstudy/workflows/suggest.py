"""Chooses the rows to label next."""

import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from drtstudy.data.copies import find_copies
from drtstudy.data.keys import joined_keys, keys_of
from drtstudy.data.lottery import next_drawn, were_drawn
from drtstudy.data.notes import lookalike_notes
from drtstudy.errors import InputError
from drtstudy.inputs.listing import Listing, listing_of
from drtstudy.inputs.source import Source
from drtstudy.inputs.sources import as_dataset, opened
from drtstudy.inputs.tables.roles import CHOSEN_BY
from drtstudy.inputs.tables.sheets import RANDOM
from drtstudy.inputs.unlabelled import has_content
from drtstudy.learning.coverage import MOST_ROWS, covering_rows, doubt
from drtstudy.models.fitted import Model
from drtstudy.settings.data import NO_OBJECTS, DataOptions, Objects
from drtstudy.workflows.defaults import text_column
from drtstudy.workflows.origins import before_the_refit
from drtstudy.workflows.sampling import coverage_space

MOST_SUGGESTIONS = 5000
USUAL_ROWS, ROWS_PER_LABEL = 12_000, 20  # among which it chooses
RANDOM_SHARE = 0.2
FIRST_RANDOM = 10  # rows. Fewer would test nothing

log = logging.getLogger("drtstudy")


@dataclass(frozen=True)
class Suggestions:
    listing: Listing
    places: np.ndarray  # in the listing, in the order in which to label them
    reasons: np.ndarray

    @property
    def drawn(self) -> np.ndarray:
        return self.reasons == RANDOM

    def sheet(self) -> pd.DataFrame:
        return self.listing.sheet(self.places).assign(**{CHOSEN_BY: self.reasons})


def suggestions(
    options: DataOptions,
    count: int,
    model: Model | None = None,
    random: int | None = None,
    objects: Objects = NO_OBJECTS,
    trust_code: bool = False,
) -> Suggestions:
    """`random` is the number of random rows among them, which by default suits the data."""
    if not 1 <= count <= MOST_SUGGESTIONS:
        raise InputError(f"The count is {count:,}, but must be from 1 to {MOST_SUGGESTIONS:,}.")
    if random is not None and not 0 <= random <= count:
        raise InputError(f"{random:,} random rows are asked for, but the count is {count:,}.")
    source, listing = _read(_as_the_model_read(options, model), objects)
    pool = _Pool(source, listing, count)
    other_tests = options.test or options.by_class or options.test_on == "any"
    has_test = listing.held_out.any() or other_tests
    count = min(count, pool.open_families)
    if random is None:
        random = 0 if has_test else pool.usual_random(count)
    drawn = pool.drawn(random)
    if model and len(model.training_rows) > pool.known.sum() and not has_test:
        log.warning(
            "The model has learned from %d labels, but this data has only %d. If the others are in "
            "tables of their own, pass those as --labels, or their rows may be offered again.",
            len(model.training_rows),
            pool.known.sum(),
        )
    unbiased = before_the_refit(model, trust_code) if model else None
    if model and not unbiased and (pool.tested.any() or has_test):
        log.warning(
            "The model was refitted on the test rows too, and its study is not at hand. So their "
            "labels have a small say in what is chosen."
        )
    chosen = pool.chosen(count - len(drawn), drawn, unbiased or model)
    if not (has_test or pool.is_tested_after(drawn, chosen)):
        log.warning(
            "Too few random rows will have a label for a study to test on them. It will test on "
            "chosen rows, whose scores mislead. Ask for more random rows, or give it a test file."
        )
    reasons = [RANDOM] * len(drawn) + ["doubt" if model else "coverage"] * len(chosen)
    # Evenly mixed, so that a file which is labelled only in part has its share of both.
    turns = [(np.arange(len(part)) + 0.5) / max(len(part), 1) for part in (drawn, chosen)]
    order = np.argsort(np.concatenate(turns), kind="stable")
    places = pool.places[np.concatenate([drawn, chosen])]
    return Suggestions(listing, places[order], np.array(reasons)[order])


class _Pool:
    """The listing's rows that take part, in the order of their keys, so that its own is no matter.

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
        for note in lookalike_notes(rows.labels[known]):
            log.warning("%s", note)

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


def _as_the_model_read(options: DataOptions, model: Model | None) -> DataOptions:
    if model is None:
        return options
    intake = model.description.intake
    own: dict[str, Any] = {}
    if intake.table and intake.table.named and intake.table.label_name != "(y)":
        own["label"] = intake.table.label_name
        own["text"] = intake.names[0] if intake.text else None
    if intake.backbone and not options.backbone:
        own["backbone"] = intake.backbone.name
        own["backbone_revision"] = intake.backbone.revision
        options = dataclasses.replace(
            options,
            text_prefix=intake.backbone.prefix or "none",
            image_size=[*(intake.backbone.image_size or ())],
        )
    unset = {key: value for key, value in own.items() if getattr(options, key) is None}
    return dataclasses.replace(options, **unset)


def _read(options: DataOptions, objects: Objects) -> tuple[Source, Listing]:
    """With the texts and the groups that a study would find."""
    source = opened("data", options.source, options, Path(), objects)[1]
    listing = listing_of(source)
    found: dict[str, Any] = {"text": text_column(listing.rows, options)}
    if listing.rows.groups is None:
        found["group"] = next(iter(listing.rows.likely_groups), None)
    found = {key: value for key, value in found.items() if value}
    if not found:
        return source, listing
    source = dataclasses.replace(source, options=dataclasses.replace(source.options, **found))
    return source, listing_of(source)
