"""Stresses that change the pixels which a backbone is shown."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

import drtstudy
from drtstudy.attacks.ensemble import Attacker
from drtstudy.inputs.backbones import features
from drtstudy.measures.stresses import attack
from drtstudy.seeds import digest
from drtstudy.study.parse import read_study
from drtstudy.trial.workspace import make_workspace
from tests.own_data import faces, tiny_backbone
from tests.studies import plain, prepared, run

SIDE = 16
TUNED = {"objective": "supcon", "network": {"kind": "backbone"}, "training": {"steps": 3}}
OF_IMAGES = {"blur": 1, "shift": 2, "rotation": 9, "occlusion": 0.2, "contrast": 0.5, "jpeg": 10}
OF_IMAGES |= {"noise": {"size": 2, "of": "pixels"}}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    source = faces(folder / "faces", people=4, shots=8)
    return {"source": str(source), "backbone": str(tiny_backbone(folder / "b")), "image_size": SIDE}


def study(data, stress, **changes):
    methods = {"raw": {}, "tuned": TUNED}
    own = {"data": data, "methods": methods, "stress": stress, "search": {"trials": 0}}
    return plain(own | {"replicates": 1} | changes)


def for_workers(given):
    ready = prepared(given)
    return make_workspace(ready.ledger.header.study, ready.split_datasets).split_datasets["faces"]


def shown(path):
    image = Image.open(path).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return np.asarray(image, dtype=float)


def test_a_later_blur_scores_what_the_model_predicts_for_blurred_images(data, tmp_path):
    run(study(data, {}), tmp_path)
    results = run(study(data, {"blur": [0, 4]}), tmp_path)
    rows = drtstudy.load_data(results)
    for method in ("raw", "tuned"):
        assert results.outcomes(method, "blur/0").equals(results.outcomes(method))
        right = results.outcomes(method, "blur/4").iloc[:, 0]
        sharp = map(shown, rows.items[right.index])
        blurred = [ndimage.gaussian_filter(x, (4, 4, 0), mode="nearest").round() for x in sharp]
        labels = np.array(rows.classes)[rows.labels[right.index]]
        np.testing.assert_array_equal(right, results.model(method).predict(blurred) == labels)
        assert right.mean() < results.outcomes(method).mean(axis=None)


def test_frozen_and_tuned_models_meet_the_same_changes_of_held_out_rows(data):
    split_data = for_workers(study(data, OF_IMAGES))
    split = split_data.splits[0]
    assert len(split_data.rewritten) == len(OF_IMAGES)
    for changed in split_data.rewritten.values():
        moved = (changed.x != split_data.data.x).any(axis=1)
        assert set(np.flatnonzero(moved)) == {*split.validation, *split.test}
        assert changed.items.originals is split_data.data.items
        in_worker = features.features(changed.intake.backbone, changed.items[split.test])
        np.testing.assert_array_equal(in_worker, changed.x[split.test])


def test_changed_images_are_embedded_once_and_frozen_models_get_no_pixels(data, monkeypatch):
    frozen = study(data, {"shift": 1}, methods=["raw"])
    first = for_workers(frozen).rewritten["shift", 1]
    assert first.items is None
    monkeypatch.setattr(features, "features", lambda _, items, device: np.zeros((len(items), 1)))
    np.testing.assert_array_equal(for_workers(frozen).rewritten["shift", 1].x, first.x)
    other = for_workers(frozen | {"stress": {"shift": 3}})
    assert not other.rewritten["shift", 3].x[other.splits[0].test].any()


@pytest.mark.parametrize(
    "method", [{"objective": "raw"}, TUNED, {"objective": "forest", "trees": 5}]
)
def test_the_pixels_that_an_attack_finds_fool_the_model(data, tmp_path, monkeypatch, method):
    attempt = Attacker.attempt
    pixels = []
    labels = []

    def watched(attacker, rows, ball):
        found = attempt(attacker, rows, ball)
        assert found.eta[found.fooled].abs().le(0.3 + 1e-6).all()
        pixels.extend((rows.x + 255 * found.eta)[found.fooled])
        labels.extend(rows.labels[found.fooled].tolist())
        return found

    monkeypatch.setattr(Attacker, "attempt", watched)
    monkeypatch.setattr(attack, "PIXELS_AT_ONCE", 2 * 3 * SIDE**2)
    stress = {"attack": {"size": [0, 0.3], "norm": "linf", "of": "pixels", "rows": 4}}
    results = run(study(data, stress, methods={"own": method}), tmp_path)
    clean, attacked = (results.outcomes("own", f"attack/{size}") for size in (0, 0.3))
    assert clean.equals(results.outcomes("own").loc[clean.index])
    assert attacked.sum(axis=None) < clean.sum(axis=None)
    model = results.model("own")
    images = torch.stack(pixels).unflatten(1, (3, SIDE, SIDE)).movedim(1, -1).round().numpy()
    right = model.predict(list(images)) == np.array(drtstudy.load_data(results).classes)[labels]
    assert right.mean() < 0.5  # rounding to whole levels undoes a change that only just succeeds


def test_a_stress_of_features_keeps_the_signature_that_stored_studies_hold():
    stored = {"size": [0.5], "norm": "l2", "unit": "auto", "rows": 500, "search_rows": 200}
    for stress in (0.5, {"size": 0.5, "of": "features"}):
        (plan,) = read_study({"data": "wine", "stress": {"attack": stress}}).datasets[0].stresses
        assert plan.signature == digest("attack", stored, False, {})


@pytest.mark.parametrize(
    ("settings", "changes", "message"),
    [
        ({"unit": "neighbour"}, {}, "has only the unit input"),
        ({"norm": "linf", "size": 8}, {}, "For 8 levels of 255, write 0.0314"),
        ({}, {"data": "digits", "methods": ["raw"]}, "passes through a backbone, but it has none"),
        ({}, {"search": {"metric": "attack/1/certified"}}, "has no certificate to search"),
    ],
)
def test_an_attack_on_pixels_that_cannot_be_made_is_refused(data, settings, changes, message):
    stress = {"attack": {"size": 1, "of": "pixels"} | settings}
    with pytest.raises(drtstudy.InputError, match=message):
        prepared(study(data, stress) | changes)
