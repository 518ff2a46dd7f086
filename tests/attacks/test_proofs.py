"""The exact attack and the certificates, against slow solvers and against each other."""

import dataclasses
import math

import numpy as np
import pytest
import torch

import drtstudy
from drtstudy.attacks import attack
from drtstudy.attacks.ensemble import Attacker
from drtstudy.attacks.threat import Ball
from drtstudy.learning.lipschitz import lipschitz_bound
from drtstudy.learning.networks import build_network
from drtstudy.models.heads.neighbours import NearestExamples
from tests.attacks.reference import right, rows_of, smallest_change, victim

every_norm = pytest.mark.parametrize("norm", [2, math.inf])


def blobs(rng, rows, width=5):
    labels = np.arange(rows) % 3
    centres = np.random.default_rng(0).uniform(size=(3, width))
    return (centres[labels] + rng.normal(0, 0.2, (rows, width))).clip(0, 1), labels


def linear_case(seed, low, high, rows):
    rng = np.random.default_rng(seed)
    w, (train, labels) = rng.normal(size=(5, 2 + seed % 4)), blobs(rng, 9)
    model = victim(lambda x: x @ torch.tensor(w), train, labels, linear=True)
    return w, train, labels, model, rows_of(*blobs(rng, rows), low, high)


@every_norm
@pytest.mark.parametrize("bounds", [(0, 1), (-np.inf, np.inf)], ids=["pixels", "unbounded"])
@pytest.mark.parametrize("seed", range(3))
def test_the_exact_attack_agrees_with_an_independent_solver(seed, bounds, norm):
    w, train, labels, model, rows = linear_case(seed, *bounds, rows=8)
    rows = rows.take(right(model, rows))
    assert len(rows) > 2
    for number, (x, label) in enumerate(zip(rows.x.numpy(), rows.labels.numpy(), strict=True)):
        least, row = smallest_change(w, train, labels, x, label, norm, *bounds), rows.take([number])
        found = attack(model, row, right(model, row), norm, [0.999 * least, 1.001 * least], 0)
        assert found.robust[:, 0].tolist() == found.certified[:, 0].tolist() == [True, False]


def lipschitz_case(seed):
    rng = np.random.default_rng(seed)
    train, labels = blobs(rng, 30)
    options = {"network": "lipschitz", "hidden": [8], "dim": 3, "steps": 20, "lr": 0.03}
    network = drtstudy.MCML(form="deep", **options, random_state=seed).fit(train, labels).network_
    bound = lipschitz_bound(network) * float(network.multiplier)
    return victim(network, train, labels, lipschitz=bound), rows_of(*blobs(rng, 40), 0, 1)


@every_norm
@pytest.mark.parametrize("kind", ["linear", "lipschitz"])
@pytest.mark.parametrize("seed", range(4))
def test_no_attack_fools_a_certified_row_and_no_curve_rises(seed, kind, norm):
    model, rows = linear_case(seed, 0, 1, 40)[3:] if kind == "linear" else lipschitz_case(seed)
    radii, clean = [0, 0.02, 0.05, 0.1, 0.2, 0.4], right(model, rows)
    proven = attack(model, rows, clean, norm, radii, seed)
    # Told of no proof, the gradient attack tries the certified rows too.
    unproven = dataclasses.replace(model, linear=False, lipschitz=None)
    attacked = attack(unproven, rows, clean, norm, radii, seed)
    assert attacked.certified is None
    assert clean.sum() == proven.certified[0].sum() > proven.certified[3].sum()
    assert proven.certified[2].any()
    for found in (proven, attacked):
        assert (proven.certified <= found.robust).all()
        assert (found.robust[1:] <= found.robust[:-1]).all()
    if kind == "linear":
        assert (attacked.robust != proven.robust).float().mean() < 0.02


@every_norm
@pytest.mark.parametrize("linear", [True, False])
def test_each_change_that_is_found_is_allowed_and_does_fool_the_model(linear, norm):
    model, rows = linear_case(1, 0, 1, 40)[3:]
    rows = rows.take(right(model, rows))
    attacker = Attacker(dataclasses.replace(model, linear=linear), 0)
    found = attacker.attempt(rows, ball := Ball(norm, 0.15))
    rows, eta = rows.take(found.fooled), found.eta[found.fooled]
    assert len(rows) > 3
    assert model.fooled_by(rows, eta).all()
    assert (ball.length(eta) <= 0.15 * (1 + 1e-5)).all()
    assert ((rows.x + eta - 0.5).abs() <= 0.5 + 1e-6).all()


@pytest.mark.parametrize("rule", [{"k": 3}, {"distance": "cosine"}, {"distance": "manhattan"}])
def test_a_rule_without_a_proof_is_attacked_but_gets_no_certificate(rule):
    model, rows = linear_case(2, 0, 1, 40)[3:]
    model = dataclasses.replace(model, vote=NearestExamples(model.examples, **rule))
    clean = right(model, rows)
    found = attack(model, rows, clean, 2, [0.2], 0)
    assert found.certified is None
    assert found.robust.sum() < clean.sum()


@pytest.mark.parametrize(("shape", "filters"), [((7,), []), ((2, 6, 5), [3]), ((1, 8, 8), [4, 5])])
@pytest.mark.parametrize("seed", range(3))
def test_the_bound_holds_for_the_jacobian_of_any_weights(seed, shape, filters):
    torch.manual_seed(seed)
    layout = {"kind": "lipschitz", "hidden": [5], "filters": filters}
    network = build_network(layout, shape, 3).double().eval()
    for x in torch.randn(10, math.prod(shape), dtype=torch.float64):
        jacobian = torch.autograd.functional.jacobian(lambda x: network(x[None])[0], x)
        assert 0 < torch.linalg.matrix_norm(jacobian, 2) <= lipschitz_bound(network)


def test_the_bound_of_a_convolution_is_nearly_reached_by_a_flat_image():
    network = build_network({"kind": "lipschitz", "hidden": [], "filters": [1]}, (1, 32, 32), 1)
    for name, weights in network.named_parameters():
        weights.data.fill_(name.endswith("weight"))
    stretch = float(network.embed(torch.ones(1, 1024)).norm()) / 32
    assert 0.9 * lipschitz_bound(network) < stretch <= lipschitz_bound(network)


@pytest.mark.parametrize("filters", [(), (4,)])
def test_training_holds_the_bound_at_one(filters):
    x, labels = blobs(np.random.default_rng(0), 30, 36)
    options = {"network": "lipschitz", "hidden": [8], "filters": filters, "shape": (1, 6, 6)}
    fitted = drtstudy.DRT(**options, dim=3, steps=20, lr=0.1).fit(x, labels)
    assert 0.99 < lipschitz_bound(fitted.network_) <= 1 + 1e-5


@pytest.mark.parametrize(("labels", "survives"), [([0, 1, 0], False), ([0, 0, 1], True)])
def test_of_two_references_at_one_point_the_earlier_wins(labels, survives):
    model = victim(torch.clone, [[0.0], [1.0], [1.0]], labels, linear=True)
    rows = rows_of([[0.0]], [0])
    found = attack(model, rows, right(model, rows), 2, [0.8], 0)
    assert found.robust.item() == found.certified.item() == survives
