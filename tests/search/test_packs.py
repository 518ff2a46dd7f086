"""Which trials share a pack, and that a study's promises hold for them."""

import numpy as np
import pytest

from drtstudy.learning.packs.pack import train_together
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import Record
from drtstudy.search.schedule import Schedule
from drtstudy.trial.run import TrialRunner
from tests.studies import (
    assert_same_results,
    essence,
    last_round,
    only,
    prepared,
    records_of,
    run,
    tiny,
    without_early_rounds,
)

FIXED = {"search": {"trials": 0}, "training": {"steps": 12}}


def packs_of(study, gpus=False):
    schedule = last_round(study)
    if gpus:
        schedule.use_gpus()
    return list(iter(schedule.next_pack, None))


def sizes(study, gpus=False):
    return [len(pack.trials) for pack in packs_of(study, gpus)]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [8, 8, 9]),
        ({"resources": {"pack": 20}}, [12, 13]),
        ({"resources": {"pack": 0}}, [1] * 25),
        ({"resources": {"time_limit": 60}}, [1] * 25),
        ({"training": {"steps": 200_000}}, [1] * 25),  # long trials are spread over a cluster
        ({"training": {"steps": 12, "dropout": 0.1}}, [1] * 25),
        ({"methods": ["lda"]}, [1] * 25),
    ],
)
def test_the_study_alone_fixes_the_packs(changes, expected):
    assert sizes(only("drt", **FIXED | {"replicates": 25} | changes)) == expected


def test_a_pack_holds_only_so_much_training_data(tmp_path):
    np.savez(tmp_path / "wide.npz", X=np.eye(2500, dtype=np.float32), y=np.arange(2500) % 2)
    data = {
        "source": str(tmp_path / "wide.npz"),
        "test_fraction": 0.02,
        "validation_fraction": 0.02,
    }
    study = only("dml", **FIXED, data=data, train_per_class="all", replicates=10)
    study["preprocess"] = {"pca": "none"}
    assert max(sizes(study | {"training": {"steps": 2, "batch_size": 8}})) == 3


def test_an_error_in_the_joint_step_fails_only_the_trial_that_causes_it(monkeypatch, tmp_path):
    def fussy(stops):
        stops = list(stops)
        if any(member.settings.lr == 0.5 for member, _ in stops):
            raise RuntimeError("not this one")
        train_together(stops)

    monkeypatch.setattr("drtstudy.trial.run.train_together", fussy)
    sweeps = {"rate": {"from": "drt", "training": {"lr": {"grid": [0.01, 0.5]}}}}
    results = run(only("drt", **FIXED, sweeps=sweeps), tmp_path)
    assert list(results.summary().state) == ["done", "done", "failed"]


@pytest.mark.parametrize(("before", "after"), [(0, "auto"), ("auto", 0)])
def test_a_trial_that_is_scored_again_is_trained_as_it_was(before, after, tmp_path):
    study = tiny(methods=["drt"], search={"trials": 0}, training={"steps": 60, "lr": 0.03})
    stress = {"stress": {"noise": {"size": 1}}}
    whole = run(study | stress | {"resources": {"pack": before}}, tmp_path / "whole")
    run(study | {"resources": {"pack": before}}, tmp_path / "later")
    later = run(study | stress | {"resources": {"pack": after}}, tmp_path / "later")
    assert later.trials["test_noise/1"].equals(whole.trials["test_noise/1"])


def test_a_searchs_batch_and_a_sweeps_points_share_packs():
    assert sizes(only("drt", search={"trials": 9, "startup": 5, "batch": 3})) == [6]
    own, swept = packs_of(tiny(methods=["drt"], **FIXED))
    assert {spec.phase for spec in own.trials} == {"replicate"}
    assert [spec.settings["lambda"] for spec in swept.trials] == [0.5, 0.5, 1.0, 1.0]


def test_a_gpu_gets_large_packs_of_networks_and_under_auto_no_light_round():
    def placed(**changes):
        study = only("drt", "lda", **FIXED | {"replicates": 300} | changes)
        return {(p.trials[0].method, p.gpu, len(p.trials)) for p in packs_of(study, gpus=True)}

    on_gpu = {("drt", True, 150), ("lda", False, 1)}
    assert placed() == {("drt", False, 10), ("lda", False, 1)}
    assert placed(resources={"gpu": 0.5}) == placed(training={"steps": 3000}) == on_gpu


