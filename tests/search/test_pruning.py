import random
from dataclasses import replace

import pytest

import drtstudy
from drtstudy.ledger.searches import optuna_study
from drtstudy.ledger.selection import Tried
from drtstudy.ledger.status import statuses
from drtstudy.measures import MEASURES
from drtstudy.search.history import History
from drtstudy.study.cells import cells_of
from drtstudy.study.parse import read_study
from drtstudy.study.plan import SearchOptions
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.workspace import make_workspace
from tests.own_data import call
from tests.studies import (
    assert_mirrored,
    assert_same_results,
    essence,
    mlflow_runs,
    only,
    prepared,
    records_of,
    run,
    run_in_memory,
    run_tracked,
)

pytestmark = pytest.mark.xdist_group("pruning")

SEARCH = {"trials": 8, "startup": 4, "batch": 2, "prune": True, "prune_at": [0.25, 0.5]}
NOISY = {"steps": 12, "dropout": 0.1, "input_noise": 0.1, "batch_size": 32}


def pruning(*methods, search=None, **changes):
    study = only(*methods, search=SEARCH | (search or {}), training=NOISY, replicates=1)
    return study | {"data": {"source": "wine"}} | changes


def runner_of(study):
    ready = prepared(study)
    return TrialRunner(make_workspace(ready.ledger.header.study, ready.split_datasets))


@pytest.fixture(scope="module")
def ledger():
    return run_in_memory(pruning("drt", "dml", "softmax", "mcml", "lda"))


def test_every_network_is_pruned_by_one_rule_and_nothing_else_is(ledger):
    for status in statuses(ledger.header, ledger.records):
        states = [record.state for record in status.search]
        assert len(states) == 8
        assert ("pruned" in states) == (status.cell.method.label != "lda")
        assert states[:2] == ["complete", "complete"]
        assert status.best.state == "complete"
        assert [(r.state, r.checks) for r in status.replicates] == [("complete", [])]
        for record in status.search:
            behind = [
                cutoff is not None and s < cutoff
                for s, cutoff in zip(record.checks, record.spec.cutoffs, strict=False)
            ]
            assert behind == [False] * (len(behind) - 1) + [record.state == "pruned"][: len(behind)]
            if record.state == "pruned":
                assert record.measures == {"val_accuracy": record.checks[-1]}
                assert record.steps[-1] + 1 == record.facts["pruned_at_step"] == 3 * len(behind)


def test_the_order_in_which_trials_end_changes_nothing(ledger):
    shuffled = records_of(pruning("drt", "softmax"), order=random.Random(0).randrange)
    assert essence(shuffled) == essence({key: ledger.records[key] for key in shuffled})


def test_a_trial_that_is_not_pruned_equals_one_that_was_never_looked_at(ledger):
    runner = runner_of(pruning("drt"))
    watched = [r for r in ledger.records.values() if r.checks and r.state == "complete"]
    for record in watched:
        twin = runner.run(replace(record.spec, rungs=[], cutoffs=[])).record
        assert (twin.measures, twin.losses, twin.checks) == (record.measures, record.losses, [])
    assert len(watched) >= 8


@pytest.mark.parametrize("protocol", [{}, {"validation": "cv", "folds": 2}])
@pytest.mark.parametrize(
    "metric",
    ["balanced_accuracy", "map_at_r", "eer", "verification_accuracy"],
)
def test_a_rung_judges_the_searched_measure_in_its_own_direction(metric, protocol):
    frozen = {"steps": 4, "lr": 1e-12}  # so that the score at a rung is the final one
    study = pruning("mcml", search={"metric": metric}, training=frozen, **protocol)
    runner, (cell,) = runner_of(study), cells_of(read_study(study))

    def with_cutoff(cutoff):
        spec = replace(cell.trial(0, "search", 0, cell.start(), 0), rungs=[0.5], cutoffs=[cutoff])
        return runner.run(spec).record

    free = with_cutoff(None)
    if not protocol:
        assert free.checks == [pytest.approx(free.measures[f"val_{metric}"])]
    assert with_cutoff(free.checks[0]).state == "complete"
    assert with_cutoff(free.checks[0] + 1e-6 * MEASURES[metric].sign).state == "pruned"


