"""Every built-in objective, and the one in the docs, keeps the plug-ins' contract."""

import runpy

import pytest
import torch

from drtstudy.methods.dml import Dml
from drtstudy.methods.drt import Drt
from drtstudy.methods.mcml import Mcml
from drtstudy.methods.softmax import Softmax
from drtstudy.plugins import Objective
from drtstudy.testing import ObjectiveContract
from tests.studies import ROOT

Triplet = runpy.run_path(ROOT / "docs" / "examples" / "triplet.py")["Triplet"]
CASES = {
    "drt": Drt().objective,
    "drt cosine": Drt(input_distance="cosine", feature_distance="cosine").objective,
    "drt manhattan": Drt(input_distance="manhattan", feature_distance="manhattan").objective,
    "drt quantiles": Drt("quantile", neighbourhood="quantile", pair_weighting="balanced").objective,
    "drt whole classes": Drt(neighbourhood="class").objective,
    "dml": Dml().objective,
    "dml smooth": Dml(form="smooth").objective,
    "softmax": Softmax().objective,
    "mcml": Mcml().objective,
    "triplet": lambda: Triplet(Triplet.Settings()),
}


class TestObjectives(ObjectiveContract):
    @pytest.fixture(autouse=True, params=CASES)
    def case(self, request):
        self.make = CASES[request.param]


@pytest.mark.parametrize(
    ("loss", "broken"),
    [
        (lambda z: z.square().mean(dim=0), "terms_are_named_scalars"),
        (lambda z: (z * z.detach()).mean(), "gradient_matches"),
        (
            lambda z: (
                (z[:, None] - z).square().sum(dim=2).add(1e-3 * torch.eye(len(z))).sqrt().mean()
            ),
            "awkward",
        ),
        (lambda z: z[0].square().sum(), "order_of_rows"),
        (lambda z: 2 * z.detach().square().mean() - z.square().mean(), "lowers_the_loss"),
        (lambda z: z[z > 0].sum(), "stay_on_the_device"),
    ],
)
def test_each_clause_catches_an_objective_that_breaks_it(loss, broken):
    class Faulty(Objective):
        def terms(self, z, batch):
            return {"loss": loss(z)}

    contract = ObjectiveContract()
    contract.make = lambda: Faulty(None)
    (clause,) = (name for name in dir(contract) if broken in name)
    with pytest.raises((AssertionError, RuntimeError, TypeError)):
        getattr(contract, clause)()
