import pytest
import torch
from scipy.optimize import minimize_scalar

from drtstudy.learning import distances
from drtstudy.learning.knn import Points, neighbour_spacing
from drtstudy.learning.neighbourhoods import nearest_classmates
from drtstudy.learning.objective import Hinge, Thresholds
from drtstudy.measures.hinge_losses import hinge_loss
from drtstudy.measures.isometry_distortion import isometry_distortion
from drtstudy.measures.theorem import greedy_cover, largest_change
from tests.learning import reference

GENERATOR = torch.Generator().manual_seed(0)
X, Z = (torch.randn(30, width, generator=GENERATOR, dtype=torch.float64) for width in (4, 3))
Y, GROUPS = torch.arange(30) % 3, torch.arange(30) // 5
INPUTS = Points(X, Y, GROUPS)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(distances, "BLOCK_ELEMENTS", 70)


@pytest.mark.parametrize("weighting", ["uniform", "balanced"])
@pytest.mark.parametrize("kind", ["euclidean", "cosine", "manhattan"])
def test_the_hinge_loss_matches_the_pair_by_pair_reference(weighting, kind):
    found = hinge_loss(
        INPUTS.moved_to(Z), Hinge(Thresholds(0.8, 1.9), weighting, "euclidean", kind)
    )
    assert found == pytest.approx(
        reference.hinge(Z, Y, 0.8, 1.9, weighting, kind=kind, groups=GROUPS)
    )


def test_distortion_is_taken_at_the_best_scale():
    pairs = reference.neighbour_pairs(X, Y, 3)
    mean_length = reference.isometry(0 * Z, X, pairs)
    best = minimize_scalar(
        lambda a: float(reference.isometry(a * Z, X, pairs) / mean_length), tol=1e-10
    )
    assert isometry_distortion(Z, nearest_classmates(X, Y, 3)) == pytest.approx(best.fun)
    assert isometry_distortion(0 * Z, nearest_classmates(X, Y, 3)) == 1


def test_neighbours_of_one_group_are_not_paired():
    found = nearest_classmates(X, Y, 20, groups=GROUPS)
    expected = {(i, j) for i, j in reference.neighbour_pairs(X, Y) if GROUPS[i] != GROUPS[j]}
    assert set(zip(found.first.tolist(), found.second.tolist(), strict=True)) == expected


def test_delta_is_the_largest_change_within_gamma():
    pairs = [
        (i, j) for i, j in reference.neighbour_pairs(X, Y) if reference.distance(X[i], X[j]) <= 1.5
    ]
    pairs = [(i, j) for i, j in pairs if GROUPS[i] != GROUPS[j]]
    expected = max(reference.isometry(Z, X, [pair]) for pair in pairs)
    found = largest_change(INPUTS, Z, 1.5, Hinge(Thresholds(1, 2), "uniform"))
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(("radius", "balls"), [(0.5, 30), (1, 15), (2.5, 10), (99, 1)])
def test_the_greedy_cover_of_points_on_a_line(radius, balls):
    assert greedy_cover(torch.arange(30.0)[:, None], radius, "euclidean") == balls


def test_the_spacing_is_the_median_step_between_neighbours():
    line = Points(torch.tensor([0.0, 0, 2, 5, 9, 30])[:, None], torch.zeros(6), torch.arange(6))
    assert neighbour_spacing(line, line) == 2.5  # of 2, 2, 2, 3, 4 and 21
