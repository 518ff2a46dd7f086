"""What a paired test could detect with more test rows, replicates, searches or splits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from scipy import special

from drtstudy.analysis.intervals import freedom_of

POWER = 0.8
ENOUGH_SEARCHES = 5  # fewer say so little about their spread that the intervals are very wide
FACTORS = (1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50)  # by which a study might grow

Resource = Literal["test rows", "replicates", "searches", "splits", "rows"]


@dataclass(frozen=True)
class OneSplit:
    """The parts of a mean difference's variance, and the counts that they came with."""

    rows: int
    units: int
    replicates: int
    searches: int  # 1 where their luck is not covered
    of_rows: float
    residual: float
    of_replicates: float
    of_searches: float

    def growths(self) -> Iterator[tuple[Resource, ...]]:
        """The cheapest first. More searches take as many more replicates."""
        draws: tuple[Resource, ...] = (
            ("searches", "replicates") if self.searches > 1 else ("replicates",)
        )
        if self.replicates > 1:  # or nothing is known of them
            yield from dict.fromkeys([("replicates",), draws])
        yield ("test rows",)
        if self.replicates > 1:
            yield "test rows", *draws

    def count(self, resource: Resource) -> int:
        return {"replicates": self.replicates, "searches": self.searches}.get(resource, self.rows)

    def grown(self, factors: dict[Resource, float]) -> tuple[float, float]:
        """The variance, and its degrees of freedom."""
        rows = factors.get("test rows", 1)
        searches = factors.get("searches", 1)
        replicates = factors.get("replicates", 1)
        drawn = (
            self.residual / rows + self.of_replicates
        ) / replicates + self.of_searches / searches
        variance = self.of_rows / rows + drawn
        draws = self.searches * searches if self.searches > 1 else self.replicates * replicates
        return variance, freedom_of(drawn / variance if variance else 0, self.units * rows, draws)


@dataclass(frozen=True)
class SeveralSplits:
    splits: int
    rows: int  # of the whole data set
    spread: float  # the variance of the splits' means
    overlap: float  # a test pool's size over that of the rest
    least: float = 0.0  # the variance that no number of splits gets below

    def growths(self) -> Iterator[tuple[Resource, ...]]:
        yield from (("splits",), ("rows",), ("rows", "splits"))

    def count(self, resource: Resource) -> int:
        return self.splits if resource == "splits" else self.rows

    def grown(self, factors: dict[Resource, float]) -> tuple[float, float]:
        splits = self.splits * factors.get("splits", 1)
        variance = max((1 / splits + self.overlap) * self.spread, self.least)
        return variance / factors.get("rows", 1), splits - 1


Sources = OneSplit | SeveralSplits


def detectable(
    sources: Sources, alpha: float, factors: dict[Resource, float] | None = None
) -> float:
    """The smallest true difference that a test at the level `alpha` finds with `POWER`."""
    variance, freedom = sources.grown(factors or {})
    return math.sqrt(variance) * float(special.stdtrit(freedom, [1 - alpha / 2, POWER]).sum())


def enough(sources: Sources, gaps: list[tuple[float, float]]) -> dict[Resource, int]:
    """The counts that would let one of the `gaps` be detected, each after its test's level.

    It is empty if no study of a practical size would.
    """
    plans = [
        (resources, factor)
        for resources in sources.growths()
        for factor in FACTORS
        if "searches" not in resources or sources.count("searches") * factor >= ENOUGH_SEARCHES
    ]
    # Computing is cheaper than data, so a plan counts by the rows that it takes.
    plans.sort(key=lambda plan: plan[1] * plan[0][0].endswith("rows"))
    for resources, factor in plans:
        factors = dict.fromkeys(resources, factor)
        if any(detectable(sources, alpha, factors) <= gap for alpha, gap in gaps):
            return {own: _rounded_up(sources.count(own) * factor) for own in resources}
    return {}


def _rounded_up(count: float) -> int:
    """To two digits."""
    step = 10 ** max(0, int(math.log10(count)) - 1)
    return math.ceil(count / step) * step
