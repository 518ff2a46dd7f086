"""A study's rounds, what a budget or an interruption leaves of them, and its later replicates."""

import itertools
import signal
from collections import Counter
from datetime import timedelta

import numpy as np
import pytest

import drtstudy
from drtstudy.ledger.folder import Ledger
from drtstudy.signals import OutOfTime, ended_in_time
from drtstudy.study.durations import seconds_in
from drtstudy.study.parse import read_study
from drtstudy.study.rounds import rounds_of
from drtstudy.trial.run import TrialRunner
from drtstudy.workflows.budget import Budget
from tests.own_data import call
from tests.studies import (
    assert_mirrored,
    assert_same_results,
    essence,
    only,
    run,
    run_in_memory,
    run_tracked,
    write,
)

STUDY = only(
    *("raw", "logistic", "drt", "ensemble"),
    data={"source": "wine"},
    search={"metric": "brier", "trials": 4, "startup": 2, "batch": 2},
    stress={"noise": 1},
    sweeps={"curve": {"from": "drt", "lambda": {"grid": [0.5, 1.0]}}},
    first_replicates=1,
)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return run(STUDY, tmp_path_factory.mktemp("unbroken"))


def time_by_trials(monkeypatch, folder):
    """Each trial that a run adds to the folder takes a second."""
    before = {*folder.glob("trials/*.json")}
    seen = set()

    def used(budget):
        seen.update(folder.glob("trials/*.json"))
        return len(seen - before)

    monkeypatch.setattr(Budget, "used", property(used))


def test_the_rounds_go_from_the_quick_methods_to_the_whole_study():
    study = read_study(STUDY | {"search": STUDY["search"] | {"trials": 9}})
    found = [(len(r.methods), r.trials, r.replicates, r.extras) for r in rounds_of(study)]
    early = [(3, 0, 1, []), *((4, trials, 1, []) for trials in (0, 2, 4, 8))]
    assert found == [*early, (4, 9, 1, ["noise"]), (4, 9, 2, ["noise"])]


def test_a_study_of_one_training_each_runs_no_trial_twice():
    assert len(rounds_of(read_study(only("drt", search={"trials": 0}, replicates=1)))) == 1


def test_a_study_that_budgets_stop_and_continue_equals_an_unbroken_one(
    unbroken, tmp_path, monkeypatch
):
    shown = []
    for _ in range(20):
        time_by_trials(monkeypatch, tmp_path)
        results = run(STUDY, tmp_path, budget=5)
        if results.complete:
            break
        searched = results.summary().set_index("cell").trials
        assert searched.get("drt", searched["logistic"]) == searched["logistic"]
        assert results.model(results.best_cell()).predict(np.ones((1, 13))).shape == (1,)
        shown.append(results.view.round)
    assert len({repr(reach) for reach in shown}) >= 3
    assert_same_results(results, unbroken)
    assert essence(Ledger.open(tmp_path).records) == essence(unbroken.view.ledger.records)
    files = [{p.name for p in own.glob("*/*")} for own in (tmp_path, unbroken.folder)]
    assert files[0] == files[1]


def test_a_budget_too_short_runs_the_first_round_and_says_so(tmp_path, capsys):
    arguments = "--out", tmp_path / "out", "--in-process", "--no-report"
    status, out, errors = call(capsys, "run", write(STUDY, tmp_path), *arguments, "--budget=0.01s")
    assert status == 0
    assert "The budget of 0.01s is too short for the first round" in errors
    assert "with the quick methods at their first settings, before the stresses" in out
    assert drtstudy.load(tmp_path / "out").summary().cell.tolist() == [
        "raw",
        "logistic",
        "ensemble",
    ]


@pytest.mark.parametrize(
    ("names", "rows"),
    [(["wine"], {"raw", "logistic"}), (["wine", "iris"], {"wine", "iris"})],
)
def test_a_log_gets_the_leaders_so_far_of_every_data_set(names, rows, tmp_path, capsys):
    study = {"datasets": {name: {} for name in names}, "methods": ["raw", "logistic"], "splits": 1}
    study |= {"search": {"trials": 4, "repeats": 1}, "replicates": 1, "stress": {}}
    arguments = "--out", tmp_path / "out", "--in-process", "--no-report"
    _, _, errors = call(capsys, "run", write(study, tmp_path), *arguments)
    _, _, leaders = errors.partition("The leaders so far")
    assert rows <= set(leaders.partition("Next")[0].split())


