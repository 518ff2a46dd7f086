import numpy as np
import pytest
from scipy import interpolate, optimize
from sklearn.metrics import balanced_accuracy_score, roc_auc_score, roc_curve

from drtstudy.measures.pairs import Pairs, Roc
from drtstudy.measures.verification import cross_fitted_accuracy


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("decimals", [9, 1, 0, -3])  # from no ties to nothing but ties
def test_roc_measures_equal_scikit_learn(seed, decimals):
    rng = np.random.default_rng(seed)
    same = rng.random(300) < 0.3
    d = (rng.normal(5, size=300) - 1.5 * same).round(decimals)
    roc, (far, tar, _) = Roc.of(d, same), roc_curve(same, -d, drop_intermediate=False)
    np.testing.assert_allclose([roc.far, roc.tar], [far, tar])
    assert roc.auc() == pytest.approx(roc_auc_score(same, -d))
    assert roc.tar_at(0.1) == pytest.approx(tar[far <= 0.1].max())
    curve = interpolate.interp1d(far, tar)
    assert roc.eer() == pytest.approx(optimize.brentq(lambda f: 1 - f - curve(f), 0, 1), abs=1e-9)
    best = max(balanced_accuracy_score(same, d <= cut) for cut in np.unique(d))
    assert Pairs(d, same).accuracy(roc.best_threshold()) == pytest.approx(best)


def test_a_threshold_never_sees_the_pairs_that_it_scores():
    rng, same = np.random.default_rng(0), np.arange(20) < 10
    draws = rng.random((500, 20))  # distances that say nothing
    own = [Pairs(d, same).accuracy(Roc.of(d, same).best_threshold()) for d in draws]
    assert np.mean(own) > 0.6
    assert np.mean([cross_fitted_accuracy(Pairs(d, same)) for d in draws]) == pytest.approx(
        0.5, abs=0.015
    )
