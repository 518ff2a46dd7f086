import numpy as np
import pytest

from drtstudy.data import npz
from drtstudy.data.npz import read_npz
from drtstudy.errors import InputError

X = np.arange(24.0).reshape(6, 4)
Y = np.array([0, 1, 2, 0, 1, 2])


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
    clean = read_npz(saved(tmp_path, X=X, y=Y)).fingerprint()
    assert read_npz(saved(tmp_path, **arrays)).fingerprint() == clean
    assert read_npz(saved(tmp_path, X=X + np.eye(6, 4), y=Y)).fingerprint() != clean


def test_images_may_have_their_channels_first_or_last(tmp_path):
    images = np.random.default_rng(0).normal(size=(6, 3, 8, 9))
    for stored in (images, images.transpose(0, 2, 3, 1)):
        data = read_npz(saved(tmp_path, X=stored, y=Y))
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
        read_npz(saved(tmp_path, **arrays))


def test_a_truncated_or_missing_file_is_named(tmp_path):
    path = saved(tmp_path, X=X, y=Y)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match=r"data\.npz is not a readable"):
        read_npz(path)
    with pytest.raises(InputError, match=r"there is no file .*absent\.npz"):
        read_npz(tmp_path / "absent.npz")


def test_groups_are_read_by_name(tmp_path):
    path = saved(tmp_path, X=X, y=Y, Box=np.array(list("bbacca")))
    assert read_npz(path, "Box").groups.tolist() == [0, 0, 1, 2, 2, 1]
    with pytest.raises(InputError, match="has no array patient"):
        read_npz(path, "patient")


def test_an_archive_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(npz, "MAX_UNPACKED_GIB", 1e-7)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_npz(saved(tmp_path, X=X, y=Y))
