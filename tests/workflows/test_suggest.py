import numpy as np
import pandas as pd
import pytest

import drtstudy
from drtstudy.workflows import candidates
from tests.labelling import labelled_only, rows_tested, study_of, trees
from tests.own_data import call, faces, questions
from tests.studies import prepared, run

RNG = np.random.default_rng(0)


def test_without_any_label_it_finds_every_cluster_and_gives_the_frames_own_rows():
    cluster = np.repeat(range(8), [200, *[25] * 7])
    x = RNG.normal(size=(len(cluster), 8)) + 25 * np.eye(8)[cluster]
    frame = pd.DataFrame(x, [f"r{n}" for n in range(len(x))], [*"abcdefgh"])
    rows = drtstudy.suggest(frame, 10, "kind", random=0)
    pd.testing.assert_frame_equal(rows, frame.loc[rows.index])
    assert len(set(cluster[frame.index.get_indexer(rows.index)])) == 8
    assert set(drtstudy.suggest(frame[::-1], 10, "kind", random=0).index) == set(rows.index)


def test_it_offers_no_copy_or_near_copy_of_another_or_of_a_labelled_row():
    frame = pd.concat([trees(60)] * 3, keys=range(3)).reset_index(level=1, names=["copy", "tree"])
    frame = frame.reset_index(drop=True)
    frame.loc[120:, [*"abcdef"]] += RNG.normal(0, 1e-3, (60, 6))
    rows = drtstudy.suggest(labelled_only(frame, range(10)), 100, "kind", ignore=["tree"])
    assert sorted(rows["tree"]) == list(range(10, 60))


def test_with_a_model_it_prefers_the_rows_in_doubt(tmp_path):
    frame = labelled_only(trees(), range(45))
    model = run(study_of(frame), tmp_path).model("lda")
    sureness = [
        model.predict_proba(drtstudy.suggest(frame, 20, "kind", model=own, random=0)).max(axis=1)
        for own in (model, None)
    ]
    assert sureness[0].mean() < sureness[1].mean() - 0.1


def test_a_study_tests_on_the_random_rows_alone_whatever_its_splits(tmp_path):
    truth = trees()
    rows = drtstudy.suggest(truth.drop(columns="kind"), 60, "kind")
    drawn = set(rows.attrs["random"])
    assert len(drawn) == 12
    assert len(drawn & set(rows.index[:30])) == 6
    frame = labelled_only(truth, rows.index).sample(frac=1, random_state=0)
    frame["remark"] = frame["kind"].notna().map({True: "seen", False: ""})
    results = run(study_of(frame, splits=5), tmp_path / "fair")
    assert len(results.view.header.data["data"].pools) == 1
    assert drawn <= rows_tested(results) <= set(rows.index)
    assert len(rows_tested(results)) <= len(drawn) + 3  # a chosen row may be the next in the draw
    mixed = run(study_of(frame, splits=5, data={"test_on": "any"}), tmp_path / "any")
    assert not drawn <= rows_tested(mixed, 4)


def test_the_random_rows_are_a_fair_sample_and_are_found_when_only_a_sample_is_searched(
    monkeypatch,
):
    monkeypatch.setattr(candidates, "MOST_ROWS", 500)
    truth = trees(5000)
    rows = drtstudy.suggest(truth.drop(columns="kind"), 200, "kind", random=100)
    lengths = np.linalg.norm(truth[[*"def"]], axis=1)
    drawn = rows.attrs["random"]
    assert lengths[drawn].mean() == pytest.approx(lengths.mean(), abs=3 * lengths.std() / 10)
    data = prepared(study_of(labelled_only(truth, rows.index))).split_datasets["data"].data
    assert 100 <= data.test_rows <= 102


