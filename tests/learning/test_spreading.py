"""The graph, its two propagations and the prototypes' margin, against slow references."""

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.datasets import make_moons

from drtstudy.learning import graph
from drtstudy.learning.batches import Sample
from drtstudy.learning.graph import Graph, spread
from drtstudy.learning.prototypes import LearnedPrototypes, learn_prototypes, margins
from drtstudy.learning.spreading import Chart, Spreading
from drtstudy.learning.worst_case import Adversary


def uncached(key, build):
    return build()


def points(rows, width=5, seed=0):
    return torch.tensor(np.random.default_rng(seed).normal(size=(rows, width))).float()


def dense_weights(z, k):
    squares = np.square(z[:, None] - z).sum(axis=2)
    weights = np.zeros_like(squares)
    for row, own in enumerate(squares):
        nearest = np.argsort(own)[1 : k + 1]
        weights[row, nearest] = np.exp(-4 * own[nearest] / own[nearest[-1]])
    return (weights + weights.T) / 2


@pytest.mark.parametrize("rows", [2, 15, 64, 65, 1500])
def test_the_graph_has_each_rows_nearest_in_order(rows, monkeypatch):
    monkeypatch.setattr(graph, "BLOCK_DISTANCES", 100_000)
    z = points(rows)
    squares = torch.cdist(z.double(), z.double()).square().fill_diagonal_(torch.inf)
    expected = squares.sort(dim=1).values[:, : min(20, rows - 1)]
    found = Graph.of(z)
    np.testing.assert_allclose(found.squares, expected, atol=1e-4)
    np.testing.assert_allclose(squares.gather(1, found.nearest.long()), expected, atol=1e-4)


@pytest.fixture
def small():
    z = points(60)
    seeds = np.zeros((60, 3), np.float32)
    seeds[np.arange(7), [0, 0, 0, 0, 1, 1, 2]] = 1
    return Graph.of(z).weights(6), dense_weights(z.double().numpy(), 6), seeds


def test_plain_spreading_reaches_the_solution_of_its_linear_system(small):
    weights, dense, seeds = small
    roots = np.sqrt(dense.sum(axis=1))
    solved = np.linalg.solve(np.eye(60) - 0.7 * dense / np.outer(roots, roots), seeds)
    found = spread(weights, torch.tensor(seeds), "plain", 0.7)
    np.testing.assert_allclose(found, solved / solved.sum(axis=1, keepdims=True), atol=1e-4)


def test_poisson_learning_reaches_the_solution_of_the_graphs_poisson_equation(small, monkeypatch):
    monkeypatch.setattr(graph, "POISSON_STEPS", 1500)
    weights, dense, seeds = small
    degrees = dense.sum(axis=1)
    sources = seeds.copy()
    sources[:7] -= seeds[:7].mean(axis=0)
    solved = np.linalg.pinv(np.diag(degrees) - dense) @ sources
    solved -= np.average(solved, axis=0, weights=degrees)
    found = spread(weights, torch.tensor(seeds), "poisson", 0.9)
    np.testing.assert_allclose(found, softmax(4 * solved / solved.std(ddof=1), axis=1), atol=2e-3)


def test_two_labels_are_enough_for_two_moons():
    x, y = make_moons(600, noise=0.05, random_state=0)
    x = torch.tensor(x).float()
    given = [np.flatnonzero(y == label)[0] for label in (0, 1)]
    sample = Sample(x[given], torch.tensor([0, 1]), (2,), unlabelled=x)
    spreading = Spreading.of(sample, 0, uncached)
    sure, guesses = spreading.surest(1.0)
    assert len(set(sure)) == len(sure) > 580
    assert not spreading.nodes.labelled[sure].any()
    assert (y[spreading.nodes.rows[sure] - 2] == guesses).mean() > 0.98


def test_the_guesses_keep_the_class_shares_of_the_rows_and_not_those_of_the_labels():
    classes = np.repeat([0, 1], [950, 50])
    x = points(1000) + 6 * torch.tensor(classes)[:, None]
    labels = np.repeat([0, 1], 5)
    inputs = points(10, seed=1) + 6 * torch.tensor(labels)[:, None]
    sample = Sample(inputs, torch.tensor(labels), (5,), unlabelled=x)
    _, guesses = Spreading.of(sample, 1, uncached).surest(0.6)
    assert np.bincount(guesses).tolist() == pytest.approx([570, 30], abs=3)


@pytest.mark.parametrize("width", [1, 7, 200])
def test_a_principal_chart_can_be_undone(width):
    x = 50 + points(90, width)
    chart = Chart.principal(x)
    np.testing.assert_allclose(chart.undone(chart(x)), x, atol=2e-3)


def test_the_discriminant_spans_that_of_scikit_learn(monkeypatch):
    from scipy.linalg import subspace_angles
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    labels = torch.arange(90) % 3
    x = points(90) * torch.arange(1, 6) + points(3, seed=1)[labels]
    theirs = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.3).fit(x, labels)
    monkeypatch.setattr("drtstudy.learning.spreading.SHRINKAGE", 0.0)
    unshrunk = LinearDiscriminantAnalysis(solver="eigen").fit(x, labels)
    axes = Chart.discriminant(x, labels).axes
    assert subspace_angles(axes, unshrunk.scalings_[:, :2]).max() < 1e-3
    assert subspace_angles(axes, theirs.scalings_[:, :2]).max() > 1e-2


def test_no_change_shorter_than_the_margin_gives_another_class():
    prototypes = LearnedPrototypes(points(12, 2, seed=1), torch.arange(12) % 3)
    x = points(200, 2)

    def classes(rows):
        return prototypes.labels[torch.cdist(rows, prototypes.points).argmin(dim=1)]

    found = margins(x, classes(x), prototypes)
    turns = torch.linspace(0, 2 * torch.pi, 360)
    circle = torch.stack([turns.cos(), turns.sin()], dim=1)
    kept = [
        torch.stack([classes(x + share * found[:, None] * way) == classes(x) for way in circle])
        for share in (0.99, 1.05)
    ]
    assert kept[0].all()
    assert kept[1].all(dim=0).float().mean() < 0.3  # so the bound is mostly tight
    assert (margins(x, (classes(x) + 1) % 3, prototypes) < 0).all()


def test_training_widens_the_margins_that_k_means_leaves():
    x, y = make_moons(400, noise=0.08, random_state=0)
    x, y = torch.tensor(x).float(), torch.tensor(y)
    before, after = (
        (margins(x, y, learn_prototypes(x, y, 3, 0.3, steps, 0.05, 0)) > 0.15).float().mean()
        for steps in (0, 200)
    )
    assert after > before + 0.02


def test_an_adversary_keeps_pixels_in_range_and_spends_its_length_on_the_others():
    x = torch.tensor([[0.0, 1.0, 0.5, 0.5]])
    bounds = torch.tensor([[0.0] * 4, [1.0] * 4])
    sample = Sample(x, torch.zeros(1), (1, 2, 2), spacing=1.0, bounds=bounds)
    adversary = Adversary(sample, points(5), points(5), 0)
    moved = adversary.worst_inputs(x, lambda at: (at @ torch.tensor([-9.0, 9, 3, 4])).sum(), 0.5, 3)
    np.testing.assert_allclose(moved, [[0, 1, 0.8, 0.9]], atol=1e-6)