@pytest.mark.parametrize(
    ("metric", "keep", "cutoffs"),
    [("knn_accuracy", 0.25, [0.4, 0.9]), ("knn_accuracy", 1, [0.1, 0.6]), ("eer", 0.5, [0.3, 0.6])],
)
def test_a_cutoff_is_the_last_score_in_the_best_share(ledger, metric, keep, cutoffs):
    some = next(r for r in ledger.records.values() if r.checks)
    checks = [0.1], [0.5, 0.9, 0.9], [0.2], [0.4, 0.6], [0.3], [None]
    earlier = [replace(some, state="pruned", checks=c) for c in checks] + [
        replace(some, state="failed", checks=[1, 1, 1])
    ]
    search = SearchOptions(metric=[metric], prune=True, prune_keep=keep)
    study = replace(ledger.header.study, search=search)
    history = History(study, cells_of(study)[0])
    history.add(earlier)
    assert history.cutoffs() == [*cutoffs, None]


def heard(study, cell, records):
    return optuna_study(study, cell, [Tried.of(study, cell, record) for record in records])


def test_optuna_hears_how_far_each_trial_got(ledger):
    status = statuses(ledger.header, ledger.records)[0]
    records = [
        *status.search,
        replace(status.search[0], state="failed", checks=[], measures={}),
    ]
    trials = heard(ledger.header.study, status.cell, records).trials
    for trial, record in zip(trials, records, strict=True):
        assert (trial.state.name == "COMPLETE") == (record.state == "complete")
        if record.state != "complete":
            assert list(trial.intermediate_values.values()) == record.checks


def test_optuna_hears_that_a_lower_error_is_better(ledger):
    status, study = statuses(ledger.header, ledger.records)[0], ledger.header.study
    by_error = replace(study, search=replace(study.search, metric=["eer"]))
    records = [replace(status.search[0], state="pruned", checks=[eer]) for eer in (0.1, 0.4)]
    search = heard(by_error, status.cell, records)
    assert search.direction.name == "MAXIMIZE"
    assert [trial.intermediate_values[0] for trial in search.trials] == [-0.1, -0.4]


@pytest.mark.system
def test_a_pruned_study_is_stored_extended_mirrored_and_shown(tmp_path, capsys):
    run(pruning("drt", search={"trials": 3}, replicates=0), tmp_path / "grown")
    grown = run(pruning("drt"), tmp_path / "grown")
    whole = run_tracked(pruning("drt"), tmp_path / "whole")
    assert_same_results(drtstudy.load(grown.folder), whole)
    pruned = whole.trials[whole.trials.state == "pruned"]
    assert whole.complete
    assert len(pruned)
    assert not (pruned.chosen | pruned.pareto).any()
    assert (whole.summary().pruned[0], whole.summary().failed[0]) == (len(pruned), 0)
    assert any(f"pruned: {len(pruned)}." in note for note in whole.notes)
    assert "pruned" in call(capsys, "status", whole.folder)[1]
    listed = call(capsys, "results", whole.folder, "--trials")[1]
    assert f"pruned at {pruned.pruned_at_step.iloc[0]:.0f}" in listed
    assert_mirrored(whole.folder)
    runs = [r for r in mlflow_runs(whole.folder)[2] if r.data.tags["state"] == "pruned"]
    assert sorted(r.data.metrics["rung_accuracy"] for r in runs) == sorted(pruned.val_accuracy)
    with pytest.raises(drtstudy.InputError, match=r"search\.prune = true"):
        run(pruning("drt", search={"prune": False}), whole.folder)


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"prune": True, "metric": ["knn_accuracy", "eer"]}, "Pareto"),
        ({"prune": True, "prune_at": [0.5, 0.2]}, "rising"),
        ({"prune": True, "prune_at": [1]}, "0.95"),
        ({"prune_keep": 0.5}, "no effect"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(search, message):
    with pytest.raises(drtstudy.InputError, match=message):
        read_study({"data": "wine", "search": search})
