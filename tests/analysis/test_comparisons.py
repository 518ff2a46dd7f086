import dataclasses
import io

import numpy as np
import pandas as pd
import pytest

from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.winner import pick_winner
from drtstudy.reporting.chosen import chosen_files
from drtstudy.results import Results
from drtstudy.study.parse import read_study
from tests.own_data import call
from tests.studies import only, run, run_in_memory, tiny

pytestmark = pytest.mark.xdist_group("comparisons")


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    methods = {"raw": {}, "twin": {"objective": "raw"}, "pca": {}}
    grids = {"train_per_class": {"grid": [3, 20]}, "dim": {"grid": [1, 20]}}
    study = only(methods=methods, replicates=3, measures={"pairs": 600}, **grids)
    return run(study, tmp_path_factory.mktemp("twins"))


def altered(results, change):
    """The results with each record replaced by `change(record)`, or dropped."""
    ledger = Ledger.open(results.folder)
    changed = {key: change(record) for key, record in ledger.records.items()}
    return Results(Ledger(ledger.folder, ledger.header, {k: r for k, r in changed.items() if r}))


def test_each_cell_meets_the_baseline_at_its_own_size(twins):
    found, means = twins.compare(), twins.summary().set_index("cell").test_knn_accuracy
    assert list(found.train_per_class) == [3, 3, 3, 20, 20, 20]
    assert list(found.baseline_cell) == [f"raw train_per_class={n}" for n in found.train_per_class]
    expected = means[found.cell].to_numpy() - means[found.baseline_cell].to_numpy()
    np.testing.assert_allclose(found.difference, expected, atol=1e-12)
    flat = found[found.dim == 1]
    assert set(flat.conclusion) == {"worse"}
    assert (flat.ci_high < 0).all()
    assert (flat.p_adjusted > flat.p_value).all()
    assert set(found.varies_over) == {"test rows and replicates"}


@pytest.mark.parametrize(
    "metric", ["knn_accuracy", "balanced_accuracy", "map_at_r", "eer", "generalization_gap"]
)
def test_identical_methods_compare_as_equal(twins, metric):
    found = twins.compare(methods="twin", metric=metric)
    assert set(zip(found.difference, found.p_adjusted, found.conclusion, strict=True)) == {
        (0, 1, "equal")
    }


def test_a_lower_error_is_better_and_a_measure_without_rows_needs_splits(twins):
    by_error = twins.compare("pca", ["raw"], "eer").query("dim == 1 and train_per_class == 3")
    assert (by_error.ci_high < 0).all()
    assert set(by_error.conclusion) == {"better"}
    assert set(twins.compare(methods="pca", metric="isometry_distortion").conclusion) == {
        "untested"
    }


def test_several_splits_compare_their_means(tmp_path):
    results = run(
        only("lda", "raw", data="wine", dim=1, splits=4, replicates=1, search={"trials": 0}),
        tmp_path,
    )
    (found,), trials = results.compare().itertuples(), results.trials
    by_split = trials.pivot(index="split", columns="method", values="test_knn_accuracy")
    gaps, pools = by_split.raw - by_split.lda, results.view.header.data["wine"].pools[0]
    error = np.sqrt((1 / 4 + pools["test"] / (pools["train"] + pools["validation"])) * gaps.var())
    assert (found.splits, found.varies_over) == (4, "splits")
    assert found.ci_high == pytest.approx(gaps.mean() + 3.1824 * error, abs=1e-4)

    def fail_once(record):
        hit = (record.spec.method, record.spec.split) == (results.best_cell(), 0)
        return dataclasses.replace(record, state="failed", measures={}) if hit else record

    assert altered(results, fail_once).best_cell() != results.best_cell()


def test_a_failed_seed_is_left_out_of_both_sides_and_flagged(finished):
    def fail(record):
        hit = (record.spec.method, record.spec.phase, record.spec.number) == ("dml", "replicate", 1)
        failure = {"state": "failed", "measures": {}, "cause": "diverged: x"}
        return dataclasses.replace(record, **failure) if hit else record

    results = altered(finished, fail)
    row = results.compare().set_index("method").loc["dml"]
    first = finished.trials.query("phase == 'replicate' and number == 0").set_index("method")
    assert (row.pairs, row.failed) == (1, 1)
    assert row.difference == pytest.approx(
        first.test_knn_accuracy.dml - first.test_knn_accuracy.drt
    )
    assert any("1 of 2 replicates failed" in note and "(dml)" in note for note in results.notes)


def test_a_partial_study_and_its_unequal_budgets_are_flagged(finished):
    results = altered(finished, lambda r: (r.spec.method != "mcml" or r.spec.number > 1) and r)
    assert results.verdict.startswith("So far, with the study unfinished,")
    assert results.compare().set_index("method").conclusion.mcml == "untested"
    assert any("5 for drt, dml and softmax; 3 for mcml" in note for note in results.notes)
    assert not any("unequal" in note for note in finished.notes)


def test_a_solver_with_no_search_is_flagged_but_not_a_method_with_no_setting():
    methods = {"lda": {}, "xing": {}, "mcml": {"form": "convex"}, "pca": {}, "raw": {}}
    study = only(methods=methods, data="iris", dim=2, search={"trials": 2}, replicates=0)
    notes = Results(run_in_memory(study)).notes
    assert any(note.endswith("2 for lda; 0 for xing and mcml.") for note in notes), notes


