"""Chooses the rows to label next."""

import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from drtstudy.data.notes import lookalike_notes
from drtstudy.errors import InputError
from drtstudy.inputs.listing import Listing, listing_of
from drtstudy.inputs.source import Source
from drtstudy.inputs.sources import opened
from drtstudy.inputs.tables.roles import CHOSEN_BY
from drtstudy.inputs.tables.sheets import RANDOM
from drtstudy.models.fitted import Model
from drtstudy.settings.data import NO_OBJECTS, DataOptions, Objects
from drtstudy.workflows.candidates import Candidates
from drtstudy.workflows.defaults import text_column
from drtstudy.workflows.origins import before_the_refit

MOST_SUGGESTIONS = 5000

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
    pool = Candidates(source, listing, count)
    for note in lookalike_notes(filter(None, listing.rows.labels)):
        log.warning("%s", note)
    other_tests = options.test or options.by_class or options.test_on == "any"
    has_test = listing.held_out.any() or other_tests
    count = min(count, pool.open_families)
    if random is None:
        random = 0 if has_test else pool.usual_random(count)
    drawn = pool.drawn(random)
    judge = _judge(model, pool, bool(has_test), trust_code) if model else None
    chosen = pool.chosen(count - len(drawn), drawn, judge)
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


def _judge(model: Model, pool: Candidates, has_test: bool, trust_code: bool) -> Model:
    """The form of the model whose doubts count."""
    if len(model.training_rows) > pool.known.sum() and not has_test:
        log.warning(
            "The model has learned from %d labels, but this data has only %d. If the others are in "
            "tables of their own, pass those as --labels, or their rows may be offered again.",
            len(model.training_rows),
            pool.known.sum(),
        )
    unbiased = before_the_refit(model, trust_code)
    if not unbiased and (pool.tested.any() or has_test):
        log.warning(
            "The model was refitted on the test rows too, and its study is not at hand. So their "
            "labels have a small say in what is chosen."
        )
    return unbiased or model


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
