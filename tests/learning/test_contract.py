"""Every built-in objective, and the one in the docs, keeps the plug-ins' contract."""

import runpy

import pytest
import torch

from drtstudy.learning.objectives.dml import Dml
from drtstudy.learning.objectives.drt import Drt
from drtstudy.learning.objectives.mcml import Mcml
from drtstudy.learning.objectives.softmax import Softmax
from drtstudy.plugins import Objective
from drtstudy.study.objectives import DmlSettings, DrtSettings, McmlSettings, SoftmaxSettings
from drtstudy.testing import ObjectiveContract
from tests.studies import ROOT

Triplet = runpy.run_path(ROOT / "docs" / "examples" / "triplet.py")["Triplet"]
CASES = {
    "drt": (Drt, DrtSettings()),
    "drt cosine": (Drt, DrtSettings(input_distance="cosine", feature_distance="cosine")),
    "drt manhattan": (Drt, DrtSettings(input_distance="manhattan", feature_distance="manhattan")),
    "drt quantiles": (
        Drt,
        DrtSettings("quantile", neighbourhood="quantile", pair_weighting="balanced"),
    ),
    "drt whole classes": (Drt, DrtSettings(neighbourhood="class")),
    "dml": (Dml, DmlSettings()),
    "dml smooth": (Dml, DmlSettings(form="smooth")),
    "softmax": (Softmax, SoftmaxSettings()),
    "mcml": (Mcml, McmlSettings()),
    "triplet": (Triplet, Triplet.Settings()),
}


class TestObjectives(ObjectiveContract):
    @pytest.fixture(autouse=True, params=CASES)
    def case(self, request):
        self.kind, self.settings = CASES[request.param]

    def make(self):
        return self.kind(self.settings)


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
