"""The loss by step, as a trial records it."""

from dataclasses import dataclass, field

import numpy as np

CURVE_POINTS = 25


@dataclass(frozen=True)
class Curves:
    """Each loss term just before the update of each listed step, and how the run ended."""

    steps: list[int] = field(default_factory=list)
    terms: dict[str, list[float]] = field(default_factory=dict)
    facts: dict[str, float] = field(default_factory=dict)


def curve_steps(count: int) -> list[int]:
    return sorted(set(np.linspace(0, count - 1, CURVE_POINTS).round().astype(int).tolist()))


def thinned(history: dict[int, dict[str, float]], facts: dict[str, float]) -> Curves:
    """`history` must hold the steps that `curve_steps` names for its length."""
    steps = curve_steps(max(history) + 1)
    return Curves(steps, {name: [history[s][name] for s in steps] for name in history[0]}, facts)
