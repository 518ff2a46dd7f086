"""Worst-case isometry and adversarial training."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

import drtstudy
from drtstudy.learning.batches import Sample
from drtstudy.learning.worst_case import Adversary, excess_stretch
from drtstudy.losses import worst_case_loss
from tests.studies import only, run, run_in_memory, write

JACOBIAN = """
import torch
from drtstudy.plugins import Objective

class Jacobian(Objective):
    def terms(self, z, batch):
        x = batch.seen.detach().requires_grad_()
        (slope,) = torch.autograd.grad(batch.network(x).sum(), x, create_graph=True)
        return {"jacobian": slope.square().mean()}
"""


def linear_map(*singular_values):
    torch.manual_seed(0)
    u, _, v = torch.linalg.svd(torch.randn(len(singular_values), 12).double(), full_matrices=False)
    return (u * torch.tensor(singular_values)) @ v


@pytest.mark.parametrize(
    ("singular_values", "stretch"), [((3.0,), 3), ((4.0, 4.0, 4.0), 4), ((0.9, 0.5), 1)]
)
def test_a_linear_map_is_charged_for_its_largest_singular_value(singular_values, stretch):
    w, x = linear_map(*singular_values), torch.randn(20, 12).double()
    assert worst_case_loss(lambda x: x @ w.T, x, length=0.5).item() == pytest.approx(
        0.5 * (stretch - 1)
    )


def test_its_gradient_is_that_of_the_singular_value_and_fixed_columns_do_not_count():
    w, x = linear_map(3.0).requires_grad_(), torch.randn(20, 12).double()
    (found,) = torch.autograd.grad(worst_case_loss(lambda x: x @ w.T, x, length=0.5), w)
    torch.testing.assert_close(found, torch.autograd.grad(0.5 * torch.linalg.svdvals(w)[0], w)[0])
    movable = torch.arange(12) < 8
    excess = excess_stretch(lambda x: x @ w.T, x, 1.0, movable=movable)
    assert excess.item() == pytest.approx(w[:, movable].norm().item() - 1)


def test_the_adversary_finds_the_best_point_of_its_ball_for_a_linear_loss():
    x, slope = torch.randn(2, 10, 4, generator=torch.Generator().manual_seed(0))
    adversary = Adversary(Sample(x, torch.arange(10) % 2, (4,), spacing=2.0), x, x, 0)
    found = adversary.worst_inputs(x, lambda at: (at * slope).sum(), 0.25, 3)
    torch.testing.assert_close(found, x + 0.5 * slope / slope.norm(dim=1, keepdim=True))


def test_both_defences_withstand_the_attack_better_than_plain_training():
    fixed = {"objective": "mcml", "init_distance": 2}
    methods = {
        "plain": fixed,
        "worst-case": fixed | {"isometry": "worst_case"},
        "adversarial": fixed | {"training": {"adversarial": 0.4}},
        "drt": {},
        "robust-drt": {"objective": "drt", "isometry": "worst_case"},
    }
    study = only(
        methods=methods,
        network={"hidden": [128]},
        dim=32,
        training={"steps": 120, "lr": 0.005},
        stress={"attack": {"size": 0.3}},
        search={"trials": 1, "metric": "attack/0.3"},
        replicates=0,
    )
    left = {
        r.spec.method: r.measures["val_attack/0.3"] for r in run_in_memory(study).records.values()
    }
    assert left["robust-drt"] > left["drt"] + 0.05
    assert min(left["worst-case"], left["adversarial"]) > left["plain"] + 0.03


def test_the_estimator_takes_rows_without_a_label_and_a_weight_of_0_is_the_papers_loss():
    x, y = (part[:90] for part in load_digits(return_X_y=True))

    def embedding(rows, labels, **options):
        return drtstudy.DRT(steps=8, random_state=0, **options).fit(rows, labels).transform(x)

    plain, robust = (embedding(x[:40], y[:40], isometry=i) for i in ("neighbours", "worst_case"))
    off = embedding(x[:40], y[:40], isometry="worst_case", worst_case_weight=0)
    np.testing.assert_allclose(off, plain, atol=1e-3)
    partly = embedding(x, np.where(np.arange(90) < 40, y, -1), isometry="worst_case", unlabelled=50)
    assert min(abs(robust - plain).max(), abs(partly - robust).max()) > 0.01


def test_a_study_says_when_it_used_unlabelled_rows(tmp_path):
    method = {"drt": {"isometry": "worst_case", "unlabelled": 70}}
    notes = run(only(method, search={"trials": 0}, replicates=1), tmp_path).notes
    assert any(note.startswith("Training also used 70 unlabelled rows") for note in notes)


def test_a_plug_in_objective_can_penalise_the_networks_jacobian(tmp_path):
    (tmp_path / "slope.py").write_text(JACOBIAN)
    study = only(
        methods={"own": {"objective": "slope:Jacobian"}}, search={"trials": 1}, replicates=0
    )
    (record,) = run_in_memory(
        write(study | {"training": {"steps": 20, "lr": 0.01}}, tmp_path)
    ).records.values()
    assert record.losses["jacobian"][-1] < record.losses["jacobian"][0] / 2
