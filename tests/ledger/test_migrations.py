import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest

from drtstudy.data.dataset import from_arrays
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.migrations.folders import check_same_centring
from drtstudy.study.cells import cells_of
from drtstudy.workflows.preparation import prepare
from drtstudy.workflows.request import read_request

STORED = Path(__file__).with_name("stored")


def opened(number):
    return Ledger.open(STORED / f"format-{number}" / "folder")


def continued(stored, *overrides):
    """The ledger as a run would find it. Nothing is written."""
    return prepare(read_request(stored / "study.yaml", stored / "folder", overrides)).ledger


def have_trials(ledger):
    tried = {record.spec.cell_id for record in ledger.records.values()}
    return {cell.name: cell.id in tried for cell in cells_of(ledger.header.study)}


def test_a_stored_cell_keeps_its_trials_under_a_new_name_and_gives_them_to_no_other():
    grids = "methods={raw: {}}", "sweeps={}", "training.label_noise={grid: [0.2, 0]}"
    assert have_trials(continued(STORED / "format-1", *grids)) == {
        "raw label_noise=0.2": False,
        "raw label_noise=0": True,
    }


def test_a_sweep_point_that_changes_under_its_name_has_no_trials():
    stored = STORED / "format-1"
    assert have_trials(continued(stored))["curve lambda=1"]
    assert not have_trials(continued(stored, "sweeps.curve.kappa=2"))["curve lambda=1"]


def test_a_stored_cell_that_is_dropped_and_comes_back_finds_its_trials(tmp_path):
    stored = shutil.copytree(STORED / "format-1", tmp_path / "stored")
    smaller = continued(stored, "methods={raw: {}}", "sweeps={}")
    assert list(have_trials(smaller)) == ["raw"]
    smaller.save_header()
    assert list(have_trials(continued(stored)).values()) == [True] * 5


def test_an_old_folder_has_an_empty_unlabelled_pool():
    ledger = opened(5)
    assert ledger.header.data["rows"].unlabelled == [0]
    assert ledger.source_rows("rows", 0, "unlabelled") == []


def test_the_cutoffs_of_a_pruned_search_are_read_under_their_old_name():
    judged = [r.spec for r in opened(3).records.values() if r.spec.rungs and r.spec.number >= 2]
    assert judged
    assert all(0 < spec.cutoffs[0] <= 1 for spec in judged)


@pytest.mark.parametrize(
    ("number", "offset", "scale", "refused"),
    [
        (1, 1e9, "none", True),
        (1, -1e9, "global", True),
        (1, 6e4, "none", False),
        (1, 1e9, "auto", False),
        (2, 1e9, "none", False),
    ],
)
def test_a_format_1_study_is_not_continued_under_another_centring(number, offset, scale, refused):
    ledger = opened(number)
    (facts,) = ledger.header.data.values()
    data = from_arrays(np.array([[offset, 0], [offset + 1, np.nan]]), np.arange(2))
    record = next(r for r in ledger.records.values() if r.spec.method == "raw")
    spec = dataclasses.replace(record.spec, settings={"preprocess.scale": scale})
    records = [dataclasses.replace(record, spec=spec)]
    if refused:
        with pytest.raises(InputError, match=r"earlier release.*Pass --redo raw, or"):
            check_same_centring(ledger.folder, facts, data, records)
    else:
        assert check_same_centring(ledger.folder, facts, data, records) is None


@pytest.mark.parametrize(("number", "suspected"), [(4, True), (5, False)])
def test_only_the_releases_that_misread_data_are_suspected_of_it(tmp_path, number, suspected):
    stored = shutil.copytree(STORED / f"format-{number}", tmp_path / "stored")
    with (stored / "rows.csv").open("a") as file:
        file.write("0.5,0.5,pale,a\n")
    with pytest.raises(InputError, match="It had 45 rows, and now has 46") as refusal:
        continued(stored)
    assert ("misread it" in str(refusal.value)) == suspected
