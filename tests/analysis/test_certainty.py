"""What a study says beyond `unclear`: equivalence, what would settle it, and chance."""

import numpy as np
import pytest

from drtstudy.analysis.paired import ALPHA, row_difference, split_difference
from drtstudy.analysis.power import POWER, detectable, enough
from drtstudy.display.formatting import duration
from drtstudy.reporting.tables import time_table
from tests.analysis.test_paired import outcomes
from tests.studies import only, run


def difference(rng, gain, **design):
    baseline, other = outcomes(rng, [0, gain], **design)
    return row_difference(other - baseline)


@pytest.mark.parametrize("design", [{"replicates": 10}, {"replicates": 6, "spread": 0.2}])
def test_the_detectable_difference_is_found_about_as_often_as_promised(design):
    rng = np.random.default_rng(0)
    gain = np.median(
        [detectable(difference(rng, 0.02, **design).sources, ALPHA) for _ in range(50)]
    )
    found = np.mean([difference(rng, gain, **design).p < ALPHA for _ in range(300)])
    assert found == pytest.approx(POWER, abs=0.12)


@pytest.mark.parametrize(
    ("design", "short_of"),
    [
        ({"replicates": 4, "rows": 3000, "spread": 0.2}, "replicates"),
        ({"replicates": 30, "rows": 100, "spread": 0.02}, "test rows"),
    ],
)
def test_a_study_of_the_size_that_is_advised_settles_the_question(design, short_of):
    rng, gain = np.random.default_rng(0), 0.025
    advice = [enough(difference(rng, gain, **design).sources, [(ALPHA, gain)]) for _ in range(21)]
    counts = [own[short_of] for own in advice if [*own][:1] == [short_of]]
    assert len(counts) > 14
    grown = design | {short_of.split()[-1]: int(np.median(counts))}
    before, after = (
        np.mean([difference(rng, gain, **own).p < ALPHA for _ in range(100)])
        for own in (design, grown)
    )
    assert before < 0.4 < 0.6 < after


def test_a_margin_turns_a_narrow_unclear_into_equivalent(tmp_path):
    methods = {"raw": {}, "pca": {}, "flat": {"objective": "raw", "preprocess": {"pca": 1}}}
    study = only(methods=methods, replicates=5, dim=40)

    def said(margin):
        results = run(study | {"compare": {"margin": margin} if margin else {}}, tmp_path)
        return results.compare().set_index("method"), results.verdict

    table, verdict = said(None)
    reach = max(-table.ci_low.pca, table.ci_high.pca)
    assert table.conclusion.tolist() == ["unclear", "worse"]
    assert "settle pca against raw" in verdict
    table, verdict = said(float(1.01 * reach))
    assert (table.conclusion.tolist(), table.needs.pca) == (["equivalent", "worse"], None)
    assert "equivalent" in verdict
    table, verdict = said(float(0.99 * reach))
    assert table.conclusion.pca == "unclear"
    assert f"About {table.needs.pca} would settle pca against raw." in verdict


@pytest.mark.parametrize(("metric", "rate"), [("accuracy", 0.95), ("balanced_accuracy", 0.5)])
def test_a_model_that_learns_nothing_is_said_not_to_beat_chance(metric, rate, tmp_path):
    x, y = np.random.default_rng(0).normal(size=(1000, 4)), np.arange(1000) % 20 == 0
    np.savez(tmp_path / "noise.npz", X=x, y=y.astype(int))
    study = {"data": str(tmp_path / "noise.npz"), "methods": ["logistic"], "replicates": 1}
    results = run(study | {"search": {"trials": 0, "metric": metric}}, tmp_path / "out")
    assert f"scores {100 * rate:.1f}%. So logistic does not" in results.verdict
    assert ("to balanced_brier" in results.verdict) == (metric == "accuracy")
    assert any("does not clearly beat chance" in note for note in results.notes)


def test_chance_is_that_of_the_folds_where_they_give_the_scores(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(600, 4)), np.arange(600) % 20 == 0
    np.savez(tmp_path / "rows.npz", X=x + 2 * y[:, None], y=y.astype(int))
    study = {"data": str(tmp_path / "rows.npz"), "methods": ["raw"], "train_per_class": 15}
    results = run(study | {"validation": "cv", "replicates": 0}, tmp_path / "out")
    assert "scores 50.0%." in results.verdict
    assert not any("chance" in note for note in results.notes)


def test_more_splits_are_not_advised_where_the_rows_set_the_limit():
    sources = split_difference(np.array([0.012, 0.014, 0.016]), 0.25, 600).sources
    assert "rows" in enough(sources, [(0.005, 0.014)])


def test_a_model_that_learns_is_shown_beside_chance_without_a_warning(finished):
    assert "scores 10.3%." in finished.verdict
    assert "beat" not in finished.verdict + " ".join(finished.notes)


def test_the_report_gives_each_methods_time(tmp_path):
    results = run(only("drt", "raw"), tmp_path)
    columns = {column.heading: column.texts for column in time_table(results.view, "digits")}
    taken = results.trials.groupby("method", sort=False).seconds
    assert columns["in all"] == list(map(duration, taken.sum()))
    assert (columns["trials"], columns["a search trial"][1]) == (["7", "2"], "")
