import numpy as np
import pandas as pd

from tests.labelling import KINDS, study_of, trees
from tests.own_data import call
from tests.studies import run

FLIPPED = [7, 40, 41, 99, 150]


def with_flips(frame):
    place = np.searchsorted(KINDS, frame["kind"])
    place[FLIPPED] = (place[FLIPPED] + 1) % 3
    return frame.assign(kind=KINDS[place])


def test_flipped_labels_come_first_under_the_frames_own_index(tmp_path):
    truth = trees(200, apart=6).set_index("id")
    frame = with_flips(truth)
    frame.loc[["t0", "t1"], "kind"] = [None, "elm"]
    found = run(study_of(frame), tmp_path).suspects()
    assert sorted(found.index) == sorted(frame.index[1:])
    assert set(found.index[:5]) == set(truth.index[FLIPPED])
    assert (found["suggested"][:5] == truth["kind"][found.index[:5]]).sum() >= 4  # or the elm
    assert found["score"].dropna().is_monotonic_decreasing
    assert (found.index[-1], found["score"].isna().sum()) == ("t1", 1)


def test_a_wrong_label_is_not_vouched_for_by_its_own_copies(tmp_path):
    frame = pd.concat([with_flips(trees(200, apart=6))] * 3, ignore_index=True)
    found = run(study_of(frame, methods=["raw"]), tmp_path).suspects()
    assert np.isin(found.index[:30] % 200, FLIPPED).sum() == 15


def test_corrections_in_its_sheet_make_the_next_version(tmp_path, capsys):
    truth = trees(200, apart=6)
    truth.drop(columns="kind").to_csv(data := tmp_path / "data.csv", index=False)
    (labels := tmp_path / "labels").mkdir()
    with_flips(truth)[["id", "kind"]].to_csv(labels / "first round.csv", index=False)
    study = study_of(data, data={"labels": str(labels)})
    run(study, tmp_path / "out")
    status, said, _ = call(capsys, "audit", tmp_path / "out", "--out", labels / "audit.csv")
    assert (status, "for 5 of 200 rows" in said) == (0, True)
    sheet = pd.read_csv(labels / "audit.csv")
    assert sorted(sheet["source_row"][:5] - 2) == FLIPPED
    sheet["kind"] = sheet["likeliest_label"][:5]
    sheet.to_csv(labels / "audit.csv", index=False)
    assert "with 5 corrected" in run(study, tmp_path / "out").verdict
    pd.DataFrame({"id": ["t0"], "kind": ["elm"]}).to_csv(labels / "later.csv", index=False)
    assert 'later.csv, row 2, puts "elm" for' in " ".join(run(study, tmp_path / "out").notes)
