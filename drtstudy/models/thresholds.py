"""Turns a false accept rate into a distance, allowing for how few classes there are to go by."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from drtstudy.errors import InputError

FEWEST_CASES = 4
FEWEST_CLASSES = 2 * FEWEST_CASES  # that are strangers to each other
REACH = 20  # n cases may set a rate this many times below the 1 / (n + 1) that they can show
MOST_SIMULATED_CASES = 100  # more would hardly change the bound, and only loosen it


@dataclass(frozen=True)
class Impostors:
    """Distances that should not be accepted. Those of one class are alike, and count as one."""

    distances: np.ndarray
    weights: np.ndarray  # which give each class the same share of 1
    cases: float  # how many independent distances they are worth
    sources: float  # how many independent draws they vary with, which for pairs are fewer
    name: str  # completes "is set on"

    def shows(self, far: float) -> bool:
        return far * (self.cases + 1) >= 1 - 1e-9

    def reaches(self, far: float) -> bool:
        return self.cases >= FEWEST_CASES and REACH * far * (self.cases + 1) >= 1 - 1e-9

    def limit(self, far: float) -> float:
        """On average over such samples, at most `far` of new impostors lie below it."""
        if self.shows(far):
            # As in conformal prediction, the next case is counted as if it were let in.
            return self._quantile((far * (self.cases + 1) - 1) / self.cases)
        centre, spread = self.log_moments()
        cases = min(int(self.cases), MOST_SIMULATED_CASES)
        return min(math.exp(centre - _tail_factor(cases, far) * spread), self._quantile(far))

    def log_moments(self) -> tuple[float, float]:
        """The mean and standard deviation of the logarithms. Copies, at distance 0, have none."""
        apart = self.distances > 0
        if not apart.any():
            return -math.inf, 0.0
        logs, weights = np.log(self.distances[apart].astype(np.float64)), self.weights[apart]
        centre = np.average(logs, weights=weights)
        variance = np.average(np.square(logs - centre), weights=weights)
        return float(centre), math.sqrt(variance * len(logs) / max(len(logs) - 1, 1))

    def _quantile(self, share: float) -> float:
        """The largest distance with at most this share below it."""
        order = np.argsort(self.distances)
        place = np.searchsorted(self.weights[order].cumsum(), share + 1e-9, side="right")
        return float(self.distances[order[min(int(place), len(order) - 1)]])


@dataclass(frozen=True)
class Threshold:
    distance: float  # only smaller ones are accepted
    far: float
    sources: float
    basis: str

    @property
    def highest_far(self) -> float:
        """The upper end of the 95% interval of this one model's rate.

        Below the k-th smallest of n draws lies a share that is Beta(k, n + 1 − k).
        """
        from scipy.special import betaincinv

        draws = self.sources + 1
        return max(self.far, float(betaincinv(self.far * draws, (1 - self.far) * draws, 0.975)))


def threshold_for(
    far: float, held_out: Impostors | None, members: Impostors | None, remedy: str
) -> Threshold:
    """`members` are enrolled classes as impostors of each other: of the right kind, but few.

    `held_out` ones are often more, but may be easier to tell from the members than real strangers.
    """
    if not 0 < far < 1:
        raise InputError(f"The false accept rate is {far}, but must lie between 0 and 1.")
    usable = held_out if held_out and held_out.reaches(far) else None
    if members and members.reaches(far) and (members.shows(far) or not usable):
        return Threshold(members.limit(far), far, members.sources, members.name)
    if usable is None:
        raise InputError(f"{_too_few(far, held_out, members)} {remedy}")
    if members is None:
        return Threshold(usable.limit(far), far, usable.sources, usable.name)
    # A few members cannot show the tail, but they do show how much closer their kind lies.
    centre, spread = usable.log_moments()
    members_centre = members.log_moments()[0] - spread / math.sqrt(members.sources)
    closer = math.exp(members_centre - centre) if members_centre < centre else 1.0
    sources = min(usable.sources, members.sources)
    return Threshold(usable.limit(far) * closer, far, sources, f"{usable.name} and {members.name}")


def _too_few(far: float, *samples: Impostors | None) -> str:
    found = [sample for sample in samples if sample]
    if not found:
        return "This model has no strangers to set a threshold on."
    most = max(sample.cases for sample in found)
    has = " and ".join(sample.name for sample in found)
    sentence = f"The model has only {has}, too few to set a false accept rate of {far:g}."
    if most < FEWEST_CASES:
        return sentence
    lowest = 1 / (REACH * (math.floor(most) + 1))
    step = 10.0 ** math.floor(math.log10(lowest))
    return f"{sentence} They are enough for {math.ceil(lowest / step) * step:g}."


@functools.cache
def _tail_factor(cases: int, far: float) -> float:
    """The k for which a new value lies below mean − k · deviation of `cases` others at that rate.

    Small distances follow a Weibull law. Its logarithm has only a location and a scale, so one
    simulated member of the family gives k for all.
    """
    logs = np.log(np.random.default_rng(0).exponential(size=(10_000, cases)))
    centres, spreads = logs.mean(axis=1), logs.std(axis=1, ddof=1)
    low, high = -5.0, 1000.0
    while high - low > 1e-4:
        factor = (low + high) / 2
        rate = -np.expm1(-np.exp(centres - factor * spreads)).mean()
        low, high = (factor, high) if rate > far else (low, factor)
    return high
