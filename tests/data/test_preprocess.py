import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from drtstudy.data.cache import derived_array
from drtstudy.models.fitting import fit_preprocessing
from drtstudy.models.stages import pca
from drtstudy.models.stages.scale import Scale
from drtstudy.settings.shared import PreprocessSettings

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(("images", "axis"), [(False, 0), (True, None)])
def test_tables_are_scaled_by_column_and_images_as_a_whole(images, axis):
    x = RNG.normal(size=(50, 4)) * [1, 2, 3, 4] + 1e9
    scaled, near = fit_preprocessing(x, images, PreprocessSettings()).transform(x), x - 1e9
    np.testing.assert_allclose(scaled, (near - near.mean(axis)) / near.std(axis), atol=1e-5)


def test_a_constant_column_and_an_empty_one_are_harmless():
    x = np.column_stack([np.full(7, 0.1), np.full(7, np.nan), np.arange(7)])
    scaled = fit_preprocessing(x, False, PreprocessSettings()).transform(x + 1)
    np.testing.assert_allclose(scaled[:, :2], [[1, 0]] * 7)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("exact_up_to", [2000, 1])
def test_new_rows_are_treated_as_by_scikit_learns_pipeline(whiten, exact_up_to, monkeypatch):
    monkeypatch.setattr(pca, "EXACT_SIDE", exact_up_to)
    train, new = np.split(RNG.normal(size=(80, 12)) @ RNG.normal(size=(12, 12)), [60])
    train[3, 4] = new[2, 4] = new[5, 0] = np.nan
    expected = make_pipeline(SimpleImputer(), StandardScaler(), PCA(5, whiten=whiten)).fit(train)
    ours = fit_preprocessing(train, False, PreprocessSettings(pca=5, whiten=whiten))
    np.testing.assert_allclose(
        pdist(ours.transform(new)), pdist(expected.transform(new)), rtol=1e-3
    )


def test_whitening_drops_the_directions_that_the_sample_does_not_span():
    x = RNG.normal(size=(6, 20))
    white = fit_preprocessing(x, False, PreprocessSettings(pca=50, whiten=True)).transform(x)
    np.testing.assert_allclose(np.cov(white.T), np.eye(5), atol=1e-4)


def test_a_derived_array_is_computed_once():
    assert derived_array("test", lambda: np.arange(3)).tolist() == [0, 1, 2]
    assert derived_array("test", lambda: 1 / 0).tolist() == [0, 1, 2]


@pytest.mark.parametrize("scale", ["global", "none"])
def test_only_a_column_that_single_precision_would_lose_is_centred(scale):
    x = np.random.default_rng(0).normal(size=(50, 3)) * [1, 1, 0] + [2e5, 0, 5e5]
    settings = PreprocessSettings(scale=scale)
    expected = x.mean(axis=0).mean() if scale == "global" else 0
    stage = fit_preprocessing(x, False, settings).find(Scale)
    np.testing.assert_array_equal(stage.offset, expected)
    x[:, 0] += 1e9
    assert len(np.unique(fit_preprocessing(x, False, settings).transform(x)[:, 0])) == 50


def test_quantile_gives_the_ranks_of_a_skewed_column_and_holds_outliers():
    x = RNG.lognormal(0, 3, size=(161, 1))
    stages = fit_preprocessing(x, False, PreprocessSettings(scale="quantile"))
    ranks = StandardScaler().fit_transform(x.argsort(axis=0).argsort(axis=0))
    np.testing.assert_allclose(stages.transform(x), ranks, atol=0.15)
    np.testing.assert_array_equal(
        stages.transform(x.max(keepdims=True) * 1e6)[0], stages.transform(x).max()
    )


def test_bins_rise_one_after_another_and_share_their_columns_variance():
    skewed = RNG.lognormal(size=61)
    x = np.column_stack([skewed, np.arange(61) % 2, np.full(61, 3.0)])
    edges = np.sort(skewed)[::10]
    ramps = np.column_stack([np.interp(skewed, edges[n : n + 2], [0, 1]) for n in range(6)])
    stages = fit_preprocessing(x, False, PreprocessSettings(scale="bins"))
    found = stages.transform(x).numpy()
    assert found.shape == (61, 6 + 1 + 1)
    np.testing.assert_allclose(
        found[:, :6], StandardScaler().fit_transform(ramps) / 6**0.5, atol=1e-5
    )
    np.testing.assert_allclose(stages.transform(np.full((1, 3), np.nan)), 0, atol=1e-6)
