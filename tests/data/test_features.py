import itertools
import math
import shutil
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pytest
from scipy import ndimage

from drtstudy.data.features import DESCRIPTORS, described, hog, lbp
from drtstudy.settings.shared import PreprocessSettings
from drtstudy.trial import workspace
from tests.studies import only, prepared

RNG = np.random.default_rng(0)


def test_each_value_of_the_setting_has_a_descriptor():
    assert {"none", *DESCRIPTORS} == set(get_args(get_type_hints(PreprocessSettings)["features"]))


@pytest.mark.parametrize("kind", DESCRIPTORS)
def test_the_smallest_images_and_blank_ones_get_finite_features_of_the_stated_width(kind):
    side = DESCRIPTORS[kind].least_side
    images = RNG.integers(256, size=(3, 3 * side * side), dtype=np.uint8)
    images[0], images[1] = 0, 200
    features = described(kind, images, (3, side, side))
    assert features.shape == (3, DESCRIPTORS[kind].width)
    assert np.isfinite(features).all()
    np.testing.assert_array_equal(described(kind, images[2:], (3, side, side)), features[2:])


def test_lbp_features_are_local_histograms_that_ignore_brightness_and_other_images():
    images = RNG.normal(size=(3, 36, 30))
    features = lbp.lbp_features(images.reshape(3, -1), (1, 36, 30))
    cells = features.reshape(3, len(lbp.RADII), lbp.CELLS, lbp.CELLS, lbp.PATTERNS)
    np.testing.assert_allclose(np.square(cells).sum(axis=-1), 1, rtol=1e-5)
    changed = 2 * images[:1] + 5
    changed[0, 6:12, 5:10] = RNG.normal(size=(6, 5))
    after = lbp.lbp_features(changed.reshape(1, -1), (1, 36, 30)).reshape(cells.shape[1:])
    np.testing.assert_array_equal(after[:, 3:5, 3:5], cells[0, :, 3:5, 3:5])
    assert (after[:, 1, 1] != cells[0, :, 1, 1]).any()


def slow_hog(image):
    height, width = image.shape
    dy, dx = np.gradient(ndimage.gaussian_filter(image, 0.5))
    size, cells = np.hypot(dx, dy), np.zeros((12, 18, 18))
    padded = np.pad(size, [(3, 3), (2, 2)], "symmetric")  # three cells are 7×5 pixels
    for i, j in itertools.product(range(height), range(width)):
        vote = size[i, j] / (padded[i : i + 7, j : j + 5].mean() + 0.1 * size.mean())
        turn = (math.degrees(math.atan2(dy[i, j], dx[i, j])) - 30 * np.arange(12) + 180) % 360 - 180
        down, across = (
            (1 - abs((at + 0.5) / side * 18 - np.arange(0.5, 18))).clip(0)
            for at, side in ((i, height), (j, width))
        )
        cells += vote * np.einsum("d,r,c->drc", (1 - abs(turn) / 30).clip(0), down, across)
    return np.sqrt(cells / cells.sum(axis=0)).ravel()


def test_hog_is_what_a_vote_pixel_by_pixel_gives_whatever_the_brightness_and_contrast():
    image = RNG.normal(size=(40, 27))
    found = hog.hog_features(1e-3 * image.reshape(1, -1) + 5, (1, 40, 27))
    np.testing.assert_allclose(found[0], slow_hog(image), atol=1e-5)


def test_mirrored_hog_is_the_mean_over_an_image_and_its_flip():
    image = RNG.normal(size=(40, 27))
    both = np.stack([image, image[:, ::-1]]).reshape(2, -1)
    mean = described("hog", both, (1, 40, 27)).mean(axis=0)
    np.testing.assert_allclose(described("hog-mirrored", both, (1, 40, 27)), [mean] * 2, atol=1e-5)


def test_cached_features_are_not_reused_once_their_code_changes(monkeypatch, tmp_path):
    data = np.random.default_rng(0).random((30, 40, 40)), np.arange(30) % 2
    ready = prepared(only("raw", preprocess={"features": "hog"}, data=data))
    keys = []
    monkeypatch.setattr(workspace, "derived_array", lambda key, _: keys.append(key))
    workspace.make_workspace(ready.ledger.header.study, ready.split_datasets)
    edited = shutil.copytree(Path(workspace.descriptors.__file__).parent, tmp_path / "features")
    monkeypatch.setattr(workspace.descriptors, "__file__", str(edited / "__init__.py"))
    workspace.make_workspace(ready.ledger.header.study, ready.split_datasets)
    (edited / "hog.py").write_text("CELLS = 3")
    workspace.make_workspace(ready.ledger.header.study, ready.split_datasets)
    assert keys[0] == keys[1] != keys[2]