def test_a_gpus_packs_cross_cells_repeats_and_splits_but_not_shapes():
    methods = {"drt": {"kappa": {"grid": [3, 5]}, "training": {"steps": {"grid": [10, 20]}}}}
    search = {"trials": 4, "startup": 2, "batch": 2, "repeats": 3}
    study = only(methods=methods, search=search, splits=2, replicates=3, resources={"gpu": 1})
    packs = packs_of(study | {"training": {}}, gpus=True)
    assert [len(pack.trials) for pack in packs] == [8, 8, 16, 16]
    for pack, searches in zip(packs, [4, 4, 8, 8], strict=True):
        assert len({(spec.cell_id, spec.split, spec.repeat) for spec in pack.trials}) == searches
        assert len({spec.settings["training.steps"] for spec in pack.trials}) == 1


def test_a_gpus_packs_are_the_same_in_any_order_and_after_any_interruption():
    search = {"trials": 6, "startup": 2, "batch": 2, "repeats": 2}
    study = tiny(methods=["drt", "dml"], search=search, splits=2, resources={"gpu": 1, "pack": 5})
    rng = np.random.default_rng(0)

    def packs_run(ledger, lost):
        """Each outcome is lost with this chance, and the run then begins again."""
        seen = set()
        while (schedule := Schedule(ledger)).remaining:
            schedule.use_gpus()
            running = []
            while schedule.remaining:
                running += iter(schedule.next_pack, None)
                pack = running.pop(rng.integers(len(running)))
                seen.add(repr(pack))
                wanted = list(filter(schedule.wants, pack.trials))
                saved = [spec for spec in wanted if rng.random() >= lost]
                for spec in saved:
                    score = {"val_accuracy": spec.settings["training.lr"]}
                    ledger.records[spec.key] = Record(spec, "complete", 0, 0, score)
                if saved != wanted:
                    break
                schedule.finished(*saved)
        return seen

    with without_early_rounds():
        assert packs_run(prepared(study).ledger, 0.1) == packs_run(prepared(study).ledger, 0)


def test_a_large_neighbour_graph_gets_a_gpu(monkeypatch):
    study = only("spread", search={"trials": 0}, replicates=1, training={}, network={})
    del study["dim"]
    assert [pack.gpu for pack in packs_of(study, gpus=True)] == [False]
    monkeypatch.setattr("drtstudy.search.packs.GPU_WORK", 1e8)
    assert [pack.gpu for pack in packs_of(study, gpus=True)] == [True]


@pytest.mark.parametrize("protocol", [{}, {"validation": "cv", "folds": 3}])
def test_packed_trials_agree_with_the_plain_loop(protocol):
    study = tiny(search={"trials": 4, "startup": 4, "batch": 2, "prune": True}, **protocol)
    packed, plain = (records_of(study | {"resources": {"pack": n}}) for n in ("auto", 0))
    searched = [key for key, record in plain.items() if record.spec.phase == "search"]
    assert {packed[key].state for key in searched} == {"complete", "pruned"}
    assert essence(packed) != essence(plain)
    for key in searched:
        assert (packed[key].state, packed[key].steps) == (plain[key].state, plain[key].steps)
        assert packed[key].measures == pytest.approx(plain[key].measures, rel=0.02, abs=0.01)


def test_a_pack_that_was_saved_in_part_is_formed_again_as_it_was(tmp_path, monkeypatch):
    study = only("drt", replicates=4)
    whole, ledger = run(study, tmp_path / "whole"), Ledger.open(run(study, tmp_path / "cut").folder)
    kept = {
        key: r
        for key, r in ledger.records.items()
        if r.spec.number != 2 or r.spec.phase == "search"
    }
    (lost,) = ledger.records.keys() - kept.keys()
    ledger.delete(lost)
    ran, run_pack = [], TrialRunner.run_pack
    monkeypatch.setattr(
        TrialRunner,
        "run_pack",
        lambda own, specs, *a: ran.append(specs) or run_pack(own, specs, *a),
    )
    assert_same_results(whole, run(study, tmp_path / "cut"))
    assert [[spec.number for spec in specs] for specs in ran] == [[0, 1, 2, 3]]
    assert kept.items() <= Ledger.open(tmp_path / "cut").records.items()
