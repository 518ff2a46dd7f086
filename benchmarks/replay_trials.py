"""Reads a file of `replay_table.py`, with each trial's confidence calibrated as a study would."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from cases import CASES, WORK, Case
from scipy.special import softmax

from drtstudy.models.confidence import Evidence, fit_weights
from drtstudy.models.mixing import row_shares

TABLE = WORK / "replay"


@dataclass(frozen=True)
class Table:
    case: Case
    trials: list[dict[str, Any]]
    val: np.ndarray  # probabilities, as (trials, sets of folds, rows, classes)
    test: np.ndarray  # (trials, rows, classes)
    val_labels: np.ndarray
    test_labels: np.ndarray
    folds: np.ndarray  # of each row, in the first set

    def of(self, method: str) -> np.ndarray:
        return np.flatnonzero([trial["method"] == method for trial in self.trials])

    @cached_property
    def score(self) -> np.ndarray:
        """Each trial's balanced accuracy on the test rows, in per cent."""
        return 100 * accuracy(self.test, self.test_labels)

    @cached_property
    def errors(self) -> np.ndarray:
        """On validation, as (trials, sets of folds)."""
        return 1 - accuracy(self.val, self.val_labels)

    @cached_property
    def row_briers(self) -> np.ndarray:
        return row_briers(self.val, self.val_labels)

    @cached_property
    def briers(self) -> np.ndarray:
        return self.row_briers @ row_shares(self.val_labels, balanced=True)

    @cached_property
    def test_briers(self) -> np.ndarray:
        return row_briers(self.test, self.test_labels) @ row_shares(self.test_labels, balanced=True)


def accuracy(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return (probabilities.argmax(axis=-1) == labels) @ row_shares(labels, balanced=True)


def row_briers(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    truth = np.eye(probabilities.shape[-1], dtype=np.float32)[labels]
    return np.square(probabilities - truth).sum(axis=-1) / 2


def tables() -> list[Table]:
    paths = ((case, TABLE / f"{case.name}-{size}.npz") for case in CASES for size in case.sizes)
    return [_read(case, path) for case, path in paths if path.exists()]


def _read(case: Case, path: Path) -> Table:
    stored = np.load(path)
    val = stored["val"].astype(np.float32)
    classes = np.unique(stored["val_labels"])
    val_labels, test_labels = (classes.searchsorted(stored[f"{p}_labels"]) for p in ("val", "test"))
    kept = path.with_suffix(".weights.npy")
    if not kept.exists():
        np.save(kept, [_calibration(cues[0], val_labels) for cues in val])
    weights = np.load(kept).astype(np.float32)
    return Table(
        case,
        json.loads(str(stored["trials"])),
        softmax(np.einsum("tsrck,tk->tsrc", val, weights), axis=-1),
        softmax(np.einsum("trck,tk->trc", stored["test"].astype(np.float32), weights), axis=-1),
        val_labels,
        test_labels,
        stored["folds"][0],
    )


def _calibration(cues: np.ndarray, labels: np.ndarray) -> np.ndarray:
    classes = torch.arange(cues.shape[1]).expand(len(cues), -1)
    return fit_weights([(Evidence(classes, torch.tensor(cues).double()), torch.tensor(labels))])
