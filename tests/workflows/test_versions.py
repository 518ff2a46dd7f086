import numpy as np
import pandas as pd
import pytest

import drtstudy
from drtstudy.analysis.gains import gain_of
from drtstudy.ledger import versions
from tests.labelling import labelled_only, rows_tested, study_of, trees
from tests.own_data import faces
from tests.studies import assert_mirrored, essence, run, run_tracked

TRUTH = trees()
SEARCHING = {"methods": ["logistic"], "search": {"trials": 3, "startup": 3}, "splits": 3}


def saved(frame, folder, **how):
    frame.to_csv(folder / "data.csv", index=False, **how)
    return folder / "data.csv"


def test_a_file_that_a_spreadsheet_has_sorted_and_saved_is_the_same_study(tmp_path):
    frame = labelled_only(TRUTH, range(60)).assign(patient=np.arange(400) // 3)
    study = study_of(saved(frame, tmp_path), methods=["lda", "spread"])
    before = run(study, tmp_path / "out")
    ids = frame["id"][before.predictions("lda")["row"]].tolist()
    resorted = frame.sort_values(["kind", "a"], ascending=False).reset_index(drop=True)
    saved(resorted, tmp_path, sep=";", decimal=",", float_format="%.9f", lineterminator="\r\n")
    after = run(study | {"replicates": 2}, tmp_path / "out")
    assert after.view.header.version == 1
    assert resorted["id"][after.predictions("lda")["row"]].tolist() == ids

    saved(frame, tmp_path)
    unbroken = run(study | {"replicates": 2}, tmp_path / "unbroken")
    for key, record in unbroken.view.ledger.records.items():
        assert after.view.ledger.records[key].measures == pytest.approx(record.measures, abs=1e-5)


def test_new_labels_make_a_version_that_keeps_the_test_rows_and_starts_from_the_choices(tmp_path):
    first = run(study_of(labelled_only(TRUTH, range(45)), **SEARCHING), tmp_path)
    before = first.trials, first.predictions("logistic")
    frame = labelled_only(TRUTH, range(1, 120))
    frame.loc[1, "kind"] = "Ash"
    second = run(study_of(frame, **SEARCHING), tmp_path)

    assert "version 2 of the labels, with 75 added, 1 corrected and 1 removed" in second.verdict
    assert any('"Ash" and "ash"' in note for note in second.notes)
    for split in range(3):
        assert {r for r in rows_tested(second, split) if r < 45} == rows_tested(first, split) - {0}
        assert max(rows_tested(second, split)) > 45
        start = second.trials.query("split == @split and phase == 'search' and number == 0")
        chosen = first.trials.query("split == @split and chosen")
        assert start.filter(like="param_").to_dict("records") == (
            chosen.filter(like="param_").to_dict("records")
        )
    for earlier in (first, drtstudy.load(tmp_path / "versions" / "1")):
        pd.testing.assert_frame_equal(earlier.trials, before[0])
        pd.testing.assert_frame_equal(earlier.predictions("logistic"), before[1])
    records = essence(second.view.ledger.records)
    again = run(study_of(frame[::-1], **SEARCHING), tmp_path)
    assert (again.view.header.version, essence(again.view.ledger.records)) == (2, records)


def test_the_gain_is_that_of_the_two_picks_on_the_same_rows(tmp_path):
    wrong = labelled_only(TRUTH, range(60))
    wrong.loc[:24, "kind"] = np.roll(wrong["kind"][:25], 1)
    old_model = run(study_of(wrong), tmp_path).model("lda")
    second = run(study_of(TRUTH), tmp_path)
    now = second.predictions("lda")
    before = (old_model.predict(TRUTH.loc[now["row"]]) == now["label"]).mean()
    gain = gain_of(second.view)
    assert (gain.before, gain.test_rows) == (pytest.approx(before), len(now))
    assert gain.now == pytest.approx((now["predicted"] == now["label"]).mean())
    assert gain.difference.low < gain.now - before < gain.difference.high
    assert f"from {100 * before:.1f}% to {100 * gain.now:.1f}%" in second.verdict


def test_suggested_labels_are_judged_on_random_rows_that_no_version_has_trained_on(tmp_path):
    frame = labelled_only(TRUTH, range(100))
    run(study_of(frame, splits=5, partition=True), tmp_path)
    seen = set(range(100))
    tested = []
    for _ in range(2):
        rows = drtstudy.suggest(frame, 60, "kind")
        frame = labelled_only(TRUTH, [*frame.dropna().index, *rows.index])
        results = run(study_of(frame, splits=5, partition=True), tmp_path)
        tested.append(rows_tested(results))
        assert set(rows.attrs["random"]) <= tested[-1]
        assert not tested[-1] & seen
        assert gain_of(results.view).test_rows == len(tested[-1])
        seen |= set(frame.dropna().index) - tested[-1]
    assert tested[0] < tested[1]
    assert len(drtstudy.load_data(results).x) == 220


def test_a_choice_is_not_taken_over_where_its_rows_are_now_tested(tmp_path):
    study = SEARCHING | {"splits": "auto"}
    marked = TRUTH.assign(split=np.where(TRUTH.index < 100, "test", "train"))
    run(study_of(marked, **study), tmp_path)
    marked["split"] = np.where(TRUTH.index < 150, "test", "train")
    results = run(study_of(marked, **study), tmp_path)
    assert results.view.plan(None).methods[0].earlier == [{}]
    assert gain_of(results.view).test_rows == 100


def test_a_small_correction_is_a_version_and_an_ignored_column_is_none(tmp_path):
    frame = TRUTH.assign(latitude=51.5 + TRUTH["f"] / 100)
    run(study_of(frame), tmp_path)
    remarks = study_of(frame.assign(round=range(400)), data={"ignore": ["round"]})
    assert run(remarks, tmp_path).view.header.version == 1
    run(study_of(frame), tmp_path)
    frame.loc[0, "latitude"] += 0.005
    assert run(study_of(frame), tmp_path).view.header.version == 2


@pytest.mark.parametrize(
    "other",
    [trees(seed=1), TRUTH.assign(kind=np.where(TRUTH.index % 2, TRUTH["kind"][0], "birch"))],
)
def test_other_rows_or_another_question_are_no_version(tmp_path, other):
    run(study_of(TRUTH), tmp_path)
    with pytest.raises(drtstudy.InputError, match="holds this study on other data"):
        run(study_of(other), tmp_path)
    assert not (tmp_path / "versions").exists()


def test_a_run_that_dies_while_it_moves_a_version_loses_nothing(tmp_path, monkeypatch):
    before = run(study_of(labelled_only(TRUTH, range(60))), tmp_path).trials
    with monkeypatch.context() as patch:
        patch.setattr("drtstudy.ledger.folder.Ledger.save_header", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(study_of(TRUTH), tmp_path)
    assert run(study_of(TRUTH), tmp_path).view.header.version == 2
    pd.testing.assert_frame_equal(drtstudy.load(tmp_path / "versions" / "1").trials, before)
    assert versions.home_of(tmp_path / "versions" / "1") == tmp_path


def test_a_folder_of_images_goes_on_when_a_file_is_moved_or_renamed(tmp_path):
    folder = faces(tmp_path / "faces", shots=8)
    study = study_of(folder, data={"label": None, "duplicates": "independent"}, methods=["raw"])
    run(study, tmp_path / "out")
    (folder / "p0" / "0.png").rename(folder / "p0" / "last.png")
    assert run(study, tmp_path / "out").view.header.version == 1
    (folder / "p0" / "1.png").rename(folder / "p1" / "moved.png")
    assert "version 2 of the labels, with 1 corrected" in run(study, tmp_path / "out").verdict


@pytest.mark.system
def test_mlflow_keeps_the_versions_apart_and_an_earlier_one_is_exported(tmp_path):
    first = run_tracked(study_of(labelled_only(TRUTH, range(60))), tmp_path / "out")
    expected = first.model("lda").predict(TRUTH)
    second = run_tracked(study_of(TRUTH), tmp_path / "out")
    uri = f"sqlite:///{tmp_path}/out/mlflow.db"
    assert_mirrored(first.folder, "trees", uri)
    assert_mirrored(second.folder, "trees, version 2", uri)
    assert drtstudy.load(uri, "trees, version 2").verdict == second.verdict
    model = drtstudy.export(tmp_path / "out" / "versions" / "1", tmp_path / "model")
    assert (model.predict(TRUTH) == expected).all()
