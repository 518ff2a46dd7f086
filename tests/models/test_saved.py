import json
import shutil

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

import drtstudy
from drtstudy.data.splits import Pool, draw_sample
from drtstudy.ledger.folder import Ledger
from drtstudy.study.seeds import seed_for

DIGITS = load_digits()


@pytest.mark.parametrize("method", ["drt", "dml", "softmax", "mcml"])
def test_a_saved_model_gives_the_test_score_of_its_trial(finished, method):
    ledger, folder = Ledger.open(finished.folder), finished.model_folder(method, 1)
    record, pools = ledger.records[folder.name], ledger.pools("digits", 0)
    pool = Pool(DIGITS.data[pools["train_rows"]], pools["train_labels"], pools["train_rows"])
    sample, model = (
        draw_sample(pool, 6, seed_for(record.spec.seed, "sample")),
        drtstudy.load_model(folder),
    )
    classifier = KNeighborsClassifier(1).fit(model.transform(sample.x), sample.labels)
    test = pools["test_rows"]
    score = classifier.score(model.transform(DIGITS.data[test]), DIGITS.target[test])
    assert score == pytest.approx(record.measures["test_knn_accuracy"])


def test_images_may_be_flat_or_not_and_other_shapes_are_refused(finished):
    model, images = drtstudy.load_model(finished.model_folder("drt")), DIGITS.images[:4]
    for rows in (images, images[:, None], images[..., None], images.astype(np.uint8).tolist()):
        np.testing.assert_array_equal(model.transform(rows), model.transform(DIGITS.data[:4]))
    assert model.transform(DIGITS.data[:0]).shape == (0, 8)
    for rows in (DIGITS.data[:4, :60], DIGITS.data[0], images.reshape(4, 4, 16), 3.0):
        with pytest.raises(drtstudy.InputError, match=r"the model takes \(n, 64\)"):
            model.transform(rows)


def test_a_damaged_or_newer_model_is_refused(finished, tmp_path):
    folder = shutil.copytree(finished.model_folder("drt"), tmp_path / "model")
    (folder / "weights.safetensors").write_bytes(b"junk")
    with pytest.raises(drtstudy.InputError, match="damaged"):
        drtstudy.load_model(folder)
    (folder / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(drtstudy.InputError, match=r"has format 99.*Upgrade"):
        drtstudy.load_model(folder)
    with pytest.raises(drtstudy.InputError, match="not a saved model"):
        drtstudy.load_model(tmp_path)
