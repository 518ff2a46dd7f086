import math

import numpy as np
import pytest

import drtstudy
from drtstudy import plots
from drtstudy.analysis.forecast import BEND, extrapolated
from tests.labelling import study_of, trees
from tests.own_data import call
from tests.studies import prepared, run

SAMPLINGS = ["per_class", "random", "coverage"]
GRIDS = {"sampling": {"grid": SAMPLINGS}, "train_per_class": {"grid": [2, 4, 8]}}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    study = study_of(trees(600), methods=["nearest_mean"], replicates=3, **GRIDS)
    return run(study, tmp_path_factory.mktemp("sampling"))


def test_every_way_draws_as_many_rows_and_only_per_class_evens_the_classes(results):
    labels = drtstudy.load_data(results).labels
    sizes = {}
    for sampling in SAMPLINGS:
        cell = f"nearest_mean train_per_class=8 sampling={sampling}"
        rows = [results.model(cell, number).training_rows for number in range(3)]
        assert {len(own) for own in rows} == {24}
        sizes[sampling] = {int(size) for own in rows for size in np.bincount(labels[own])}
    assert sizes["per_class"] == {8} != sizes["random"]


def test_coverage_looks_at_no_label_and_at_no_held_out_row():
    frame = trees().assign(split=["train", "train", "validation", "test"] * 100)

    def covering(source):
        study = study_of(source, sampling="coverage", train_per_class=5)
        return prepared(study).split_datasets["data"].covering[0, 15].tolist()

    changed = frame.assign(kind=np.roll(frame["kind"], 1))
    changed.loc[frame["split"] != "train", [*"abc"]] *= -50
    assert covering(changed) == covering(frame)


def test_a_study_goes_on_with_its_stored_sample(tmp_path, monkeypatch):
    study = study_of(trees(), sampling="coverage", train_per_class=5)
    first = run(study, tmp_path).model("lda").training_rows
    monkeypatch.setattr("drtstudy.workflows.sampling.covering_rows", lambda x, n: np.arange(n))
    later = run(study | {"replicates": 2}, tmp_path).model("lda", 1).training_rows
    assert later.tolist() == first.tolist()


def test_sampling_cannot_be_searched():
    with pytest.raises(drtstudy.InputError, match="cannot be searched"):
        prepared(study_of(trees(), sampling={"choices": SAMPLINGS}))


def test_a_power_law_is_continued_with_the_usual_bend():
    forecast = extrapolated({n: [1 - 2 * n**-0.5] * 3 for n in (25, 50, 100, 200)}, 10**9)
    needed = forecast.labels_for(1 - 2 * 400**-0.5)
    assert needed.mean == pytest.approx(200 * 2 ** (1 / BEND))
    assert needed.low < 400 < needed.high
    assert forecast.accuracy_at(needed.mean).mean == pytest.approx(0.9)
    assert math.isinf(forecast.labels_for(0.99).mean)
    flat = extrapolated({n: [0.8, 0.8] for n in (25, 50, 100)}, 10**9)
    assert math.isinf(flat.labels_for(0.85).low)
    unsure = extrapolated({n: [1 - 2 * n**-0.5] * 3 for n in (50, 100, 200)}, 100).labels_for(0.86)
    assert (unsure.low, unsure.high > 300) == (200, True)


def test_the_verdict_the_plot_and_the_command_speak_of_labels(results, capsys):
    assert "choosing the labels for coverage" in results.verdict.lower()
    lines = plots.labels(results).lines
    assert [line.get_xdata().tolist() for line in lines[::2]] == [[6, 12, 24]] * 3
    forecast = results.forecast(0.95).set_index("sampling")
    assert (forecast["more_low"] <= forecast["more"]).all()
    assert (forecast["more"] <= forecast["more_high"]).all()
    status, said, _ = call(capsys, "results", results.folder, "--reach", 0.95)
    assert (status, said.count("95% accuracy")) == (0, 3)
    assert "between 0 and 1" in call(capsys, "results", results.folder, "--reach", 95)[2]
