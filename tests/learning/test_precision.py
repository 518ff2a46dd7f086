"""A caller who has lowered torch's precision gets the same results, and keeps the setting."""

import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from torch.utils._python_dispatch import TorchDispatchMode

import drtstudy
from drtstudy.learning.devices import full_precision
from drtstudy.losses import drt_loss, worst_case_loss
from tests.studies import run

BACKENDS = torch.backends
SWITCHES = [BACKENDS.cuda.matmul, BACKENDS.mkldnn.matmul, BACKENDS.mkldnn.conv]
PRODUCTS = {"mm", "addmm", "addmm_", "bmm", "baddbmm", "baddbmm_", "convolution", "_cdist_forward"}
X, Y = load_digits(return_X_y=True)


def settings():
    return [switch.fp32_precision for switch in SWITCHES], torch.is_autocast_enabled("cpu")


@contextmanager
def lowered(how):
    try:
        if how in ("high", "medium"):
            torch.set_float32_matmul_precision(how)
        elif how in ("tf32", "bf16"):
            BACKENDS.fp32_precision = how
        with torch.autocast("cpu", enabled=how == "autocast"):
            yield
    finally:
        torch.set_float32_matmul_precision("highest")
        for switch in (BACKENDS, *SWITCHES):
            switch.fp32_precision = "none"


class Products(TorchDispatchMode):
    """Not every processor acts on the settings, so this reads them at each product."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function.overloadpacket.__name__ in PRODUCTS and result.dtype != torch.float64:
            self.seen |= {result.dtype, *settings()[0]}
        return result

    def assert_full(self):
        assert self.seen - {"ieee", "none"} == {torch.float32}


@pytest.mark.parametrize("how", ["medium", "autocast"])
def test_training_scoring_certificates_and_prediction_keep_every_bit(how, tmp_path):
    np.savez(tmp_path / "digits.npz", X=X[:150].reshape(-1, 8, 8), y=Y[:150] % 3)
    study = {
        "data": str(tmp_path / "digits.npz"),
        "methods": {"drt": {"network": {"kind": "lipschitz", "filters": [2], "hidden": [8]}}},
        "training": {"steps": 2},
        "stress": {"attack": {"size": [0.01], "rows": 3}},
        "validation": "holdout",
        "search": {"trials": 0, "repeats": 1},
        "splits": 1,
        "replicates": 1,
    }
    with lowered(how), Products() as products:
        before = settings()
        results = run(study, tmp_path / "study")
        model = results.model("drt")
        model.predict(X[:9])
        model.predict_proba(X[:9])
        assert settings() == before
    assert results.trials.filter(like="certified").notna().any(axis=None)
    products.assert_full()


@pytest.mark.parametrize("how", ["high", "medium", "tf32", "bf16", "autocast"])
def test_estimators_and_losses_keep_every_bit(how):
    x, y = torch.tensor(X[:90]).float(), torch.tensor(Y[:90])

    def computed():
        torch.manual_seed(0)
        z = drtstudy.DRT(steps=2, isometry="worst_case").fit_transform(X[:90], Y[:90])
        loss = drt_loss(x / 3, y, x, t_pos=5, t_neg=20)
        stretch = worst_case_loss(lambda rows: rows @ x.T, x, length=0.1)
        return z.tolist(), float(loss), float(stretch)

    expected = computed()
    with lowered(how), Products() as products:
        before = settings()
        assert computed() == expected
        assert settings() == before
    products.assert_full()


def test_the_callers_settings_come_back_after_an_error_and_still_follow_each_other():
    with lowered("tf32"):
        with pytest.raises(KeyboardInterrupt), full_precision(torch.device("cuda")):
            raise KeyboardInterrupt
        assert settings()[0] == ["tf32"] * 3
        BACKENDS.fp32_precision = "ieee"
        assert settings()[0] == ["ieee"] * 3
    BACKENDS.cudnn.allow_tf32 = True


@pytest.mark.system
def test_the_environment_variable_gives_way_too():
    code = (
        "import torch; from drtstudy.learning.devices import full_precision\n"
        "show = lambda own=torch.backends.cuda.matmul: print(own.allow_tf32, own.fp32_precision)\n"
        "with full_precision(torch.device('cuda')): show()\n"
        "show()"
    )
    environment = os.environ | {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1"}
    shown = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert shown.splitlines() == ["False ieee", "True tf32"]
