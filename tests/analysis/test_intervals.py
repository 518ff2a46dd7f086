import numpy as np
import pytest
from scipy import special, stats

from drtstudy.analysis.intervals import accuracy_interval

STUDIES = 2000


def coverage(replicates, rows, skill, replicate_spread, balanced=False):
    """Row i is right in replicate r when skill + row effect + replicate effect + noise > 0."""
    rng = np.random.default_rng(0)
    classes = (np.arange(rows) < rows // 5).astype(int)
    level = skill - 1.0 * classes * balanced  # the rare class is harder
    truth = special.ndtr(np.unique(level) / np.sqrt(1.25 + replicate_spread**2)).mean()
    covered = 0
    for _ in range(STUDIES):
        effects = rng.normal(size=rows) + replicate_spread * rng.normal(size=(replicates, 1))
        correct = level + effects + 0.5 * rng.normal(size=(replicates, rows)) > 0
        interval = accuracy_interval(correct, classes if balanced else None)
        covered += interval.low <= truth <= interval.high
    return covered / STUDIES


@pytest.mark.parametrize(
    "design",
    [
        (10, 360, 1.5, 0.0),  # rows alone vary
        (10, 360, 1.5, 0.15),
        (10, 2000, 1.5, 0.3),  # replicates dominate
        (5, 360, 1.0, 0.15),
        (10, 36, 2.0, 0.1),  # few rows, near 100%
        (1, 360, 1.0, 0.0),
        (10, 360, 1.5, 0.1, True),
    ],
    ids=str,
)
def test_intervals_cover_at_about_their_stated_rate(design):
    found = coverage(*design)
    print(f"{design}: {found:.1%}")
    few_rows = design[1] < 100  # their few possible outcomes force a cautious interval
    assert 0.935 <= found <= (0.995 if few_rows else 0.975)


@pytest.mark.parametrize("hits", [0, 300, 360])
def test_identical_replicates_give_the_binomial_interval(hits):
    interval = accuracy_interval(np.tile(np.arange(360) < hits, (10, 1)))
    expected = stats.binomtest(hits, 360).proportion_ci(method="wilson")
    assert (interval.low, interval.high) == pytest.approx(tuple(expected), abs=5e-4)
    assert interval.mean == pytest.approx(hits / 360)
