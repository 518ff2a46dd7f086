import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from drtstudy.learning import coverage
from drtstudy.learning.coverage import covering_rows, doubt
from drtstudy.learning.spreading import Chart

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("labelled", [[], [3, 50, 120]])
@pytest.mark.parametrize("weighted", [False, True])
def test_each_pick_gains_as_much_as_any_row_in_a_slow_reference(labelled, weighted):
    x = torch.tensor(RNG.normal(size=(200, 5)), dtype=torch.float32)
    weights = RNG.random(200) if weighted else np.ones(200)
    picks = covering_rows(x, 12, labelled, weights if weighted else None)

    points = Chart.principal(x)(x).numpy()
    squares = cdist(points, points, "sqeuclidean")
    radius = np.sort(np.sort(squares)[:, 200 // (len(labelled) + 12)])[99]
    kernel = np.exp(-squares / (coverage.WIDTH * radius))

    def covered(rows):
        return weights @ kernel[rows].max(axis=0)

    for count, pick in enumerate(picks):
        before = [*labelled, *picks[:count]]
        best = max(covered([*before, row]) for row in range(200))
        assert covered([*before, pick]) == pytest.approx(best, rel=1e-4)


def test_it_takes_one_row_of_a_family_and_none_of_a_closed_one():
    families = np.arange(40) // 4
    picks = covering_rows(torch.randn(40, 3), 40, [0], families=families, closed=[7])
    assert sorted(families[picks]) == list(range(2, 10))


def test_doubt_is_greatest_where_two_classes_are_level():
    level, sure = doubt(np.array([[0.5, 0.5], [1.0, 0.0]]))
    (lone,) = doubt(np.ones((1, 1)))
    assert (level, sure, lone) == pytest.approx((1, 0, 0), abs=1e-6)
