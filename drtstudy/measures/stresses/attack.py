"""The worst change of each size that `drtstudy.attacks` finds, or the proof that there is none."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

from drtstudy.lazy import learning, np, torch
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.lazy import attacks
from drtstudy.measures.stresses.base import Level, Stress, StressOutcome, Unit, sizes
from drtstudy.seeds import seed_for
from drtstudy.settings.declare import setting

GRADIENT_FREE = "gradient_free"


@dataclass(frozen=True, eq=False)
class Attack(Stress):
    needs = "numbers"
    certifies = True

    size: list[float] = sizes("The largest length of the attacker's change.")
    norm: Literal["l2", "linf"] = setting(
        "l2", doc="A change's length is Euclidean, or is that of its largest single part."
    )
    unit: Unit | Literal["auto"] = setting(
        "auto", doc="As for `noise`. `auto` is `neighbour` for `l2`, and `input` for `linf`."
    )
    rows: int = setting(500, at_least=1, at_most=10**6, doc="Most test rows that are attacked.")
    search_rows: int = setting(
        200,
        at_least=1,
        at_most=10**6,
        doc="Most validation rows that are attacked, with a cheaper attack, and at most `rows`.",
    )

    @property
    def length(self) -> tuple[str, str]:
        usual = "neighbour" if self.norm == "l2" else "input"
        return self.norm, usual if self.unit == "auto" else self.unit

    def outcome(self, on: Evaluation, level: Level) -> StressOutcome | None:
        if not on.scored.any():
            return None
        rows, found = on.once(self._attacked, level.balanced)
        if (table := found.certified if level.certified else found.robust) is None:
            return None
        right = np.full(len(on.scored), learning.NOT_SCORED)
        right[rows] = table[self.size.index(level.size or 0)].numpy()
        return StressOutcome(on, right, {GRADIENT_FREE: 1.0} if found.gradient_free else {})

    def _attacked(self, on: Evaluation, balanced: bool) -> tuple[np.ndarray, attacks.Robustness]:
        most = self.rows if on.is_test else min(self.rows, self.search_rows)
        rows = _drawn(on, balanced)[:most]
        norm, unit = self.length
        space = on.pools.space()
        x = on.numbers[rows].astype(np.float64)
        scale = space.scale(unit, norm)
        moves = (scale > 0) & ~np.isnan(x)
        low, high = (
            np.divide(end - x, scale, np.zeros(x.shape, np.float32), where=moves)
            for end in space.bounds(x)
        )
        tensor = partial(torch.tensor, device=on.points.z.device)
        chosen = on.points.take(tensor(rows))
        victim = attacks.Victim.of(
            on.model.stages.after_backbone,
            on.head,
            on.references,
            torch.from_numpy(on.reference_numbers()),
            tensor(scale),
        )
        return rows, attacks.attack(
            victim,
            attacks.Targets(tensor(x), chosen.labels, chosen.groups, tensor(low), tensor(high)),
            tensor(on.predicted[rows] == on.pool.labels[rows]),
            2 if norm == "l2" else math.inf,
            self.size,
            seed_for(on.seed, "attack"),
            cheap=not on.is_test,
        )


def _drawn(on: Evaluation, balanced: bool) -> np.ndarray:
    """The scored rows in an order that only the pool decides. If balanced, classes take turns."""
    rows = np.random.default_rng(seed_for(on.pool.seed, "attack")).permutation(len(on.scored))
    rows = rows[on.scored[rows]]
    if not balanced:
        return rows
    by_class = np.argsort(labels := on.pool.labels[rows], kind="stable")
    turn = np.arange(len(rows)) - np.searchsorted(labels[by_class], labels[by_class])
    return rows[by_class[np.lexsort((by_class, turn))]]
