import numpy as np
import pytest

from drtstudy.errors import InputError
from drtstudy.inputs.arrays import files
from tests.own_data import read

X = np.arange(24.0).reshape(6, 4)
Y = np.array([0, 1, 2, 0, 1, 2])


def read_npz(path, group=None):
    return read(path, group=group)


def saved(folder, save=np.savez, **arrays):
    save(folder / "data.npz", **arrays)
    return folder / "data.npz"


@pytest.mark.parametrize(
    "arrays",
    [
        {"X": X.astype(np.float32), "y": Y.astype(float)},
        {"X": np.asfortranarray(X.astype(">i4")), "y": Y[:, None]},
        {"x": X, "Y": Y.astype("S"), "names": np.array([object()])},
        {"x_train": X, "y_train": Y.astype(str), "save": np.savez_compressed},
    ],
)
def test_ordinary_ways_of_saving_give_the_same_data(tmp_path, arrays):
    clean = read(saved(tmp_path, X=X, y=Y)).fingerprint()
    assert read(saved(tmp_path, **arrays)).fingerprint() == clean
    assert read(saved(tmp_path, X=X + np.eye(6, 4), y=Y)).fingerprint() != clean


def test_images_may_have_their_channels_first_or_last(tmp_path):
    images = np.random.default_rng(0).normal(size=(6, 3, 8, 9))
    for stored in (images, images.transpose(0, 2, 3, 1)):
        data = read(saved(tmp_path, X=stored, y=Y))
        assert data.shape == (3, 8, 9)
        np.testing.assert_array_equal(data.x, images.reshape(6, -1))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": X, "b": Y}, "holds a, b, but needs X and y"),
        ({"X": X, "y": Y.astype(object)}, "y holds Python objects"),
        ({"X": X, "y": Y[:5]}, "each of the 6 rows"),
        ({"X": X.astype(str), "y": Y}, "must be numbers"),
        ({"X": np.where(X == 6, np.inf, X), "y": Y}, r"X\[1, 2\] is inf"),
        ({"X": X, "y": X[:, 0] / 7}, "y holds continuous numbers"),
        ({"X": X, "y": Y, "X_test": X}, "both X_test and y_test"),
        ({"X": X, "y": Y, "X_test": X[:, :2], "y_test": Y}, r"\(4,\), but one of X_test \(2,\)"),
        ({"X": X, "x_train": X, "y": Y}, "two arrays could be X"),
    ],
)
def test_bad_arrays_are_named(tmp_path, arrays, message):
    with pytest.raises(InputError, match=rf"data\.npz.*{message}"):
        read(saved(tmp_path, **arrays))


def test_a_truncated_or_missing_file_is_named(tmp_path):
    path = saved(tmp_path, X=X, y=Y)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match=r"data\.npz is not a readable"):
        read(path)
    with pytest.raises(InputError, match=r"there is no file .*absent\.npz"):
        read(tmp_path / "absent.npz")


@pytest.mark.parametrize("shape", [b"(9, 4)", b"(9999999999999, 4)", b"(%d,)" % 10**30, b"(6, 4"])
def test_a_damaged_array_header_is_named(tmp_path, shape):
    np.save(path := tmp_path / "data.npy", X)
    path.write_bytes(path.read_bytes().replace(b"(6, 4), }".ljust(50), (shape + b", }").ljust(50)))
    with pytest.raises(InputError, match=r"data\.npy is not a readable"):
        files.open_arrays(path)


def test_groups_are_read_by_name(tmp_path):
    path = saved(tmp_path, X=X, y=Y, Box=np.array(list("bbacca")))
    assert read(path, group="Box").groups.tolist() == [0, 0, 1, 2, 2, 1]
    with pytest.raises(InputError, match="has no array patient"):
        read(path, group="patient")


def test_an_archive_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED_GIB", 1e-7)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(saved(tmp_path, X=X, y=Y))


@pytest.mark.parametrize("own", [{}, {"X_test": X + 1, "y_test": Y}])
@pytest.mark.parametrize(
    "extra", [{"Xtest": X, "ytest": Y}, {"test_labels": Y}, {"data_test": X, "Xtrain": X}]
)
def test_other_arrays_beside_x_and_y_are_ignored(tmp_path, own, extra):
    clean = read(saved(tmp_path, X=X, y=Y, **own)).fingerprint()
    data = read(saved(tmp_path, X=X, y=Y, **own, **extra))
    assert data.fingerprint() == clean
    assert next(iter(extra)) in data.notes[0]


def test_other_names_for_the_rows_have_their_own_test_set(tmp_path):
    assert read(saved(tmp_path, Xtrain=X, ytrain=Y, Xtest=X, ytest=Y)).test_rows == 6


def test_text_that_looks_like_fractions_names_classes(tmp_path):
    names = [f"1.{i}" for i in range(6)]
    assert read(saved(tmp_path, X=X, y=names)).classes == names


@pytest.mark.parametrize("name", ["data.dat", "data.zip", "data"])
def test_it_is_recognised_under_any_name(tmp_path, name):
    path = saved(tmp_path, X=X, y=Y)
    clean = read_npz(path).fingerprint()
    assert read(path.rename(tmp_path / name)).fingerprint() == clean


def test_rows_that_are_nearly_all_zeros_are_read_however_well_they_pack(tmp_path):
    x = np.eye(6000)  # 275 MiB
    path = saved(tmp_path, np.savez_compressed, X=x, y=np.arange(6000) % 3)
    assert x.nbytes > 500 * path.stat().st_size
    assert read(path).x.trace() == 6000
