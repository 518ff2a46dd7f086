"""Seeded simulations of the paired tests. `pytest -s` prints the figures of docs/measures.md."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

from drtstudy.analysis.paired import holm, jackknifed, row_difference, split_difference

STUDIES = 1000
AT_MOST = 0.05 + 2 * np.sqrt(0.05 * 0.95 / STUDIES)  # 5%, and the simulation's own error


def outcomes(rng, gains, replicates=20, rows=360, spread=0.1, units=None):
    """Whether each method is right on each row in each replicate, and its true accuracy.

    Methods share the hard rows and the lucky samples, but each also has hard rows and luck of its
    own. Without a gain, accuracy is 90%.
    """
    units = np.arange(rows) if units is None else units
    total = np.sqrt(1 + 0.4**2 + 0.5**2 + 2 * spread**2)
    truth = 0.9 + np.array(gains)
    shared = rng.normal(size=rows)[units] + spread * rng.normal(size=(replicates, 1))
    found = [
        special.ndtri(accuracy) * total
        + shared
        + 0.4 * rng.normal(size=rows)[units]
        + spread * rng.normal(size=(replicates, 1))
        + 0.5 * rng.standard_normal((replicates, rows), dtype=np.float32)
        > 0
        for accuracy in truth
    ]
    return np.array(found, dtype=float)


# The t-test of replicates ignores the luck of the test rows, which more replicates do not average
# out. At 20 that trap springs. At 3 the replicates' own noise hides it, so the test is near 5%.
@pytest.mark.parametrize(
    ("replicates", "naive_rate"), [(20, (0.2, 1)), (3, (0.1 - AT_MOST, AT_MOST))]
)
def test_with_no_true_difference_at_most_five_per_cent_of_studies_declare_any(
    replicates, naive_rate
):
    rng, declared, naive = np.random.default_rng(0), 0, 0
    for _ in range(STUDIES):
        baseline, *others = outcomes(rng, [0] * 5, replicates)
        declared += (holm(np.array([row_difference(o - baseline).p for o in others])) < 0.05).any()
        naive += stats.ttest_rel(others[0].mean(axis=1), baseline.mean(axis=1)).pvalue < 0.05
    print(f"\nany of 4: {declared / STUDIES:.1%}; one t-test of replicates: {naive / STUDIES:.1%}")
    assert declared / STUDIES <= AT_MOST
    assert naive_rate[0] < naive / STUDIES < naive_rate[1]


@pytest.mark.parametrize(
    ("design", "gain", "least_power"),
    [
        ({}, 0.0, 0),
        ({}, 0.01, 0.1),
        ({}, 0.02, 0.5),
        ({}, 0.03, 0.85),
        ({"replicates": 10}, 0.02, 0.35),
        ({"replicates": 5}, 0.02, 0.15),
        ({"replicates": 1}, 0.0, 0),
        ({"replicates": 10, "rows": 40}, 0.0, 0),
        ({"replicates": 5, "rows": 2000, "spread": 0.2}, 0.0, 0),
        ({"replicates": 3, "rows": 2000, "spread": 0.2}, 0.0, 0),
        ({"replicates": 2, "rows": 2000, "spread": 0.2}, 0.0, 0),
        ({"replicates": 2, "rows": 2000, "spread": 0.05}, 0.0, 0),
        ({"replicates": 10, "units": np.arange(360) // 9}, 0.0, 0),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else None,
)
def test_intervals_in_one_split_cover_and_have_power(design, gain, least_power):
    rng, found = np.random.default_rng(0), []
    design = design | ({"spread": 0} if design.get("replicates") == 1 else {})  # which it lacks
    for _ in range(STUDIES):
        baseline, other = outcomes(rng, [0, gain], **design)
        found.append(row_difference(other - baseline, units=design.get("units")))
    assert_covers(found, gain, least_power, {k: v for k, v in design.items() if k != "units"})


def assert_covers(found, truth, least_power, what):
    covered = np.mean([each.low <= truth <= each.high for each in found])
    power = np.mean([each.p < 0.05 for each in found])
    print(f"\n{what}, true difference {truth:.3f}: covered {covered:.1%}, significant {power:.1%}")
    assert covered >= 1 - AT_MOST
    assert power >= least_power


@pytest.mark.parametrize(("searches", "replicates"), [(2, 10), (3, 10), (5, 10), (5, 5)])
def test_intervals_cover_the_luck_of_the_search_only_if_they_know_of_it(searches, replicates):
    rng, found, blind = np.random.default_rng(0), [], 0
    search = np.arange(replicates) % searches
    for _ in range(STUDIES):
        rates = 0.06 + rng.uniform(-0.04, 0.04, (2, searches))[:, search, None]
        wrong = rng.random((2, replicates, 1000), dtype=np.float32) < rates
        found.append(row_difference(table := 1.0 * wrong[0] - wrong[1], searches=search))
        blind += row_difference(table).p < 0.05
    assert_covers(found, 0, 0, f"{searches} searches, {replicates} replicates")
    assert blind / STUDIES > 0.1 or searches == replicates


def test_searches_that_agree_by_luck_are_no_surer_than_their_replicates():
    rng, searches = np.random.default_rng(0), np.arange(10) % 5
    rates = 0.2 + np.repeat([-0.1, 0.1], 5)[:, None]  # each search has a good and a bad replicate
    table = 1.0 * (rng.random((10, 2000)) < rates)
    known, blind = row_difference(table, searches=searches), row_difference(table)
    assert known.high - known.low > blind.high - blind.low


def test_balanced_differences_cover_with_a_rare_class():
    rng, classes, found = np.random.default_rng(0), (np.arange(360) < 12).astype(int), []
    for _ in range(STUDIES):
        baseline, other = outcomes(rng, [0, 0], replicates=5)
        found.append(row_difference(other - baseline, classes))
    assert_covers(found, 0, 0, "balanced, a class of 12")


def nearest_mean_differences(rng, signals, splits=10, rows=300):
    """Real learners on overlapping 70/30 splits of one sample. Each sees features of its own."""
    y = np.arange(rows) % 2 * 2 - 1
    x = rng.normal(size=(len(signals), rows, 5)) + np.reshape(signals, (-1, 1, 1)) * y[:, None]
    test = rng.random((splits, rows)).argsort(axis=1) < 0.3 * rows
    directions = np.einsum("sr,mrf->msf", ~test * y, x)
    right = np.einsum("msf,mrf->msr", directions, x) * y > 0
    accuracy = (right * test).sum(axis=2) / test.sum(axis=1)
    return accuracy[1:] - accuracy[0]


def test_with_overlapping_splits_at_most_five_per_cent_of_studies_declare_any():
    rng, declared, naive = np.random.default_rng(0), 0, 0
    for _ in range(STUDIES):
        means = nearest_mean_differences(rng, [0.5] * 5)
        p = np.array([split_difference(each, 3 / 7, 300).p for each in means])
        declared += (holm(p) < 0.05).any()
        naive += stats.ttest_1samp(means[0], 0).pvalue < 0.05
    print(f"\nany of 4: {declared / STUDIES:.1%}; one t-test of splits: {naive / STUDIES:.1%}")
    assert declared / STUDIES <= AT_MOST
    assert naive / STUDIES > 0.2


@pytest.mark.parametrize(("signal", "least_power"), [(0.5, 0), (0.65, 0.4), (0.8, 0.85)])
def test_intervals_over_splits_cover_and_have_power(signal, least_power):
    rng = np.random.default_rng(0)
    means = [nearest_mean_differences(rng, [0.5, signal])[0] for _ in range(STUDIES)]
    found = [split_difference(each, 3 / 7, 300) for each in means]
    assert_covers(found, np.mean(means), least_power, "10 splits of 300 rows")


def test_the_jackknife_covers_a_difference_in_auc_of_pairs_that_share_rows():
    rng, found = np.random.default_rng(0), []
    first, second = rng.integers(200, size=(2, 600))
    same = np.arange(600) < 300
    kept = np.array([(first % 20 != block) & (second % 20 != block) for block in range(20)])

    def auc(d):
        wins = d[same, None] < d[~same]
        among = np.einsum("bs,sd,bd->b", kept[:, same] * 1.0, wins, kept[:, ~same], optimize=True)
        return np.array([wins.mean(), *among / kept[:, same].sum(1) / kept[:, ~same].sum(1)])

    for _ in range(STUDIES):
        d = [rng.normal(size=200) for _ in range(2)]  # a row can be far from all others
        d = [own[first] + own[second] + rng.normal(size=600) - 2 * same for own in d]
        gap = auc(d[1]) - auc(d[0])
        found.append(jackknifed(gap[:1], gap[None, 1:]))
    assert auc(d[0])[0] == pytest.approx(roc_auc_score(same, -d[0]))
    assert_covers(found, 0, 0, "AUC of 600 pairs of 200 rows")


def test_one_replicate_is_the_paired_t_test_of_rows_but_for_the_padding():
    d = np.random.default_rng(0).choice([-1.0, 0, 1], size=(1, 5000), p=[0.09, 0.8, 0.11])
    expected, found = stats.ttest_1samp(d[0], 0), row_difference(d)
    assert found.p == pytest.approx(expected.pvalue, rel=0.02)
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()), abs=1e-5)


def test_no_difference_is_no_error_and_agreement_by_luck_is_no_certainty():
    for found in (
        row_difference(np.zeros((20, 360))),
        split_difference(np.zeros(5), 0.25, 150),
        split_difference(np.zeros(5), 0.25),
        jackknifed(np.zeros(3), np.zeros((3, 20))),
    ):
        assert (found.mean, found.p) == (0, 1)
        assert found.low <= 0 <= found.high
    assert split_difference(np.full(3, 1 / 30), 0.25, 150).p > 0.05


def test_holm_by_hand():
    found = holm(np.array([0.04, 0.01, np.nan, 0.011, 0.6]))
    np.testing.assert_allclose(found, [0.12, 0.05, np.nan, 0.05, 1.0])
