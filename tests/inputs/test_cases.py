"""Inputs that break tools of this kind, each through a whole study."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import drtstudy
from drtstudy.errors import InputError
from tests.own_data import birds, face, read
from tests.studies import only, prepared, records_of

DEEP = ("drt", "dml", "softmax", "mcml")
ALL = (*DEEP, "raw", "pca", "lda", "nca", "xing")
Y = np.arange(45) % 3
X = (np.random.default_rng(0).normal(size=(45, 4)) * 64).round() / 64 + Y[:, None]


def study(data, methods=("drt", "raw"), **changes):
    quick = {"train_per_class": "all", "search": {"trials": 0}, "replicates": 1, "dim": 2}
    return only(*methods, data=data, **quick | changes)


def scores(*arguments, **changes):
    records = records_of(study(*arguments, **changes)).values()
    assert {record.state for record in records} == {"complete"}
    return {record.spec.method: record.measures for record in records}


def facts(data):
    (found,) = prepared(study(data)).ledger.header.data.values()
    return found


def saved(folder, kind, x, y):
    path, frame = folder / f"rows.{kind}", pd.DataFrame(x).add_prefix("f").assign(label=y)
    if kind == "npz":
        np.savez(path, X=x, y=y)
    elif kind == "mat":
        io.savemat(path, {"fea": x, "gnd": y})
    else:
        getattr(frame, f"to_{kind.replace('xlsx', 'excel')}")(path, index=False)
    return str(path)


every_kind = pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "npz", "mat"])


def test_identical_rows_give_finite_losses_and_are_counted():
    x, y = np.concatenate([X, X[:12], X[:6]]), np.concatenate([Y, Y[:12], (Y[:6] + 1) % 3])
    records = records_of(study((x, y), ALL)).values()
    assert [record.state for record in records] == ["complete"] * len(ALL)
    assert all(np.isfinite(curve).all() for r in records for curve in r.losses.values())
    assert "Duplicates of an earlier row: 18, 6 of them with another label." in facts((x, y)).notes


def test_a_class_of_one_row_is_named_and_trains():
    data = X[:9], np.array([0, 0, 0, 0, 1, 1, 1, 1, 2])
    assert 'Classes too small to hold out are used for training only: "2".' in facts(data).notes
    assert 8 in prepared(study(data)).split_datasets["data"].splits[0].train
    assert scores(data, methods=("drt",))
    for estimator in (drtstudy.DRT(kappa=3), drtstudy.DML(), drtstudy.DeepFace(), drtstudy.MCML()):
        assert np.isfinite(estimator.set_params(steps=5).fit_transform(*data)).all()


@every_kind
@pytest.mark.parametrize("names", [["cat", "dog", "NA"], [10, 20, -1], [0.5, 1.5, 0.25]], ids=str)
def test_the_names_of_classes_are_kept_and_change_no_score(tmp_path, kind, names):
    path = saved(tmp_path, kind, X, np.array(names)[Y])
    assert facts(path).classes == [str(name) for name in names]
    assert scores(path) == scores((X, Y))


def test_no_burst_straddles_the_pools_and_no_match_inside_one_is_scored(tmp_path):
    rows = []
    for burst in range(36):  # a burst's look says nothing of its label
        for shot in range(3):
            face(burst, shot).save(tmp_path / f"{burst}-{shot}.png")
            rows.append((f"{burst}-{shot}.png", f"who{burst % 6}", burst))
    pd.DataFrame(rows, columns=["photo", "label", "burst"]).to_csv(path := tmp_path / "all.csv")
    for split_by in ("row", "class"):
        tied = {"source": str(path), "split_by": split_by}
        loose = tied | {"ignore": ["burst"], "duplicates": "independent"}
        split = prepared(study(tied)).split_datasets["all"].splits[0]
        bursts = [set(pool // 3) for pool in split.pools().values()]
        assert sum(map(len, bursts)) == len(set.union(*bursts)) == 36
        first, second = split.test[split.test_pairs].T // 3
        assert (first != second).all()
        assert scores(loose, ["raw"])["raw"]["test_knn_accuracy"] > 0.85
        assert scores(tied, ["raw"])["raw"]["test_knn_accuracy"] < 0.7


@every_kind
def test_one_class_or_continuous_labels_are_refused(tmp_path, kind):
    with pytest.raises(InputError, match="every row has the label '7'"):
        facts(saved(tmp_path, kind, X, np.full(45, 7)))
    with pytest.raises(InputError, match="holds continuous numbers, not classes"):
        facts(saved(tmp_path, kind, X, X[:, 0]))
    with pytest.raises(InputError, match="Are the labels classes"):
        facts(saved(tmp_path, kind, X, np.arange(45) * 37))


@every_kind
def test_constant_and_empty_columns_are_reported_and_harmless(tmp_path, kind):
    path = saved(tmp_path, kind, np.c_[X, np.full(45, 3.3), np.full(45, np.nan)], Y)
    notes = " ".join(facts(path).notes)
    assert "constant" in notes
    assert "empty" in notes
    for method, measures in scores((X, Y), ["raw", "lda"]).items():
        found = scores(path, [method])[method]
        assert found["test_roc_auc"] == pytest.approx(measures["test_roc_auc"])


def test_a_column_of_question_marks_is_reported(tmp_path):
    birds().assign(age="?").to_csv(tmp_path / "birds.csv", index=False)
    assert 'Columns left out (empty): "age".' in read(tmp_path / "birds.csv").notes


@every_kind
@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_an_infinite_cell_is_refused_with_its_row_and_column(tmp_path, kind, value):
    x = X.copy()
    x[6, 2] = value
    place = {"npz": r"X\[6, 2\]", "mat": r"fea\[6, 2\]", "parquet": 'row 7, column "f2"'}
    with pytest.raises(InputError, match=place.get(kind, 'row 8, column "f2"') + ".*inf"):
        facts(saved(tmp_path, kind, x, Y))


@pytest.mark.parametrize("scale", ["columns", "global", "none"])
def test_a_large_offset_changes_no_result(tmp_path, scale):
    methods, changes = ("drt", "raw", "lda"), {"preprocess": {"scale": scale}}
    far = scores(saved(tmp_path, "csv", X + 1e9, Y), methods, **changes)
    near = scores((X, Y), methods, **changes)
    for method in methods[1:] if scale == "none" else methods:  # unscaled, a network sees the shift
        for name in ("test_knn_accuracy", "test_roc_auc", "val_map_at_r"):
            assert far[method][name] == pytest.approx(near[method][name], abs=1e-4)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_objects_are_refused_without_unpickling(tmp_path):
    trap = np.array([Trap(tmp_path / "sprung")] * 45)
    for arrays in ({"X": trap, "y": Y}, {"X": X, "y": trap}):
        np.savez(tmp_path / "rows.npz", **arrays)
        with pytest.raises(InputError, match=r"rows\.npz: [Xy] holds Python objects"):
            read(tmp_path / "rows.npz")
    for name in ("rows.npz", "rows.npy", "rows.mat", "rows.pkl"):
        (tmp_path / name).write_bytes(pickle.dumps(trap))
        with pytest.raises(InputError, match=name):
            read(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_matlab_files_may_be_sparse_name_classes_in_cells_or_be_cut(tmp_path):
    names, path = np.array(["a", "bb", "NA"], dtype=object)[Y], tmp_path / "rows.mat"
    io.savemat(path, {"M": sparse.csc_array(X), "kind": names[:, None]}, do_compression=True)
    data = read(path, array="M", label="kind")
    np.testing.assert_array_equal(data.x, X)
    assert data.classes == ["a", "bb", "NA"]
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"rows\.mat is not a readable"):
        read(path, array="M", label="kind")


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
def test_groups_for_only_one_of_source_and_test_are_refused(kind):
    plain, grouped = (kind(X), Y), (kind(X), Y, np.arange(45) // 3)
    for source, test, lacking in ((grouped, plain, "test"), (plain, grouped, "source")):
        with pytest.raises(InputError, match=rf"data\.{lacking} has no groups"):
            facts({"source": source, "test": test})


def test_a_folder_of_one_name_is_one_group_in_train_and_test(tmp_path):
    for number, (pool, name) in enumerate((p, n) for p in ("train", "test") for n in "ab"):
        (tmp_path / pool / name / "p1").mkdir(parents=True)
        for file in ("p1/1.png", "1.png"):
            face(number, 0).save(tmp_path / pool / name / file)
    assert len(set(read(tmp_path, group="folder").groups)) == 2 + 4
    with pytest.raises(InputError, match="test set shares groups"):
        facts({"source": str(tmp_path), "group": "folder"})
