"""The attack on networks: against Foolbox, and where gradients mislead."""

import dataclasses
import math

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

import drtstudy
from benchmarks.attack_library import NearestNeighbour, foolbox_survivors
from drtstudy.attacks import attack
from drtstudy.models.heads.neighbours import NearestExamples
from tests.attacks.reference import right, rows_of, victim

X, Y = load_digits(return_X_y=True)
X, ROWS = X / 16, np.random.default_rng(0).permutation(len(Y))
TRAIN, TEST = ROWS[:100], ROWS[100:300]


def trained(**options):
    drt = drtstudy.DRT(dim=16, hidden=[64], steps=60, lr=0.01, **options).fit(X[TRAIN], Y[TRAIN])
    return drt.network_.requires_grad_(False)


def survivors(network, norm, radius):
    model, rows = victim(network, X[TRAIN], Y[TRAIN]), rows_of(X[TEST], Y[TEST], 0, 1)
    return attack(model, rows, right(model, rows), norm, [radius], 0)


@pytest.mark.parametrize(("norm", "radius"), [(2, 0.45), (math.inf, 0.08)])
@pytest.mark.parametrize("isometry", ["neighbours", "worst_case"])
def test_it_is_no_weaker_than_foolbox_by_more_than_a_point(isometry, norm, radius):
    network, tensors = trained(isometry=isometry), map(torch.tensor, (X[TRAIN], Y[TRAIN]))
    rows = torch.tensor(X[TEST]), torch.tensor(Y[TEST])
    classifier = NearestNeighbour(network, *tensors)
    theirs = foolbox_survivors(classifier, *rows, norm, radius, steps=60).float().mean()
    found = survivors(network, norm, radius)
    assert 0.1 < theirs < 0.75
    assert found.robust.float().mean() <= theirs + 0.01
    assert not found.gradient_free


MASKS = {
    "rounded": lambda x: (x * 256).round() / 256,
    "detached": torch.Tensor.detach,
    "reversed": lambda x: 2 * x.detach() - x,
}


@pytest.mark.parametrize("mask", MASKS)
def test_masked_gradients_are_noticed_and_gain_little(mask):
    network = trained()
    honest = survivors(network, 2, 0.7).robust.float().mean()
    masked = survivors(lambda x: network(MASKS[mask](x)), 2, 0.7)
    clean = survivors(network, 2, 0).robust.float().mean()
    assert masked.gradient_free
    assert masked.robust.float().mean() - honest < (clean - honest) / 3


def test_rows_are_attacked_in_blocks_that_shrink_as_the_references_grow():
    sizes = []

    def embed(x):
        sizes.append(len(x))
        return x[:, :3]

    model, rows = victim(embed, X[TRAIN], Y[TRAIN]), rows_of(X[:900], Y[:900], 0, 1)
    sizes.clear()
    attack(model, rows, torch.ones(900, dtype=torch.bool), 2, [0.1], 0, cheap=True)
    assert max(sizes) <= model.block_rows < 300
    many = NearestExamples(model.examples.take(torch.arange(200_000) % 100))
    assert dataclasses.replace(model, vote=many).block_rows < model.block_rows / 4
