"""How often the intervals of the episode measures cover the truth, on simulated classes.

    python benchmarks/episode_coverage.py [DRAWS]

The truth is the mean over very large pools. "Own rows" is what an interval would cover that
ignored what a class costs the others.
"""

import sys
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import torch

from drtstudy.analysis.intervals import row_interval
from drtstudy.learning.knn import Points
from drtstudy.measures import MEASURES
from drtstudy.measures.base import PSEUDO_VALUES
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.pool import Pool
from drtstudy.settings.data import MeasureOptions

NAMES = ("episode_accuracy", "open_set_rate")
CLASSES = (20, 50, 150, 500)


@dataclass(frozen=True)
class World:
    """Gaussian classes around Gaussian means."""

    dim: int
    rows: int  # of each class
    spread: float
    unevenness: float  # the standard deviation of the logarithm of a class's spread

    def pool(self, classes: int, seed: int, episodes: int = 200) -> Evaluation:
        rng = np.random.default_rng([classes, seed])
        means = rng.normal(size=(classes, 1, self.dim))
        spreads = self.spread * np.exp(self.unevenness * rng.normal(size=(classes, 1, 1)))
        z = torch.tensor(means + spreads * rng.normal(size=(classes, self.rows, self.dim)))
        rows = torch.arange(classes * self.rows)
        points = Points(z.flatten(0, 1), rows // self.rows, rows)
        pool = Pool(points, seed, MeasureOptions(episodes=episodes), points.z.numpy)
        on = Evaluation(SimpleNamespace(distance="euclidean"), pool, True, None, seed)
        on.points = points  # which no model has to embed
        return on


WORLDS = {"crowded": World(4, 10, 0.35, 0.0), "uneven": World(32, 5, 0.9, 0.25)}


def truths(world: World, pools: int) -> dict[str, float]:
    large = (world.pool(2000, seed, episodes=2000) for seed in range(pools))
    scores = [[MEASURES[name].score(on).value for name in NAMES] for on in large]
    return dict(zip(NAMES, np.mean(scores, axis=0), strict=True))


def covers(on: Evaluation, outcomes: np.ndarray, truth: float) -> bool:
    asked = ~np.isnan(outcomes)
    interval = row_interval(outcomes[None, asked].astype(float), None, on.pool.labels[asked])
    return interval.low <= truth <= interval.high


def coverage(world: World, truth: dict[str, float], classes: int, draws: int) -> dict[str, float]:
    """By the name of the stored outcomes that the interval is made from."""
    covered: dict[str, list[bool]] = {}
    for on in (world.pool(classes, seed) for seed in range(draws)):
        for name in NAMES:
            for key, outcomes in MEASURES[name].score(on).rows.items():
                covered.setdefault(key, []).append(covers(on, outcomes, truth[name]))
    return {key: float(np.mean(each)) for key, each in covered.items()}


def report(label: str, draws: int) -> None:
    truth = truths(WORLDS[label], pools=30)
    for classes in CLASSES:
        found = coverage(WORLDS[label], truth, classes, draws)
        for name in NAMES:
            shares = f"{found[name + PSEUDO_VALUES]:6.1%}   own rows {found[name]:6.1%}"
            print(f"{label:8} {classes:4} classes  {name:17} {shares}", flush=True)


if __name__ == "__main__":
    for label in WORLDS:
        report(label, int(sys.argv[1]) if sys.argv[1:] else 400)
