import numpy as np
import pytest

import drtstudy
from drtstudy.ledger.records import Record
from drtstudy.ledger.selection import choose, pareto_front, spread_over_front
from drtstudy.study.cells import TrialSpec
from drtstudy.study.parse import read_study
from tests.studies import essence, only, records_of, run_in_memory

BOTH = ["knn_accuracy", "isometry_distortion"]


def searching(**search):
    return read_study({"data": "digits", "methods": ["raw"], "search": search})


def trials(*points, names=BOTH):
    def record(number, point):
        spec = TrialSpec("d", "m", "m", "c", 0, "search", number, {}, 0)
        measures = {f"val_{name}": float(v) for name, v in zip(names, point or (), strict=False)}
        return Record(spec, "complete" if point else "failed", 0, 0, measures)

    return [record(*entry) for entry in enumerate(points)]


@pytest.mark.parametrize(("name", "winner"), [("roc_auc", 2), ("eer", 1)])
def test_one_measure_chooses_its_best_and_of_equals_the_earlier(name, winner):
    records = trials(None, [0.2], [0.9], [0.9], [0.895], [0.2], names=[name])
    assert choose(searching(metric=[name]), records).spec.number == winner


@pytest.mark.parametrize(("tolerance", "winner"), [(0, 1), (0.01, 2), (0.2, 3), (1, 4)])
def test_several_measures_trade_at_most_the_tolerance_of_the_first(tolerance, winner):
    records = trials((0.9, 0.6), (0.9, 0.5), (0.89, 0.3), (0.75, 0.2), (0.1, 0.0), None)
    assert choose(searching(metric=BOTH, tolerance=tolerance), records).spec.number == winner


@pytest.mark.parametrize("seed", range(5))
def test_the_front_is_what_nothing_dominates(seed):
    points = np.random.default_rng(seed).integers(6, size=(40, 3))
    names = ["knn_accuracy", "roc_auc", "map_at_r"]
    expected = [
        i for i, p in enumerate(points) if not any((q >= p).all() and (q > p).any() for q in points)
    ]
    front = pareto_front(searching(metric=names), trials(*points.tolist(), names=names))
    assert [record.spec.number for record in front] == expected


def test_the_replicated_points_spread_over_the_front_and_more_keep_the_fewer():
    study = searching(metric=BOTH)
    records = trials((0.9, 0.9), (0.89, 0.8), (0.88, 0.79), (0.7, 0.5), (0.5, 0.1), (0.4, 0.3))
    spread = [
        [record.spec.number for record in spread_over_front(study, records, records[1], count)]
        for count in (1, 2, 3, 9)
    ]
    assert spread == [[1], [1, 4], [1, 3, 4], [0, 1, 2, 3, 4]]


def test_a_pareto_search_replicates_a_point_of_its_front_whatever_the_order():
    search = {"trials": 10, "startup": 3, "batch": 2, "metric": BOTH, "tolerance": 0.05}
    study = only(
        "drt", search=search, training={"steps": 12, "lr": {"choices": [0.001, 0.01, 1e9]}}
    )
    ledger = run_in_memory(study)
    frame = drtstudy.Results(ledger).trials
    (chosen,) = frame[frame.chosen].itertuples()
    assert chosen.pareto
    assert chosen.val_knn_accuracy >= frame[frame.phase == "search"].val_knn_accuracy.max() - 0.05
    assert set(frame[frame.phase == "replicate"].param_lambda) == {chosen.param_lambda}
    assert essence(records_of(study, order=lambda running: running - 1)) == essence(ledger.records)
