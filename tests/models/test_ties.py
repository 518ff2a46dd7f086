"""Four answers on a scale of 0 to 3, where most rows have several nearest neighbours."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist

import drtstudy
from drtstudy.attacks import Victim, attack
from drtstudy.errors import InputError
from drtstudy.learning import distances, search
from drtstudy.learning.knn import Points, knn_predict
from drtstudy.learning.nearest_classes import nearest_classes
from drtstudy.models.heads.fitting import fit_head
from drtstudy.models.heads.neighbours import NearestExamples
from drtstudy.models.onnx.export import write_onnx
from drtstudy.models.onnx.graph import Whole
from drtstudy.models.stages.chain import Chain
from tests.attacks.reference import right, rows_of
from tests.studies import run

ANSWERS = np.random.default_rng(0).integers(4, size=(900, 4))
LABELS = np.random.default_rng(1).integers(3, size=900)
QUICK = {
    "train_per_class": 60,
    "validation": "holdout",
    "dim": 8,
    "network": {"hidden": [64]},
    "training": {"steps": 3},
    "search": {"trials": 0, "repeats": 1},
    "splits": 1,
    "stress": {},
    "replicates": 1,
}
METHODS = {
    "raw": {},
    "voters": {"objective": "raw", "evaluate": {"k": 4}},
    "means": {"objective": "raw", "evaluate": {"rule": "mean"}},
    "drt": {},
    "drt_voters": {"objective": "drt", "evaluate": {"k": 3, "distance": "cosine"}},
}


def slow_vote(exact_distances, labels, k):
    voters = sorted(range(len(labels)), key=lambda place: (exact_distances[place], place))[:k]
    votes = [labels[place] for place in voters]
    return max(votes, key=votes.count)


def exact_distances(query, references, distance):
    """In whole numbers and fractions, and in the order of the real ones."""
    if distance == "cosine":
        return [-Fraction(int(query @ row) ** 2, int(row @ row)) for row in references]
    return cdist([query], references, {"manhattan": "cityblock"}.get(distance, "sqeuclidean"))[0]


def rounded(x, seed):
    """With other last bits, as another batch would give them."""
    noise = np.random.default_rng(seed).uniform(-2e-7, 2e-7, x.shape)
    return torch.tensor(0.37 * x * (1 + noise)).float()


def victim(head, train):
    return Victim.of(Chain(), head, train, train.z, torch.ones(train.z.shape[1]).double())


def points(z, labels, first_group=0):
    return Points(z, torch.as_tensor(labels), first_group + torch.arange(len(z)))


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("k", [1, 2, 5])
@pytest.mark.parametrize("few", [0, 1])  # each way to the exact distances
def test_rounding_never_decides_between_equally_near_rows(distance, k, few, monkeypatch):
    monkeypatch.setattr(search, "FEW_CANDIDATES", few)
    monkeypatch.setattr(distances, "BLOCK_ELEMENTS", 3000)
    train, labels, new = ANSWERS[:120] + 1, LABELS[:120], ANSWERS[-60:] + 1
    exact = [exact_distances(row, train, distance) for row in new]
    expected = [slow_vote(row, labels, k) for row in exact]
    references = points(rounded(train, 0), labels)
    queries = points(rounded(new, 1), expected, 120)
    assert knn_predict(queries, references, k, distance).tolist() == expected
    nearest = [slow_vote(row, range(120), 1) for row in exact]
    assert nearest_classes(queries, references, distance).row.tolist() == nearest
    attacked = victim(NearestExamples(references, k, distance), references)
    assert right(attacked, rows_of(queries.z, expected)).all()


@pytest.mark.parametrize("names", [[0, 1], [1, 0]])
def test_halfway_between_two_means_the_class_of_the_earlier_row_wins(names):
    labels = np.repeat(names, 2)
    train = points(rounded(np.array([[1, 1], [1, 3], [3, 1], [3, 3]]), 0), labels)
    head = fit_head("mean", 1, "euclidean", train)
    halfway = rounded(np.column_stack([np.full(40, 2), np.arange(40) % 4]), 1)
    assert head.decide(points(halfway, [0] * 40, 9)).tolist() == [names[0]] * 40
    attacked = victim(head, train)
    assert right(attacked, rows_of(halfway, [names[0]] * 40)).all()


def test_an_outlier_or_an_offset_makes_no_ties():
    line = torch.arange(20.0)[:, None]
    for train in (line + 1e6, torch.cat([line, torch.tensor([[1e9]])])):
        queries = points(train[:20] + 0.25, range(20), 99)
        assert knn_predict(queries, points(train, range(len(train)))).tolist() == [*range(20)]


def test_no_row_is_certified_that_a_change_can_bring_into_a_lost_tie():
    train = points(torch.tensor([[1.0], [-1.0]]).double(), [1, 0])
    model = victim(NearestExamples(train), train)
    row, radius = rows_of([[-0.01]], [0]), 0.01 - model.vote.tolerance / 4
    assert model.fooled_by(row, torch.tensor([[radius]], dtype=torch.float64))
    found = attack(model, row, torch.tensor([True]), 2, [radius, 0.0099], seed=0)
    assert found.certified[:, 0].tolist() == [False, True]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    np.savez(folder / "answers.npz", X=ANSWERS, y=LABELS)
    study = QUICK | {"data": str(folder / "answers.npz"), "methods": METHODS}
    return run(study, folder / "study")


@pytest.mark.parametrize("method", METHODS)
def test_every_path_gives_a_row_the_class_that_the_study_scored(results, method):
    data, model = drtstudy.load_data(results), results.model(method)
    scored = results.predictions(method)
    x = data.x[scored.row]
    classes = model.predict(x)
    assert classes.astype(str).tolist() == scored.predicted.astype(str).tolist()
    for size in (1, 7):
        apart = [model.predict(x[start : start + size]) for start in range(0, 42, size)]
        assert np.concatenate(apart).tolist() == classes[:42].tolist()
    details = model.details(x)
    assert details["class"].tolist() == classes.tolist()
    assert model.classes[model.predict_proba(x).argmax(axis=1)].tolist() == classes.tolist()
    if method in ("raw", "drt"):
        assert LABELS[details.nearest.astype(int)].tolist() == classes.tolist()
    in_graph = Whole(model)(torch.tensor(x).float())[1]
    assert model.classes[in_graph].tolist() == classes.tolist()
    if not method.startswith("drt"):
        rows = model.training_rows
        pipeline = results.estimator(method).fit(data.x[rows], LABELS[rows])
        assert pipeline.predict(x).tolist() == classes.tolist()
        assert pipeline.predict_proba(x).argmax(axis=1).tolist() == classes.tolist()


@pytest.mark.system
@pytest.mark.parametrize("method", ["means", "drt_voters"])
def test_onnxruntime_breaks_ties_as_the_model_does(results, method, tmp_path):
    import onnxruntime

    model = results.model(method)
    write_onnx(model, tmp_path)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (found,) = session.run(["class"], {"input": ANSWERS.astype(np.float32)})
    assert model.classes[found].tolist() == model.predict(ANSWERS).tolist()


@pytest.mark.system
def test_decimals_stay_tied_although_the_graph_takes_single_precision(tmp_path):
    import onnxruntime

    table = pd.DataFrame(ANSWERS / 10 + [36.5, 0, -2019, 100], columns=[*"abcd"]).round(1)
    table.assign(kind=LABELS).to_csv(tmp_path / "readings.csv", index=False)
    study = QUICK | {"data": str(tmp_path / "readings.csv"), "methods": ["raw"]}
    model = run(study, tmp_path / "study").model("raw")
    write_onnx(model, tmp_path)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (found,) = session.run(["class"], {"input": table.to_numpy(np.float32)})
    assert model.classes[found].tolist() == model.predict(table).tolist()


@pytest.mark.system
def test_a_graph_that_gives_other_classes_is_not_written(results, tmp_path, monkeypatch):
    choose = NearestExamples.choose
    monkeypatch.setattr(NearestExamples, "choose", lambda *given: (choose(*given) + 1) % 3)
    with pytest.raises(InputError, match="its classes differ"):
        write_onnx(results.model("raw"), tmp_path)
