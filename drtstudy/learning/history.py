"""The loss terms of a run. They stay on the device until someone needs their values."""

import math

import numpy as np
import torch
from torch import Tensor

from drtstudy.errors import DivergedError
from drtstudy.learning.curves import Curves, curve_steps, thinned
from drtstudy.settings.shared import TrainingSettings

STABLE_STEPS = 10
UNREAD_STEPS = 1000  # after which a run on a GPU is checked for divergence


class LossHistory:
    """With Adam, only the curve's points are kept. Descent needs every step to know when to end."""

    def __init__(self, settings: TrainingSettings) -> None:
        self.settings = settings
        self.until_stable = settings.solver == "descent"
        self.taken = 0
        self.stable = False
        self._points = set(curve_steps(settings.steps))
        self._unread: dict[int, dict[str, Tensor]] = {}
        self._unchecked: dict[int, dict[str, float]] = {}
        self._values: dict[int, dict[str, float]] = {}
        self._totals: list[float] = []

    def add(self, terms: dict[str, Tensor]) -> None:
        if self.until_stable or self.taken in self._points:
            self._unread[self.taken] = {name: term.detach().clone() for name, term in terms.items()}
            if all(term.is_cpu for term in terms.values()):  # which waits for nothing
                self.read()
        self.taken += 1
        if self.taken % (STABLE_STEPS if self.until_stable else UNREAD_STEPS) == 0:
            self.read()
            self.stable = self.until_stable and self._is_stable()

    def extend(self, values: dict[int, dict[str, float]], taken: int) -> None:
        """By the curve's points among the steps that a pack took. `read` checks them."""
        self._unchecked |= values
        self.taken = taken

    def read(self) -> None:
        """Waits for the device, once. Raises DivergedError."""
        if self._unread:
            waiting = [term.double() for terms in self._unread.values() for term in terms.values()]
            values = iter(torch.stack(waiting).tolist())
            for step, terms in self._unread.items():
                self._unchecked[step] = {name: next(values) for name in terms}
        for step, found in self._unchecked.items():
            self._values[step] = found
            self._totals.append(sum(found.values()))
            if not math.isfinite(self._totals[-1]):
                raise DivergedError(f"the loss was {self._totals[-1]} by step {step}")
        self._unread = {}
        self._unchecked = {}

    def curves(self) -> Curves:
        self.read()
        if not self.until_stable:
            terms = {name: [at[name] for at in self._values.values()] for name in self._values[0]}
            return Curves(list(self._values), terms)
        first = self._totals[0]
        last = float(np.mean(self._totals[-STABLE_STEPS:]))
        if last > max(1.1 * first, first + 1e-6):  # a steady swing is no optimum
            raise DivergedError(f"the loss rose from {first:.3g} to {last:.3g}; lower step_size")
        report = {"iterations": float(self.taken), "converged": float(self.stable)}
        return thinned(self._values, report)

    def _is_stable(self) -> bool:
        if len(self._totals) < 2 * STABLE_STEPS:
            return False
        # Means, since a constant step zigzags across the kinks of a hinge for ever.
        before, now = np.reshape(self._totals[-2 * STABLE_STEPS :], (2, -1)).mean(axis=1)
        return bool(abs(before - now) <= self.settings.tolerance * abs(self._totals[0] - now))
