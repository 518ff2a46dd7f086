import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

import drtstudy
from drtstudy.study.cells import trial_seed
from tests.studies import only, prepared, run

DIGITS = load_digits()


def assert_models_give_their_trials_scores(study, results, x, y):
    (split_data,) = prepared(study).split_datasets.values()
    sample = split_data.sample(0, 6, trial_seed(0, 0, "replicate", 0))[0]
    test = split_data.splits[0].test
    for trial in results.trials.itertuples():
        embed = drtstudy.load_model(results.model_folder(trial.cell)).transform
        classifier = KNeighborsClassifier(1).fit(embed(x[sample]), y[sample])
        assert classifier.score(embed(x[test]), y[test]) == pytest.approx(trial.test_knn_accuracy)


@pytest.mark.parametrize(
    ("methods", "preprocess"),
    [
        (["drt", "dml", "softmax", "mcml", "pca", "lda", "nca", "xing"], {}),
        ({form: {"objective": "mcml", "form": form} for form in ("convex", "kernel")}, {"pca": 9}),
        (["raw", "drt"], {"features": "lbp", "pca": 20, "whiten": True}),
    ],
)
def test_a_saved_model_takes_raw_rows_and_gives_the_test_score_of_its_trial(
    tmp_path, methods, preprocess
):
    study = only(methods=methods, preprocess=preprocess, search={"trials": 0}, replicates=1)
    results = run(study, tmp_path)
    assert len(results.trials) == len(methods)
    assert_models_give_their_trials_scores(study, results, DIGITS.data, DIGITS.target)


@pytest.mark.parametrize(
    "changes",
    [
        {"network": "convnet", "training": {"steps": 5, "augment": "handwriting"}},
        {"preprocess": {"features": "hog-mirrored", "pca": 20}},
    ],
)
def test_so_does_one_for_larger_images(tmp_path, changes):
    images, y = np.kron(DIGITS.images[:300], np.ones((3, 3))), DIGITS.target[:300]
    np.savez(tmp_path / "large.npz", X=images, y=y)
    study = only("drt", data=str(tmp_path / "large.npz"), search={"trials": 0}, replicates=1)
    results = run(study | changes, tmp_path / "out")
    assert len(results.trials) == 1
    assert_models_give_their_trials_scores(study, results, images, y)


def test_flat_rows_are_read_in_the_order_of_the_studys_own_colour_images(tmp_path):
    images = np.random.default_rng(0).normal(size=(30, 6, 5, 3))
    np.savez(tmp_path / "colour.npz", X=images, y=np.arange(30) % 2)
    results = run(only("lda", data=str(tmp_path / "colour.npz"), dim=1), tmp_path / "out")
    embed = drtstudy.load_model(results.model_folder("lda")).transform
    for rows in (images.reshape(30, -1), images.transpose(0, 3, 1, 2)):
        np.testing.assert_array_equal(embed(rows), embed(images))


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


@pytest.mark.system
def test_a_model_of_numbers_loads_with_no_more_than_it_lists():
    absent = "platformdirs pandas pyarrow PIL sklearn scipy transformers yaml filelock cachetools"
    blocked = f"import sys, torch; sys.modules.update(dict.fromkeys({absent!r}.split()))"
    done = subprocess.run([sys.executable, "-c", f"{blocked}; import drtstudy.serving"])
    assert done.returncode == 0
