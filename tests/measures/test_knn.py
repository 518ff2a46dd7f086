import numpy as np
import pytest
import torch
from pytorch_metric_learning.utils.accuracy_calculator import AccuracyCalculator
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier

from drtstudy.learning import distances, ranking
from drtstudy.learning.knn import Points, knn_predict, matches
from drtstudy.learning.ties import tolerance
from drtstudy.measures.balanced_accuracy import BalancedAccuracy
from drtstudy.measures.retrieval import retrieval


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(distances, "BLOCK_ELEMENTS", 1000)


def points(z, labels=None, first_group=0, groups=None):
    z = torch.as_tensor(z)
    labels = torch.zeros(len(z), dtype=torch.long) if labels is None else torch.as_tensor(labels)
    groups = first_group + torch.arange(len(z)) if groups is None else torch.as_tensor(groups)
    return Points(z, labels, groups)


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize(("k", "classes"), [(1, 7), (5, 2)])  # neither can have a tied vote
def test_predictions_equal_scikit_learn(k, classes, distance):
    rng = np.random.default_rng(0)
    train, queries = rng.normal(1, size=(90, 6)), rng.normal(size=(200, 6))
    y = rng.integers(classes, size=90)
    expected = KNeighborsClassifier(k, metric=distance).fit(train, y).predict(queries)
    assert (
        knn_predict(points(queries, None, 90), points(train, y), k, distance).tolist()
        == expected.tolist()
    )


def test_a_tied_vote_goes_to_the_nearest_of_the_tied_classes():
    train = points([[1.0], [2], [3], [4], [5]], [0, 2, 1, 1, 2])
    assert knn_predict(points([[0.0]], None, 9), train, k=99).tolist() == [2]


def test_neighbours_are_found_far_from_the_origin():
    train = torch.arange(10.0)[:, None] + 1e6
    assert knn_predict(points(train + 0.25, None, 10), points(train, range(10))).tolist() == list(
        range(10)
    )


def exact_search(query, k, reference, includes_query):
    """The peer leaves the order of ties open, so it gets a full stable sort of exact distances."""
    d = (query[:, None] - reference).square().sum(dim=2)
    if includes_query:
        d.fill_diagonal_(torch.inf)
    d, order = d.sort(dim=1, stable=True)
    return d[:, :k], order[:, :k]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("leave_one_out", [False, True])
def test_retrieval_equals_pytorch_metric_learning(seed, ties, leave_one_out):
    rng = np.random.default_rng(seed)
    y = np.append(rng.choice(5, 149, p=[0.4, 0.3, 0.15, 0.1, 0.05]), 5)  # and a class of one
    z = torch.tensor(rng.normal(size=(150, 3)) + y[:, None] / 2)
    everything = points((z.round() if ties else z).to([torch.float32, z.dtype][seed % 2]), y)
    queries, references = (
        everything.take(rows) for rows in torch.arange(150).split([90, 60])[::-1]
    )
    if leave_one_out:
        queries = references = everything
    names = {"map_at_r": "mean_average_precision_at_r", "r_precision": "r_precision"}
    peer = AccuracyCalculator(
        include=(*names.values(), "precision_at_1"),
        k="max_bin_count",
        knn_func=exact_search,
        device=torch.device("cpu"),
    ).get_accuracy(queries.z, queries.labels, references.z, references.labels, leave_one_out)
    for name, by_query in retrieval(queries, references).items():
        assert by_query.nanmean() == pytest.approx(peer[names[name]], abs=1e-6)
    hits = knn_predict(queries, references) == queries.labels
    assert hits[matches(queries, references) > 0].double().mean() == pytest.approx(
        peer["precision_at_1"]
    )


def test_a_match_inside_a_group_is_never_scored():
    # Bursts of two equal shots. Each burst's nearest other burst is of the other class.
    bursts = points(
        torch.tensor([0.0, 0, 1, 1, 10, 10, 11, 11])[:, None],
        [0, 0, 1, 1] * 2,
        groups=[0, 0, 1, 1, 2, 2, 3, 3],
    )
    assert matches(bursts, bursts).tolist() == [2] * 8
    assert (knn_predict(bursts, bursts) != bursts.labels).all()
    assert (knn_predict(bursts, bursts, k=8) != bursts.labels).all()
    assert retrieval(bursts, bursts)["r_precision"].tolist() == [0] * 8


def test_balanced_accuracy_equals_scikit_learn():
    rng = np.random.default_rng(0)
    labels, predicted = (rng.choice([0, 2, 5], 100, p=[0.7, 0.2, 0.1]) for _ in range(2))
    assert BalancedAccuracy().of_labels(predicted, labels) == pytest.approx(
        balanced_accuracy_score(labels, predicted)
    )


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize("far_rows", [70, 160])  # some queries need double precision, or most
def test_close_neighbours_are_told_apart_inside_clusters_that_are_far_apart(distance, far_rows):
    rng = np.random.default_rng(0)
    centres = 3e3 * rng.normal(size=(2, 6))
    z = torch.tensor(
        centres[np.repeat([0, 1], [200 - far_rows, far_rows])] + rng.normal(size=(200, 6))
    ).float()
    y = rng.integers(3, size=200)
    single, double = points(z, y), points(z.double(), y)
    peer = KNeighborsClassifier(1, metric=distance).fit(double.z, y)
    lengths = peer.kneighbors(None, 2)[0]
    lengths = np.sqrt(2 * lengths) if distance == "cosine" else lengths
    untied = np.diff(lengths)[:, 0] > tolerance(z, distance)
    assert untied.mean() > 0.85
    assert (knn_predict(single, single, 1, distance).numpy() == peer.predict(None))[untied].all()
    for name, found in retrieval(single, single, distance).items():
        expected = retrieval(double, double, distance)[name]
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)  # seven digits may tie


@pytest.mark.parametrize("k", [1, 2, 17, 60])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_smallest_entries_are_those_of_a_stable_sort(k, dtype, monkeypatch):
    monkeypatch.setattr(ranking, "CACHED_KEYS", 200)
    d = torch.randint(12, (25, 60), generator=torch.Generator().manual_seed(k)).to(dtype) / 3
    d[d > 3] = torch.inf
    for smallest in (distances.smallest, ranking.nearest_first):
        assert torch.equal(smallest(d, k), d.argsort(dim=1, stable=True)[:, :k])
