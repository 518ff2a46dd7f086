"""Inputs that have broken other study runners. test_faults and test_mlflow hold more of them."""

import shutil
import subprocess

import pytest

import drtstudy
from drtstudy.cli.progress import ProgressDisplay
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.tracking.uris import sqlite_uri
from drtstudy.workflows.request import read_request
from drtstudy.workflows.run import run_study
from tests.runners.hosts import AS_ROOT, namespaces_missing
from tests.studies import (
    COMMAND,
    assert_mirrored,
    assert_same_results,
    only,
    run,
    run_tracked,
    write,
)

TWO_BY_FOUR = only("drt", "mcml", search={"trials": 4, "startup": 1, "batch": 1}, replicates=0)


class InterruptAfterThree(ProgressDisplay):
    def advance(self, record, schedule):
        if len(schedule.ledger.records) == 3:
            raise KeyboardInterrupt


@pytest.mark.system
def test_two_cells_of_four_trials_interrupted_after_three_then_finished_then_raised(tmp_path):
    out = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        run_study(read_request(TWO_BY_FOUR, out, []), InterruptAfterThree(False))
    assert len(Ledger.open(out).records) == 3
    resumed = run_tracked(TWO_BY_FOUR, out)
    assert resumed.trials.cell.value_counts().to_dict() == {"drt": 4, "mcml": 4}
    assert_same_results(run(TWO_BY_FOUR, tmp_path / "unbroken"), resumed)
    assert_mirrored(out)

    finished = Ledger.open(out).records
    run_tracked(TWO_BY_FOUR, out)
    assert Ledger.open(out).records == finished
    run_tracked(TWO_BY_FOUR, out, overrides={"search.trials": 5})
    raised = Ledger.open(out).records
    assert {key: raised[key] for key in finished} == finished
    assert [raised[key].spec.number for key in raised.keys() - finished.keys()] == [4, 4]


def test_a_removed_choice_is_refused_by_name(finished, tmp_path):
    out = shutil.copytree(finished.folder, tmp_path / "out")
    with pytest.raises(InputError, match=r"training\.batch_size = \{choices: \[32, full\]\}"):
        run(only("drt", training={"steps": 12, "batch_size": {"choices": [32]}}), out)


@pytest.mark.system
def test_odd_labels_run_and_a_label_of_300_characters_is_refused(tmp_path):
    labels = ["a/b", "../up", "..", "me@here"]
    results = run_tracked(
        only(methods={label: {"objective": "raw"} for label in labels}), tmp_path / "out"
    )
    assert list(results.summary().method) == labels
    assert_mirrored(tmp_path / "out")
    with pytest.raises(InputError, match="needs a name of 1 to 100"):
        drtstudy.run(only(methods={"x" * 300: {"objective": "raw"}}), tmp_path / "long")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.system
def test_two_studies_of_one_name_start_at_once_on_a_new_database_and_stay_apart(forks, tmp_path):
    uri, study = sqlite_uri(tmp_path / "new" / "runs.db"), write(only("raw"), tmp_path)
    flags = ["--in-process", "--tracking-uri", uri]
    drivers = [
        forks.start(
            "run",
            study,
            "--out",
            tmp_path / str(seed),
            "--set",
            f"seed={seed}",
            *flags,
            mlflow=True,
        )
        for seed in (1, 2)
    ]
    for driver in drivers:
        _, errors = driver.communicate(timeout=300)
        assert driver.returncode == 0, errors
        assert "MLflow is behind" not in errors
    run_tracked(study, tmp_path / "1", tracking_uri=uri, overrides={"seed": 1, "replicates": 3})
    for folder in (tmp_path / "1", tmp_path / "2"):
        assert_mirrored(folder, uri=uri)


@pytest.mark.system
@pytest.mark.skipif(bool(namespaces_missing()), reason="needs a mount namespace")
def test_a_full_disk_stops_the_study_cleanly_and_it_ends_elsewhere(tmp_path):
    study = write(only("drt", network={"hidden": [2000]}, replicates=8), tmp_path)
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=4m x disk; "$@"; status=$?; cp -r disk/out .; exit $status'
    arguments = [*COMMAND, "run", study, "--out", "disk/out", "--in-process"]
    done = subprocess.run(
        ["unshare", *AS_ROOT, "--mount", "sh", "-c", script, "-", *arguments],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "No space left on device. Finished trials are kept" in done.stderr
    assert "Traceback" not in done.stderr
    kept = Ledger.open(tmp_path / "out").records
    assert 0 < len(kept) < 13
    assert_same_results(run(study, tmp_path / "unbroken"), run_tracked(study, tmp_path / "out"))
    lasting = {key: record for key, record in kept.items() if not record.spec.provisional}
    assert lasting.items() <= Ledger.open(tmp_path / "out").records.items()
    assert_mirrored(tmp_path / "out")