def test_a_best_setting_at_the_end_of_a_range_that_could_be_wider_is_flagged():
    lam, training = {"low": 0.999, "high": 1}, {"steps": 5, "lr": {"low": 1e-9, "high": 1e-8}}
    study = only(
        methods={"drt": {"lambda": lam}}, training=training, search={"trials": 2}, replicates=0
    )
    ledger = run_in_memory(study)

    def notes_if_best(number):
        record = next(r for r in ledger.records.values() if r.spec.number == number)
        settings = record.spec.settings | {"lambda": 1.0, "training.lr": 1e-8}
        ledger.records[record.spec.key] = dataclasses.replace(
            record,
            spec=dataclasses.replace(record.spec, settings=settings),
            measures=record.measures | {"val_accuracy": 0.99 + number / 100},
        )
        return " ".join(Results(ledger).notes)

    assert "wider range" not in notes_if_best(0)  # the defaults, which no search moved there
    notes = notes_if_best(1)
    assert "The best lr is at the top of its range, 1e-08" in notes
    assert "lambda" not in notes  # which cannot be above 1


def test_validation_picks_the_method_whatever_the_test_scores(finished):
    def favour(record):
        scores = {"val_accuracy": 0.999} if record.spec.method == "mcml" else {}
        scores |= {"test_accuracy": 0.999} if record.spec.method == "dml" else {}
        replicate = record.spec.phase == "replicate"
        return (
            dataclasses.replace(record, measures=record.measures | scores) if replicate else record
        )

    results = altered(finished, favour)
    assert results.best_cell() == "mcml"
    assert results.verdict.startswith("Validation picks mcml. Its test accuracy is ")
    assert max(len(sentence.split()) for sentence in results.verdict.split(". ")) <= 25


def test_the_verdict_names_the_cell_that_export_takes_and_its_own_comparison(twins):
    def favour(record):
        lucky = record.spec.method == "pca" and record.spec.settings["dim"] == 1
        score = 1.0 if record.spec.settings["train_per_class"] == 3 else 0.99
        measures = record.measures | ({"val_accuracy": score} if lucky else {})
        return dataclasses.replace(record, measures=measures)

    results = altered(twins, favour)
    exported = pick_winner(results.view.header, results.view.cells, None, None).cell.name
    assert results.best_cell() == exported == "pca dim=1 train_per_class=20"
    assert "pca at dim=1 differs from raw by -" in results.verdict


def test_the_verdict_says_in_words_what_the_data_cannot_separate(twins):
    assert "twin gave the same results as raw" in twins.verdict
    assert "separate" in twins.verdict


def test_the_command_shows_comparisons_and_marks_an_undeclared_family(twins, capsys):
    flags = ["--compare", "--baseline", "twin", "--methods", "pca,raw", "--metric", "map_at_r"]
    text = call(capsys, "results", twins.folder, *flags, "--format", "csv")[1]
    expected = twins.compare("twin", ["pca", "raw"], "map_at_r")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(text)), expected, check_dtype=False)
    for baseline, exploratory in (([], False), (["--baseline", "twin"], True)):
        shown = call(capsys, "results", twins.folder, "--compare", *baseline)[1]
        assert ("exploratory" in shown) == exploratory
        assert "varies over the draw of the test rows (359 rows)" in shown
    shown = call(capsys, "results", twins.folder)[1]
    assert "+0.0 equal" in shown
    assert twins.verdict in " ".join(shown.split())
    with pytest.raises(InputError, match=r"baseline names rwa.*Did you mean raw"):
        twins.compare("rwa")


@pytest.mark.parametrize(
    ("compare", "message"),
    [
        ({"baseline": "dlm"}, "compare.baseline names dlm.*Did you mean dml"),
        ({"methods": ["drt"]}, "compare.methods lists drt, which is the baseline"),
        ({"metric": "empirical_loss"}, "compare.metric cannot be empirical_loss"),
    ],
)
def test_a_wrong_family_is_refused_with_the_study_file(compare, message):
    with pytest.raises(InputError, match=message):
        read_study(tiny(compare=compare))


def test_a_family_that_is_changed_after_test_scores_is_accepted_and_recorded(tmp_path):
    study = only("raw", "pca", search={"trials": 0}, replicates=1)
    run(study, tmp_path)
    results = run(study | {"compare": {"baseline": "pca"}}, tmp_path)
    assert list(results.compare().baseline) == ["pca"]
    assert "compare.baseline went from raw to pca" in results.notes[-1]


def test_predictions_are_the_trials_own(finished):
    found, trial = finished.predictions("dml", 1), finished.trials.query("method == 'dml'").iloc[-1]
    assert (found.label == found.predicted).mean() == pytest.approx(trial.test_knn_accuracy)


def test_the_chosen_settings_as_study_files_repeat_the_replicates(finished, twins, tmp_path):
    for results, files in ((finished, 1), (twins, 4)):
        chosen = chosen_files(results.view, "digits")
        replicates = results.trials.query("phase == 'replicate'")
        assert len(chosen) == files
        assert sorted(cell for file in chosen for cell in file.cells) == sorted(
            set(replicates.cell)
        )
        for file in chosen:
            (tmp_path / "chosen.yaml").write_text(file.text)
            again = Results(run_in_memory(tmp_path / "chosen.yaml")).trials
            before = replicates[replicates.cell.isin(file.cells)]
            np.testing.assert_array_equal(again.filter(like="test_"), before.filter(like="test_"))
