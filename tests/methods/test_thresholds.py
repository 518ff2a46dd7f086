import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist, squareform

from drtstudy.methods.hinge import HingeMethod

LABELS = np.arange(30) % 3
Z = np.random.default_rng(0).normal(size=(30, 4)) + 2 * LABELS[:, None]
SAME = pdist(LABELS[:, None]) == 0
WITHIN, BETWEEN = np.repeat(pdist(Z)[SAME], 2), np.repeat(pdist(Z)[~SAME], 2)  # ordered pairs


def thresholds(**settings):
    return HingeMethod(**settings).thresholds(
        torch.tensor(squareform(pdist(Z))), torch.tensor(LABELS)
    )


@pytest.mark.parametrize(
    ("rule", "t_pos", "t_neg"),
    [
        ({"t_init": "class_mean"}, WITHIN.mean(), BETWEEN.mean()),
        (
            {"t_init": "quantile", "t_pos_quantile": 0.1, "t_neg_quantile": 0.6},
            np.quantile(WITHIN, 0.1),
            np.quantile(BETWEEN, 0.6),
        ),
        ({"t_init": "fixed", "t_pos": 1.0, "t_neg": 3.0}, 1.0, 3.0),
    ],
)
def test_each_rule_gives_its_thresholds_times_the_multipliers(rule, t_pos, t_neg):
    t = thresholds(**rule, t_pos_scale=0.5, t_neg_scale=1.5)
    assert (t.positive, t.negative) == pytest.approx((0.5 * t_pos, 1.5 * t_neg))
    assert not t.lowered


def test_crossed_thresholds_are_put_in_order_and_flagged():
    t = thresholds(t_pos_scale=10)
    assert t.positive < t.negative == pytest.approx(BETWEEN.mean())
    assert t.lowered
