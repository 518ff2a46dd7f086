"""Confidence, enrolment and strangers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

import drtstudy
from drtstudy.inputs.examples import read_examples
from drtstudy.learning.knn import Points
from drtstudy.learning.nearest_classes import nearest_classes
from drtstudy.measures.calibration_error import calibration_error
from drtstudy.models import confidence
from drtstudy.models.calibration import class_codes
from drtstudy.settings.data import DataOptions
from tests.own_data import birds, call, face, faces
from tests.studies import load_pyfunc, plain, prepared, run

QUICK = {"search": {"trials": 0}, "replicates": 1, "splits": 1, "stress": {}}
OLD = Path(__file__).parent / "stored" / "format-2"


def blobs(classes, rows, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(classes), rows)
    return rng.normal(size=(classes, 8))[y] + noise * rng.normal(size=(len(y), 8)), y


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    """Four classes that overlap, and far more rows of them than the study saw."""
    x, y = blobs(4, 3000, noise=1.3)
    seen, folder = np.arange(len(y)) % 4 == 0, tmp_path_factory.mktemp("closed")
    np.savez(folder / "d.npz", X=x[seen], y=10 * (4 - y[seen]))
    methods = {"raw": {}, "logistic": {}, "forest": {"trees": 30}, "svm": {}}
    methods |= {"lda": {"evaluate": {"k": 5}}, "pca": {"evaluate": {"rule": "mean"}}}
    study = QUICK | {"data": str(folder / "d.npz"), "train_per_class": 20, "methods": methods}
    return run(study, folder / "out"), x[~seen], 10 * (4 - y[~seen])


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unseen")
    np.savez(folder / "d.npz", **dict(zip("Xy", blobs(900, 3), strict=True)))
    data = {"source": str(folder / "d.npz"), "split_by": "class", "validation_fraction": 0.6}
    study = QUICK | {"data": data, "methods": ["raw"], "preprocess": {"scale": "none"}}
    return run(plain(study | {"measures": {"ways": 10, "far": 0.1}}), folder / "out")


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("sizes", [[1] * 5000, [3] * 9 + [1, 50, 2, 50], [40, 7]])
def test_the_nearest_classes_are_those_of_all_the_distances(distance, sizes):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(3 * rng.permutation(len(sizes)), sizes))
    z, queries = (rng.normal(size=(n, 5)).astype(np.float32) for n in (len(labels), 7))
    rows = torch.arange(len(z))
    asked = Points(torch.tensor(queries), torch.zeros(7), -1 - torch.arange(7))
    found = nearest_classes(asked, Points(torch.tensor(z), torch.tensor(labels), rows), distance)
    d = cdist(queries, z, distance.replace("manhattan", "cityblock"))
    by_class = pd.DataFrame(d.T).groupby(labels).min().T
    assert found.row.tolist() == d.argmin(axis=1).tolist()
    np.testing.assert_allclose(found.distances, np.sort(by_class)[:, :128], atol=1e-4)
    for row in range(7):
        np.testing.assert_allclose(
            by_class.loc[row, found.classes[row].tolist()], found.distances[row], atol=1e-4
        )


def test_the_weights_are_those_that_a_general_optimiser_finds():
    rng = np.random.default_rng(0)
    cues = rng.normal(size=(4000, 4, 3))
    labels = (cues @ [2, -1, 0.5] + rng.gumbel(size=(4000, 4))).argmax(axis=1)
    evidence = confidence.Evidence(torch.arange(4).expand(4000, 4), torch.tensor(cues))
    found = confidence.fit_weights([(evidence, torch.tensor(labels))])

    def loss(w):
        return -log_softmax(cues @ w, axis=1)[np.arange(4000), labels].mean()

    np.testing.assert_allclose(found, minimize(loss, [1, 1, 1], bounds=[(0, 9)] * 3).x, atol=0.01)
    assert found[1] == 0


def test_the_calibration_error_of_a_known_case():
    sure, right = np.repeat([0.9, 0.5], [30, 10]), np.arange(40) % 2 == 0
    assert calibration_error(sure, right) == pytest.approx(0.75 * 0.4)


@pytest.mark.parametrize("method", ["raw", "logistic", "forest", "svm", "lda", "pca"])
def test_probabilities_agree_with_predictions_and_hold_on_new_rows(closed, method):
    results, x, y = closed
    model = results.model(method)
    found = model.predict_proba(x)
    assert model.classes.tolist() == [10, 20, 30, 40]
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert (model.classes[found.argmax(axis=1)] == model.predict(x)).all()
    assert (
        calibration_error(found.max(axis=1), model.predict(x) == y) < 0.06 < found.max(axis=1).std()
    )
    data, made = drtstudy.load_data(results), results.predictions(method)
    sure = model.predict_proba(data.x[made.row]).max(axis=1)
    reported = results.summary().set_index("cell").test_calibration_error[method]
    assert reported == pytest.approx(
        calibration_error(sure, (made.label == made.predicted).values), abs=1e-4
    )


def test_the_estimator_has_the_same_probabilities(closed):
    results, x, _ = closed
    model, data = results.model("lda"), drtstudy.load_data(results)
    rows, labels = model.training_rows, np.array(data.classes).astype(int)[data.labels]
    pipeline = results.estimator("lda").fit(data.x[rows], labels[rows])
    np.testing.assert_allclose(
        pipeline.predict_proba(x[:50]), model.predict_proba(x[:50]), atol=1e-3
    )


def test_details_name_the_nearest_row_and_the_runners_up(closed):
    results, x, _ = closed
    model, data = results.model("raw"), drtstudy.load_data(results)
    found, rows = model.details(x[::500], top=9), model.training_rows
    d = cdist(model.transform(x[::500]), model.transform(data.x[rows]))
    assert found.nearest.tolist() == rows[d.argmin(axis=1)].tolist()
    np.testing.assert_allclose(found.distance, d.min(axis=1), rtol=1e-5)
    ranked = np.sort(model.predict_proba(x[::500]))[:, ::-1]
    np.testing.assert_allclose(found.filter(like="confidence"), ranked)
    assert model.details(x[:0]).shape == (0, 4)


@pytest.mark.parametrize("method", ["raw", "lda", "pca", "logistic", "forest", "svm"])
def test_one_example_adds_a_class_and_the_old_model_is_untouched(closed, method):
    results, x, _ = closed
    model, far_off = results.model(method), np.full((1, 8), 9.0)
    before, wider = model.details(x, top=4), model.enrol(far_off, [5])
    assert (wider.classes.tolist(), wider.predict(far_off + 0.1).tolist()) == (
        [5, 10, 20, 30, 40],
        [5],
    )
    assert wider.details(far_off).nearest[0] == "enrolled 80"
    assert model.details(x, top=4).equals(before)
    assert model.enrol(far_off, ["new"]).classes.tolist() == ["10", "20", "30", "40", "new"]
    assert set(wider.remove([10, 5]).predict(x)) == {20, 30, 40}


def test_what_cannot_be_enrolled_is_refused(closed):
    results, x, _ = closed
    model = results.model("raw")
    for change, message in (
        (lambda: results.model("svm").enrol(x[:1], [1]).verify(x, x), "scores change too"),
        (lambda: model.enrol(x[:2], [1]), "2 samples, but y has 1"),
        (lambda: model.enrol(x[:2], ["a", None]), "Label 2 is missing"),
        (lambda: model.remove(11), "has no class"),
        (lambda: model.remove(model.classes), "without any class"),
        (lambda: results.model("lda").identify(x[:2]), "no strangers to set a threshold on"),
        (lambda: model.enrol([], [], strangers=x[:3] + 5).identify(x[:2]), "only 3 given"),
    ):
        with pytest.raises(drtstudy.InputError, match=message):
            change()
    assert set(results.model("svm").remove(10).predict(x)) == {20, 30, 40}


@pytest.mark.parametrize("enrolled", [10, 100])
def test_strangers_get_in_at_the_rate_asked_for_however_many_are_enrolled(unseen, enrolled):
    x, y = blobs(enrolled, 30, seed=1)
    model = unseen.model("raw").enrol(x[::30], y[::30] + 1000, replace=True)
    strangers, known = blobs(4000, 1, seed=2)[0], np.arange(len(y)) % 30 > 0
    for far in (0.05, 0.2):
        let_in = model.identify(strangers, far)["class"].notna().mean()
        assert far / 5 < let_in < model.highest_far(far)
    found = model.details(x[known])
    assert found.confidence.mean() == pytest.approx(
        (found["class"] == y[known] + 1000).mean(), abs=0.08
    )


def test_held_out_classes_that_get_enrolled_are_strangers_no_more(unseen):
    model, data = unseen.model("raw"), drtstudy.load_data(unseen)
    codes = class_codes(data.classes)
    held_out = np.flatnonzero(np.isin(codes, model.calibration.strangers.labels))
    assert not np.isin(
        held_out, data.labels[[*model.training_rows, *unseen.predictions("raw").row]]
    ).any()
    by_row, by_name = (data.x[data.labels == label][:1] for label in held_out[:2])
    wider = model.enrol([by_row[0], by_name[0] + 0.1], ["alias", data.classes[held_out[1]]])
    assert {*wider.calibration.strangers.labels} == {*codes[held_out[2:]]}


@pytest.mark.parametrize("kind", ["binary", "offset"])
def test_strangers_that_resemble_members_still_set_the_threshold(unseen, kind):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(6020, 8)) if kind == "binary" else rng.normal(3000, size=(6020, 8))
    model = unseen.model("raw").enrol(x[:20], np.arange(20), replace=True, strangers=x[20:3020])
    assert len(model.calibration.strangers.z) == 3000
    assert model.identify(x[3020:], 0.01)["class"].notna().mean() < 0.02


def test_float_labels_name_the_classes_that_the_study_had(tmp_path):
    x, y = blobs(3, 30)
    np.savez(tmp_path / "d.npz", X=x, y=y.astype(float))
    study = QUICK | {"data": str(tmp_path / "d.npz"), "methods": ["raw"]}
    model = run(study, tmp_path / "out").model("raw")
    assert model.enrol(x[:1], [1.0]).classes.tolist() == [0, 1, 2]
    assert model.remove(model.classes[1]).classes.tolist() == [0, 2]


def test_a_released_model_finds_the_label_column_wherever_it_stands(tmp_path):
    rows = birds(20)
    rows.insert(0, "species", rows.pop("species"))
    rows.to_csv(tmp_path / "new.csv", index=False)
    found = read_examples(tmp_path / "new.csv", drtstudy.load_model(OLD).reader, DataOptions())
    assert found[1].tolist() == rows.species.tolist()


def test_one_person_with_folders_inside_is_one_class(tmp_path):
    study = QUICK | {"data": str(faces(tmp_path / "f")), "methods": ["raw"]}
    for shot, day in enumerate(("monday", "friday")):
        (tmp_path / "staff" / "ann" / day).mkdir(parents=True)
        face(50, shot).save(tmp_path / "staff" / "ann" / day / "a.png")
    reader = run(study, tmp_path / "out").model("raw").reader
    assert read_examples(tmp_path / "staff", reader, DataOptions())[1].tolist() == ["ann"] * 2


def test_classes_are_enrolled_at_the_studys_level_if_they_lie_that_deep(tmp_path):
    for site in "ab":
        faces(tmp_path / "all" / site, people=3)
    study = QUICK | {"data": {"source": str(tmp_path / "all"), "class_level": 2}}
    reader = run(study | {"methods": ["raw"]}, tmp_path / "out").model("raw").reader
    for folder, own_level, classes in (("all", False, 6), ("all", True, 2), ("all/a", False, 3)):
        assert (
            len({*read_examples(tmp_path / folder, reader, DataOptions(), own_level)[1]}) == classes
        )


def test_episodes_agree_with_a_plain_simulation(unseen):
    data, rng = drtstudy.load_data(unseen), np.random.default_rng(0)
    rows = unseen.predictions("raw").row.to_numpy()
    x = data.x[rows[np.argsort(data.labels[rows], stable=True)]].reshape(-1, 3, 8)
    right, known, strange = [], [], []
    for _ in range(1500):
        drawn = rng.permutation(x[rng.choice(len(x), 20, replace=False)], axis=1)
        d = cdist(drawn[:, 1], drawn[:10, 0])
        right += [*(d[:10].argmin(axis=1) == np.arange(10))]
        known, strange = [*known, *d[:10].min(axis=1)], [*strange, *d[10:].min(axis=1)]
    found, accepted = unseen.summary().iloc[0], known < np.quantile(strange, 0.1)
    assert found.test_episode_accuracy == pytest.approx(np.mean(right), abs=0.02)
    assert found.test_open_set_rate == pytest.approx(np.mean(right & accepted), abs=0.04)
    assert found.test_episode_accuracy_ci_low < found.test_episode_accuracy - 0.01


def test_episodes_that_are_searched_need_enough_new_classes():
    study = {"data": "digits", "search": {"metric": "episode_accuracy"}}
    with pytest.raises(drtstudy.InputError, match="needs new classes"):
        prepared(study)
    with pytest.raises(drtstudy.InputError, match="needs 5 held-out classes"):
        prepared(study | {"data": {"source": "digits", "split_by": "class"}})


def test_a_released_model_enrols_and_says_what_needs_a_new_export():
    model, rows = drtstudy.load_model(OLD), birds(20)
    assert model.enrol(rows[:1], ["own"], replace=True).predict(rows[:2]).tolist() == ["own"] * 2
    for call_of in (model.predict_proba, model.identify):
        with pytest.raises(drtstudy.InputError, match="Export it again"):
            call_of(rows)


@pytest.mark.system
def test_the_commands_enrol_and_reject_faces_and_the_new_model_serves(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    data = {"source": str(faces(tmp_path / "f", people=30)), "split_by": "class"}
    drtstudy.export(run(QUICK | {"data": data, "methods": ["raw"]}, "out").folder, "model")
    for name, person, shot in (
        ("new/ann/a", 50, 0),
        ("new/bo/b", 51, 0),
        ("door/1", 51, 1),
        ("door/2", 60, 0),
    ):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        face(person, shot).save(f"{name}.png")
    assert call(capsys, "enrol", "model", "new", "--to", "ours", "--replace")[0] == 0
    status, _, message = call(capsys, "enrol", "ours", "--strangers", "new", "--to", "worse")
    assert (status, "folders of enrolled classes" in message) == (2, True)
    lines = call(capsys, "predict", "ours", "door", "--far", "0.05", "--details")[1].splitlines()
    assert lines[0] == "file,class,confidence,nearest,distance"
    assert [line.split(",")[1] for line in lines[1:]] == ["bo", ""]
    assert lines[1].split(",")[3] == "bo/b.png"
    assert call(capsys, "predict", "ours", "door", "--top", "2")[1].startswith(
        "file,class,confidence,class_2,"
    )
    images = [Path(f"door/{n}.png").read_bytes() for n in (1, 2)]
    assert load_pyfunc("ours").predict(images, params={"output": "identity"})["class"].tolist() == [
        "bo",
        None,
    ]
    with pytest.raises(Exception, match="far needs the output identity"):
        load_pyfunc("ours").predict(images, params={"output": "class", "far": 0.1})


@pytest.mark.system
def test_the_command_enrols_from_a_table_and_removes(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    birds().to_csv("birds.csv", index=False)
    drtstudy.export(run(QUICK | {"data": "birds.csv", "methods": ["lda"]}, "out").folder, "model")
    birds(20)[:1].assign(species="swan", **{"mass g": 9000}).iloc[:, ::-1].to_csv(
        "new.csv", index=False
    )
    status, out, _ = call(capsys, "enrol", "model", "new.csv", "--remove", "NA", "--to", "wider")
    assert (status, drtstudy.load_model("wider").classes.tolist()) == (
        0,
        ["mésange", "swan", "wren"],
    )
    assert "too few strangers for --far" in out
    assert call(capsys, "predict", "wider", "new.csv")[1] == "class\nswan\n"
