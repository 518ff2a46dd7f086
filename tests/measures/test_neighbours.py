import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier

from drtstudy.measures import neighbours
from drtstudy.measures.accuracy import balanced_accuracy
from drtstudy.measures.neighbours import knn_predict


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize(("k", "classes"), [(1, 7), (5, 2)])  # neither can have a tied vote
def test_predictions_equal_scikit_learn(k, classes, distance, monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK_ELEMENTS", 1000)
    rng = np.random.default_rng(0)
    train, queries, y = (
        rng.normal(1, size=(90, 6)),
        rng.normal(size=(200, 6)),
        rng.integers(classes, size=90),
    )
    expected = KNeighborsClassifier(k, metric=distance).fit(train, y).predict(queries)
    found = knn_predict(*map(torch.tensor, (queries, train, y)), k, distance)
    assert found.tolist() == expected.tolist()


def test_a_tied_vote_goes_to_the_nearest_of_the_tied_classes():
    train, y = torch.tensor([[1.0], [2], [3], [4], [5]]), torch.tensor([0, 2, 1, 1, 2])
    assert knn_predict(torch.zeros(1, 1), train, y, k=99).tolist() == [2]


def test_neighbours_are_found_far_from_the_origin():
    train = torch.arange(10.0)[:, None] + 1e6
    assert knn_predict(train + 0.25, train, torch.arange(10)).tolist() == list(range(10))


def test_balanced_accuracy_equals_scikit_learn():
    rng = np.random.default_rng(0)
    labels, predicted = (rng.choice([0, 2, 5], 100, p=[0.7, 0.2, 0.1]) for _ in range(2))
    assert balanced_accuracy(predicted, labels) == pytest.approx(
        balanced_accuracy_score(labels, predicted)
    )