@pytest.mark.system
@pytest.mark.parametrize("packs", [3, 5, 12])
def test_an_interruption_after_the_first_round_leaves_a_model(tmp_path, monkeypatch, packs):
    calls = itertools.count()
    run_pack = TrialRunner.run_pack

    def interrupted(*arguments):
        if next(calls) == packs:
            raise KeyboardInterrupt
        return run_pack(*arguments)

    monkeypatch.setattr(TrialRunner, "run_pack", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(STUDY, tmp_path / "out", budget="1h")
    model = drtstudy.export(tmp_path / "out", tmp_path / "model")
    data = drtstudy.load_data(drtstudy.load(tmp_path / "out"))
    assert (model.predict(data.x) == model.classes[data.labels]).mean() > 0.8


def test_a_finished_study_keeps_its_pick_while_it_is_extended(tmp_path, monkeypatch):
    study = only("raw", "logistic", data={"source": "wine"}, search={"trials": 2})
    finished = run(study, tmp_path)
    time_by_trials(monkeypatch, tmp_path)
    longer = run(study, tmp_path, overrides={"search.trials": 40}, budget=3)
    assert not longer.complete
    assert_same_results(longer, finished)


@pytest.mark.system
def test_mlflow_holds_an_early_round_until_a_later_one_replaces_it(tmp_path):
    run_tracked(STUDY, tmp_path, budget=0.01)
    assert_mirrored(tmp_path)
    run_tracked(STUDY, tmp_path)
    assert_mirrored(tmp_path)


def test_a_trial_is_ended_when_the_time_is_up():
    left = iter([1, 0])
    with pytest.raises(OutOfTime), ended_in_time(lambda: next(left)):
        signal.pause()
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


def test_a_time_is_read_as_people_write_it():
    written = ["90", "90s", "1.5m", "1m30s", "1 min 30 sec", "0.025H"]
    assert list(map(seconds_in, written)) == pytest.approx([90] * len(written))
    assert not any(map(seconds_in, ["", "0", "-5", "2 days", "m", "1:30", "1e3", "1.2.3", "5ms"]))


@pytest.mark.parametrize("budget", ["soon", 0, timedelta(0)])
def test_a_budget_that_is_no_time_is_refused(budget, tmp_path):
    with pytest.raises(drtstudy.InputError, match="Write a time, as in 90s, 2m or 1h30m"):
        run(STUDY, tmp_path, budget=budget)
    with pytest.raises(drtstudy.InputError, match=r"budget is .* Write a time"):
        read_study(STUDY | {"budget": str(budget)})


def replicates_of(methods, **changes):
    study = only(methods=methods, train_per_class=20, replicates=3, first_replicates=1, **changes)
    return Counter(record.spec.method for record in run_in_memory(study).records.values())


def test_later_replicates_skip_only_what_validation_finds_clearly_behind():
    blind = {"objective": "raw", "preprocess": {"pca": 1}}
    methods = {"baseline": blind, "raw": {}, "copy": {"objective": "raw"}, "blind": blind}
    assert replicates_of(methods) == {"baseline": 3, "raw": 3, "copy": 3, "blind": 1}


def test_a_method_that_is_not_behind_under_the_stress_keeps_its_replicates():
    methods = {"raw": {}, "blind": {"objective": "raw", "preprocess": {"pca": 1}}}
    assert replicates_of(methods, stress={"noise": 1000}) == {"raw": 3, "blind": 3}


def test_a_failing_method_costs_a_continued_study_no_finished_work(tmp_path, monkeypatch):
    def solve(*arguments):
        raise ValueError("it cannot")

    monkeypatch.setattr("drtstudy.methods.lda.Lda.solve", solve)
    study = only("raw", "lda", "drt", data={"source": "wine"}, search={"trials": 3, "startup": 1})
    for _ in range(8):
        time_by_trials(monkeypatch, tmp_path)
        results = run(study, tmp_path, budget=3)
        assert results.best_cell() != "lda"
    assert not results.view.remaining


def test_the_first_rounds_do_not_wait_for_ray(tmp_path):
    """Ray cannot be imported in this test."""
    with pytest.raises(ImportError, match="ray"):
        drtstudy.run(STUDY, tmp_path, progress=False, report=False)
    assert "pick" in drtstudy.load(tmp_path).leaderboard().index