def test_chosen_rows_keep_out_of_the_groups_of_random_ones():
    truth = trees().assign(patient=np.arange(400) // 4)
    rows = drtstudy.suggest(truth.drop(columns="kind"), 50, "kind")
    drawn = rows.index.isin(rows.attrs["random"])
    assert drawn.sum() == 10
    assert not {*rows["patient"][drawn]} & {*rows["patient"][~drawn]}
    data = prepared(study_of(labelled_only(truth, rows.index))).split_datasets["data"].data
    assert set(data.positions[-data.test_rows :]) >= set(rows.index[drawn])


def test_it_warns_when_no_test_would_be_fair_but_not_beside_a_test_set(capsys):
    frame = trees().drop(columns="kind")
    drtstudy.suggest(frame, 20, random=0)
    assert "whose scores mislead" in capsys.readouterr().err
    rows = drtstudy.suggest(frame.assign(split=["train", "test"] * 200), 20)
    assert (rows.attrs["random"], set(rows["split"])) == ([], {"train"})
    assert not capsys.readouterr().err


def fill(path, truth, key, label="kind", **how):
    sheet = pd.read_csv(path, dtype=str, keep_default_na=False, **how)
    sheet[label] = sheet[key].map(truth)
    sheet.to_csv(path, index=False, **how)
    return sheet


def test_a_filled_sheet_labels_its_rows_though_a_spreadsheet_has_saved_it(tmp_path, capsys):
    text, label = "text", "topic"
    truth = questions(150).set_axis([text, label], axis=1).drop_duplicates(text, ignore_index=True)
    truth[text] = "=" + truth[text] + " ü"
    truth = truth[[text, label]].assign(id=[f"{n:04}" for n in truth.index], opened="2024-01-31")
    truth.drop(columns=label).to_csv(data := tmp_path / "data.csv", index=False)
    before = data.read_bytes()
    out = tmp_path / "labels" / "1.csv"
    arguments = ["suggest", data, "--label", label, "--labels", out.parent, "--count", 40]
    assert call(capsys, *arguments, "--out", out)[0] == 0
    assert out.read_bytes().startswith(b"\xef\xbb\xbftext,id,opened," + label.encode())
    sheet = fill(out, truth.set_index("id")[label], "id", label)
    assert sheet[text].str.startswith("'=").all()
    resaved = sheet.assign(id=sheet["id"].astype(int), opened="31.01.2024").sort_values(text)
    resaved.iloc[0, 0] = "mended by the user"
    resaved.to_csv(out, index=False, sep=";", encoding="cp1252")
    study = study_of(data, data={"label": label, "labels": str(out.parent)})
    rows = prepared(study).split_datasets["data"].data
    assert sorted(rows.positions) == sorted(sheet["id"].astype(int))
    assert [rows.classes[c] for c in rows.labels] == truth[label][rows.positions].tolist()
    assert call(capsys, *arguments, "--out", out)[0::2] == (
        2,
        f"{out} already exists, and is never overwritten. Name a new file.\n",
    )
    assert data.read_bytes() == before


def test_a_sheet_keeps_its_random_rows_through_rounding_and_a_new_column(tmp_path, capsys):
    truth = trees()
    truth.drop(columns=["id", "kind"]).to_csv(data := tmp_path / "data.csv", index=False)
    call(capsys, "suggest", data, "--label", "kind", "--count", 50, "--out", tmp_path / "1.csv")
    sheet = pd.read_csv(tmp_path / "1.csv")
    rows = sheet["source_row"] - 2
    sheet.assign(kind=truth["kind"][rows].to_numpy()).round(5).to_csv(
        tmp_path / "1.csv", index=False
    )
    truth.drop(columns=["id", "kind"]).assign(g=RNG.random(400)).to_csv(data, index=False)
    found = prepared(study_of(data, data={"labels": str(tmp_path / "1.csv")})).split_datasets[
        "data"
    ]
    assert sorted(found.data.positions) == sorted(rows)
    assert set(found.data.positions[-found.data.test_rows :]) == set(
        rows[sheet.chosen_by == "random"]
    )


def test_a_text_is_no_id_whatever_its_column_is_called():
    truth = questions(300).set_axis(["subject", "kind"], axis=1).assign(priority=[1, 2, 3] * 100)
    rows = drtstudy.suggest(truth.drop(columns="kind"), 50, "kind", text="subject")
    study = study_of(labelled_only(truth, rows.index), data={"text": "subject"})
    assert prepared(study).split_datasets["data"].data.drawn


@pytest.mark.system
def test_the_test_rows_labels_have_no_say_in_the_next_suggestions(tmp_path):
    truth = trees()
    rows = drtstudy.suggest(truth.drop(columns="kind"), 60, "kind")
    offered = []
    for name in ("true", "scrambled"):
        frame = labelled_only(truth, rows.index)
        if name == "scrambled":
            frame.loc[rows.attrs["random"], "kind"] = "ash"
        model = drtstudy.export(
            run(study_of(frame), tmp_path / name), tmp_path / f"{name}-model", refit=True
        )
        offered.append(drtstudy.suggest(frame, 30, model=model).index.tolist())
    assert offered[0] == offered[1]


def test_a_sheets_row_that_matches_nothing_is_named(tmp_path):
    truth = trees(30)
    truth.drop(columns="kind").to_csv(tmp_path / "data.csv", index=False)
    truth.head(9).assign(id=["t0", "x", *truth.id[2:9]]).to_csv(tmp_path / "1.csv", index=False)
    with pytest.raises(drtstudy.InputError, match=r"1\.csv: row 3 matches no row of"):
        prepared(study_of(tmp_path / "data.csv", data={"labels": str(tmp_path / "1.csv")}))


def test_files_that_are_moved_into_class_folders_are_known_again(tmp_path):
    sorted_ = faces(tmp_path / "sorted", people=3, shots=40)
    (folder := tmp_path / "photos").mkdir()
    for path in list(sorted_.glob("*/*.png")):
        path.rename(folder / f"{path.parent.name}-{path.name}")
    rows = drtstudy.suggest(folder, 30, duplicates="independent")
    for name in rows["file"]:
        (folder / name[:2]).mkdir(exist_ok=True)
        (folder / name).rename(folder / name[:2] / name)
    data = prepared(study_of(folder, data={"label": None})).split_datasets["photos"].data
    tested = {name[3:] for name in data.names[-data.test_rows :]}
    assert tested >= set(rows["file"][rows["chosen_by"] == "random"])
    assert (data.drawn, data.unlabelled_count) == (True, 90)


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda frame: frame, (5, "kind"), "no row that lacks a label"),
        (lambda frame: labelled_only(frame, [1]), (5, "knid"), 'Did you mean "kind"'),
        (lambda frame: frame.assign(kind=None, note=None), (5,), "which column holds"),
        (lambda frame: labelled_only(frame, [1]), (0, "kind"), "must be from 1 to 5,000"),
    ],
)
def test_bad_input_gets_one_message(change, arguments, message):
    with pytest.raises(drtstudy.InputError, match=message):
        drtstudy.suggest(change(trees(30)), *arguments)


def test_a_sheets_rows_may_be_pasted_below_the_data(tmp_path, capsys):
    truth = trees()
    truth.assign(kind=None).to_csv(data := tmp_path / "data.csv", index=False)
    call(capsys, "suggest", data, "--count", 50, "--out", tmp_path / "1.csv")
    sheet = fill(tmp_path / "1.csv", truth.set_index("id")["kind"], "id")
    pd.concat([pd.read_csv(data, dtype=str), sheet]).to_csv(data, index=False)
    found = prepared(study_of(data)).split_datasets["data"]
    assert (found.data.intake.names, found.data.drawn) == ([*"abcdef"], True)
    twins = found.data.unlabelled_count - len(found.unlabelled_rows(found.splits[0].train))
    assert twins >= found.data.test_rows  # of the test rows, which training must not see
    assert not set(drtstudy.suggest(data, 50)["id"]) & set(sheet["id"])
