import numpy as np
import pandas as pd

from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import Outcome, Record
from drtstudy.study.cells import cells_of
from drtstudy.workflows.preparation import pool_arrays
from tests.studies import assert_same_results, only, prepared, run


def written(study, folder):
    """With its header and its first pools, and no trial."""
    ready = prepared(study)
    ledger = Ledger(folder, ready.ledger.header, {})
    ledger.save_header()
    for name, split_data in ready.split_datasets.items():
        ledger.save_pools(name, 0, pool_arrays(split_data, 0))
    return Ledger.open(folder)


def test_the_rows_of_every_pool_are_named_without_the_data(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    frame["label"] = list("xyz") * 10
    frame.index = [f"row {number}" for number in range(30)]
    ledger = written(only("raw", data={"source": frame, "label": "label"}), tmp_path)
    ((name, facts),) = ledger.header.data.items()
    named = []
    for pool in ("train", "validation", "test"):
        rows = ledger.source_rows(name, 0, pool)
        labels = ledger.pools(name, 0)[f"{pool}_labels"]
        assert frame.label[rows].tolist() == [facts.classes[label] for label in labels]
        named += rows
    assert sorted(named) == sorted(frame.index)
    assert ledger.source_rows(name, 0, "unlabelled") == []


def test_the_validation_scores_of_a_search_trial_are_stored_copied_and_deleted(tmp_path):
    ledger = written(only("raw", data="iris"), tmp_path)
    (cell,) = cells_of(ledger.header.study)
    spec = cell.trial(0, "search", 0, cell.start(), 0)
    scores = np.arange(6, dtype=np.float32).reshape(3, 2).T  # which is not contiguous
    rows = {"val_rows": np.array([7, 9]), "val_classes": np.arange(3), "val_scores": scores}
    ledger.add(Outcome(Record(spec, "complete", 0, 0), rows))
    np.testing.assert_equal(Ledger.open(tmp_path).rows(spec), rows)
    assert set(tmp_path.glob("trials/*")) < set(ledger.files())
    ledger.delete(spec.key)
    assert not list(tmp_path.glob("trials/*"))


def test_search_trials_that_a_power_cut_left_empty_are_run_again(tmp_path):
    study = only("lda", replicates=1)
    whole = run(study, tmp_path / "whole")
    first, second, third = sorted(run(study, tmp_path / "cut").folder.glob("trials/search*.json"))[
        :3
    ]
    first.write_bytes(b"")
    second.write_bytes(bytes(4096))
    third.with_suffix(".safetensors").write_bytes(b"")
    assert len(Ledger.open(tmp_path / "cut").records) == len(whole.trials) - 3
    assert_same_results(whole, run(study, tmp_path / "cut"))
