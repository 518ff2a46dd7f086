"""Divides the time of one run between its trials and what must follow them."""

import math
import time
from collections.abc import Callable

CLOSING_SHARE = 0.2  # of the budget, for the report and MLflow
MOST_CLOSING_SECONDS = 12
GRACE_SHARE = 0.05  # by which those two may exceed it
GRACE_SECONDS = 2


class Budget:
    def __init__(self, seconds: float | None, began: float, reserve: Callable[[], float]) -> None:
        """`reserve` gives the seconds of any further work that follows the trials."""
        self.seconds = seconds or math.inf
        self.began = began
        self.reserve = reserve
        self.binding = True  # not while there is no result at all
        self.too_short = False

    @property
    def used(self) -> float:
        return time.monotonic() - self.began

    def for_trials(self) -> float:
        """The seconds that are left for them."""
        if math.isinf(self.seconds) or not self.binding:
            return math.inf
        closing = min(CLOSING_SHARE * self.seconds, MOST_CLOSING_SECONDS)
        return self.seconds - self.used - closing - self.reserve()

    def for_closing(self) -> float:
        """A budget that the first round has overrun cuts nothing short."""
        if self.too_short:
            return math.inf
        return max(0, self.seconds * (1 + GRACE_SHARE) + GRACE_SECONDS - self.used)

    def first_round_ended(self) -> None:
        self.binding = True
        self.too_short = self.used > self.seconds
