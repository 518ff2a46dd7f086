import hashlib
import io
import tarfile

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from drtstudy.datasets import LOADERS, lfw, public
from drtstudy.datasets.downloads import cache_folder
from drtstudy.errors import InputError
from tests.own_data import read
from tests.studies import prepared

EXPECTED = {  # the file it needs, rows, shape, classes, and the first row's class
    "digits": (None, 1797, (1, 8, 8), 10, "0"),
    "wine": (None, 178, (13,), 3, "class_0"),
    "iris": (None, 150, (4,), 3, "setosa"),
    "breast_cancer": (None, 569, (30,), 2, "malignant"),
    "moons": (None, 2000, (100,), 2, "0"),
    "usps": ("usps/zip.test.gz", 9298, (1, 16, 16), 10, "6"),
    "ionosphere": ("uci/ionosphere.data", 351, (34,), 2, "g"),
    "balance_scale": ("uci/balance-scale.data", 625, (4,), 3, "B"),
    "soybean_small": ("uci/soybean-small.data", 47, (35,), 4, "D1"),
    "soybean_large": ("uci/soybean-large.data", 307, (35,), 19, "diaporthe-stem-canker"),
    "spambase": ("uci/spambase.data", 4601, (57,), 2, "1"),
    "yale": ("yale/Yale_32x32.mat", 165, (1, 32, 32), 15, "1"),
    "yale64": ("yale/Yale_64x64.mat", 165, (1, 64, 64), 15, "1"),
}


def need(*files):
    for file in filter(None, files):
        if not (cache_folder() / file).is_file():
            pytest.skip(f"{file} is not in the data cache")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DRTSTUDY_DATA", str(tmp_path))
    for name in ("uci", "yale", "lfw"):
        (tmp_path / name).mkdir()
    return tmp_path


@pytest.mark.parametrize("name", EXPECTED)
def test_a_source_loads(name):
    file, *expected = EXPECTED[name]
    need(file)
    data = LOADERS[name]()
    assert [len(data.x), data.shape, len(data.classes), data.classes[0]] == expected
    assert np.isnan(data.x).any() == (name == "soybean_large")


def test_no_person_of_a_view_2_fold_is_trained_or_validated_on():
    need(lfw.FRONTALISED, lfw.VIEW_2[0])
    split_data = prepared({"data": {"source": "lfw", "pairs": "view2"}}).split_datasets["lfw"]
    labels = split_data.data.labels
    assert (len(labels), len(split_data.data.classes), len(split_data.splits)) == (13233, 5749, 10)
    for split in split_data.splits:
        first, second = labels[split.test[split.test_pairs]].T
        assert (first == second).tolist() == [True] * 300 + [False] * 300
        assert not {*first, *second} & {*labels[split.train], *labels[split.validation]}


def test_a_uci_table_has_its_gaps_read_and_its_size_checked(cache):
    path = cache / "uci" / "balance-scale.data"
    path.write_text("L,1,?,.5,4\r\n" * 624 + "R,5,5,5,5\r\n\r\n")
    data = LOADERS["balance_scale"]()
    np.testing.assert_array_equal(data.x[0], [1, np.nan, 0.5, 4])
    assert data.classes == ["L", "R"]
    for content in ("L,1,1,1,1\n" * 600, "<html>Not found</html>"):
        path.write_text(content)
        with pytest.raises(InputError, match=r"balance-scale\.data is damaged"):
            LOADERS["balance_scale"]()


def test_yale_faces_come_out_upright(cache, monkeypatch):
    faces = np.random.default_rng(0).integers(256, size=(165, 32, 32), dtype=np.uint8)
    by_column = np.stack([face.flatten(order="F") for face in faces])
    savemat(path := cache / "yale" / "Yale_32x32.mat", {"fea": by_column, "gnd": np.ones((165, 1))})
    monkeypatch.setitem(public.YALE_SHA256, 32, hashlib.sha256(path.read_bytes()).hexdigest())
    np.testing.assert_array_equal(LOADERS["yale"]().x.reshape(faces.shape), faces)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"Yale_32x32\.mat is damaged"):
        LOADERS["yale"]()


@pytest.mark.parametrize(("side", "shape"), [(250, (1, 125, 94)), (90, (1, 90, 90))])
def test_lfw_pictures_are_cropped_and_put_in_the_order_of_their_numbers(cache, side, shape):
    with tarfile.open(path := cache / lfw.FRONTALISED, "w:gz") as archive:
        for name, grey in (("B_b/B_b_0002", 200), ("A/A_0001", 0), ("B_b/B_b_0001", 100)):
            Image.new("RGB", (side, side), (grey,) * 3).save(picture := io.BytesIO(), "JPEG")
            member = tarfile.TarInfo(f"lfw/{name}.jpg")
            member.size = picture.tell()
            archive.addfile(member, io.BytesIO(picture.getvalue()))
    data = LOADERS["lfw"]()
    assert (data.shape, data.classes, data.x[:, 0].tolist()) == (shape, ["A", "B_b"], [0, 100, 200])
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"lfw3d\.tgz is damaged"):
        LOADERS["lfw"]()


def test_banking77_keeps_its_own_test_questions():
    need("banking77/train.csv", "banking77/test.csv")
    data = read("banking77")
    assert (len(data.x), data.test_rows, len(data.classes)) == (13_083, 3080, 77)
    assert data.x[0, 0] == "I am still waiting on my card?"


def test_omniglot_holds_out_whole_alphabets():
    need(*(f"omniglot/images_background_small{n}.zip" for n in (1, 2)))
    study = {"data": {"source": "omniglot", "image_size": 14}, "methods": ["raw"]}
    split_data = prepared(study).split_datasets["omniglot"]
    data, pools = split_data.data, split_data.splits[0].pools().values()
    alphabets = [{data.classes[c].partition("/")[0] for c in data.labels[rows]} for rows in pools]
    assert (data.shape, split_data.unseen_classes) == ((1, 14, 14), True)
    assert [len(rows) for rows in pools] == [2720, 840, 1280]
    assert [len(each) for each in (*alphabets, set.union(*alphabets))] == [5, 1, 2, 8]
