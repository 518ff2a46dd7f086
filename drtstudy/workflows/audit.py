"""Ranks a study's labels by how likely they are wrong, as its pick sees them out of fold."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from drtstudy.analysis.view import StudyView
from drtstudy.data.dataset import Dataset
from drtstudy.data.splits import units_of
from drtstudy.errors import InputError
from drtstudy.ledger.winner import pick_winner
from drtstudy.seeds import seed_for
from drtstudy.study.cells import cells_behind
from drtstudy.trial.refit import folds_of_all_rows
from drtstudy.trial.trial import Trial
from drtstudy.workflows.feasibility import too_many_rows
from drtstudy.workflows.replicates import check_trusted, stored_trial
from drtstudy.workflows.stored_data import stored_split_dataset

FOLDS = 5
PASSES = 3
MOST_TRAINING_ROWS = 10_000
UNLIKELY = 0.2  # of the likeliest class's probability. Such a label does not train the next pass

log = logging.getLogger("drtstudy")


def suspects(view: StudyView, dataset: str | None, data: object, trust_code: bool) -> pd.DataFrame:
    winner = pick_winner(view.header, view.cells, None, dataset)
    spec = winner.record.spec.without_label_noise()
    check_trusted(cells_behind(view.ledger.header.study, winner.cell, spec), trust_code)
    split_data = stored_split_dataset(view.ledger, spec.dataset, data)
    rows = split_data.data
    # Even a study of new classes has its labels judged by their own classmates.
    split_data = replace(split_data, units=units_of(rows, by_class=False), unseen_classes=False)
    log.info("Judging %s labels by %s, out of fold.", f"{len(rows.x):,}", winner.cell.name)
    with stored_trial(view.ledger, winner.cell, spec, split_data) as trial:
        own, likeliest = _judged(trial)
    names = np.array([*rows.classes, None], dtype=object)
    frame = pd.DataFrame(
        {"label": names[rows.labels], "suggested": names[likeliest], "score": 1 - own}
    )
    frame.index = pd.Index(_row_names(rows), name="row")
    return frame.sort_values("score", ascending=False, kind="stable")


def _row_names(data: Dataset) -> list[int | str]:
    """Those of a test file begin with `test:`."""
    if data.positions is not None or data.names is None:
        return data.source_rows(np.arange(len(data.x))).tolist()
    first = len(data.x) - data.test_rows * data.test_apart
    return [*data.names[:first], *(f"test:{name}" for name in data.names[first:])]


def _judged(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    """Each label's probability and each row's likeliest class, or NaN and −1 for a lone row."""
    labels = trial.split_data.data.labels
    rows = np.arange(len(labels))
    trusted = np.ones(len(labels), bool)
    total = np.zeros((len(labels), len(trial.split_data.data.classes)), np.float32)
    for number in range(PASSES):
        total += _out_of_fold(trial, trusted, seed_for(trial.spec.seed, "audit", number))
        trusted = ~(total[rows, labels] < UNLIKELY * total.max(axis=1))
        # A rare class may look unlikely throughout, and must still be learned.
        trusted |= (np.bincount(labels, trusted) < np.bincount(labels) / 2)[labels]
    own = total[rows, labels] / PASSES
    return own.astype(float), np.where(np.isnan(own), -1, total.argmax(axis=1))


def _out_of_fold(trial: Trial, trusted: np.ndarray, seed: int) -> np.ndarray:
    data = trial.split_data.data
    rows = np.arange(len(data.labels))
    most = MOST_TRAINING_ROWS
    while any(too_many_rows(spec, most) for spec in trial.spec.member_specs or [trial.spec]):
        most //= 2
    sample = np.sort(np.random.default_rng(seed).permutation(rows[trusted])[:most])
    folds = folds_of_all_rows(trial, sample, FOLDS, seed)
    if not folds:
        raise InputError("No class has two independent rows, so no label can be judged by another.")
    probabilities = np.full((len(rows), len(data.classes)), np.nan, np.float32)
    held_out = trial.on(sample, folds, rows).out_of_fold()
    weights = held_out[0].confidence_weights
    assert weights is not None
    for on in held_out:
        probabilities[on.pool.rows] = on.evidence[0].by_class(weights, np.arange(len(data.classes)))
    return probabilities
