"""A class changes an episode's score by its own queries, and by what it costs the others."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from benchmarks.episode_coverage import WORLDS, coverage, truths
from drtstudy.measures import MEASURES
from drtstudy.measures.base import PSEUDO_VALUES
from drtstudy.measures.episodes import _episodes
from tests.studies import only, run


def test_a_class_is_charged_with_the_queries_that_would_be_right_without_it():
    classes = 8
    on = WORLDS["crowded"].pool(classes, seed=3, episodes=30)
    z, labels, episodes = on.points.z.numpy(), on.pool.labels, _episodes(on.pool)
    times_asked = np.bincount(np.concatenate([queries for _, queries, _ in episodes]))
    gained, met = np.zeros((2, classes))
    for examples, queries, _ in episodes:
        for query in queries:
            distances = dict(zip(labels[examples], cdist(z[[query]], z[examples])[0], strict=True))
            right = min(distances, key=distances.get) == labels[query]
            for rival in distances.keys() - {labels[query]}:
                without = min(distances.keys() - {rival}, key=distances.get) == labels[query]
                gained[rival] += (int(without) - int(right)) / times_asked[query]
                met[rival] += 1 / times_asked[query]
    rows = MEASURES["episode_accuracy"].score(on).rows
    charged = rows["episode_accuracy"] - rows["episode_accuracy" + PSEUDO_VALUES]
    assert gained.any()
    expected = gained - gained.sum() * met / met.sum()
    np.testing.assert_allclose(np.bincount(labels, charged), expected, atol=1e-5)


def test_the_open_set_interval_covers_the_luck_of_its_threshold():
    world = WORLDS["crowded"]
    covered = coverage(world, truths(world, pools=2), classes=150, draws=30)
    assert covered["open_set_rate" + PSEUDO_VALUES] >= 0.9 > covered["open_set_rate"]


def test_twin_classes_count_as_one_piece_of_luck(tmp_path):
    """Half of the classes come in twins, which are mistaken for each other and for no other."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(200, 16))
    means[:50] = means[50:100]
    labels = np.arange(200).repeat(4)
    x = means[labels] + 0.01 * rng.normal(size=(800, 16))
    data = {"source": (x, labels), "split_by": "class", "test_fraction": 0.8}
    study = only("raw", data=data | {"validation_fraction": 0.1}, splits=1, replicates=1)
    study |= {"measures": {"ways": 160, "episodes": 20}, "search": {"trials": 0}}
    found = run(study, tmp_path).summary().iloc[0]
    twins = 2 * (1 - found.test_episode_accuracy)
    as_if_independent = 2 * 1.96 * 0.5 * np.sqrt(twins * (1 - twins) / 160)
    width = found.test_episode_accuracy_ci_high - found.test_episode_accuracy_ci_low
    assert twins == pytest.approx(0.4, abs=0.1)
    assert width > np.sqrt(2) * as_if_independent
