"""The worst change of each size that `drtstudy.attacks` finds, or the proof that there is none."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal

from drtstudy.lazy import learning, np, torch
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.lazy import attacks, backbone, input_space
from drtstudy.measures.stresses.base import Level, Moved, Needs, Stress, StressOutcome, Unit, sizes
from drtstudy.seeds import seed_for
from drtstudy.settings.declare import setting

if TYPE_CHECKING:
    from drtstudy.data.input_space import InputSpace
    from drtstudy.data.schema import InputSchema
    from drtstudy.models.stages.chain import Chain

GRADIENT_FREE = "gradient_free"
PIXELS_AT_ONCE = 2**21  # a gradient takes some 100 MB for an image of 3 × 224 × 224
GUIDES = 200  # references towards whose pixels an attack without gradients may head


@dataclass(frozen=True, eq=False)
class Attack(Stress):
    needs: ClassVar[Needs] = "numbers"
    certifies = True

    size: list[float] = sizes("The largest length of the attacker's change.")
    norm: Literal["l2", "linf"] = setting(
        "l2", doc="A change's length is Euclidean, or is that of its largest single part."
    )
    unit: Unit | Literal["auto"] = setting(
        "auto", doc="As for `noise`. `auto` is `neighbour` for `l2`, and `input` for `linf`."
    )
    of: Moved = setting("features", doc="As for `noise`. An attack on `pixels` is slow.")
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
        table = found.certified if level.certified else found.robust
        if table is None:
            return None
        right = np.full(len(on.scored), learning.NOT_SCORED)
        right[rows] = table[self.size.index(level.size or 0)].numpy()
        return StressOutcome(on, right, {GRADIENT_FREE: 1.0} if found.gradient_free else {})

    def _attacked(self, on: Evaluation, balanced: bool) -> tuple[np.ndarray, attacks.Robustness]:
        most = self.rows if on.is_test else min(self.rows, self.search_rows)
        rows = _drawn(on, balanced)[:most]
        return rows, self._robustness(on, rows)

    def _robustness(self, on: Evaluation, rows: np.ndarray) -> attacks.Robustness:
        space = on.pools.space()
        references = on.of_references(lambda own: own.numbers)
        victim = self._victim(on, on.model.stages.after_backbone, references, space)
        return self._attack(on, victim, rows, on.numbers[rows], space)

    def _victim(
        self, on: Evaluation, stages: Chain, references: np.ndarray, space: InputSpace
    ) -> attacks.Victim:
        norm, unit = self.length
        scale = torch.tensor(space.scale(unit, norm), device=on.points.z.device)
        inputs = torch.from_numpy(references)
        return attacks.Victim.of(stages, on.head, on.references, inputs, scale)

    def _attack(
        self,
        on: Evaluation,
        victim: attacks.Victim,
        rows: np.ndarray,
        x: np.ndarray,
        space: InputSpace,
    ) -> attacks.Robustness:
        x = x.astype(np.float64)
        scale = victim.scale.cpu().numpy()
        moves = (scale > 0) & ~np.isnan(x)
        low, high = (
            np.divide(end - x, scale, np.zeros(x.shape, np.float32), where=moves)
            for end in space.bounds(x)
        )
        tensor = partial(torch.tensor, device=on.points.z.device)
        chosen = on.points.take(tensor(rows))
        return attacks.attack(
            victim,
            attacks.Targets(tensor(x), chosen.labels, chosen.groups, tensor(low), tensor(high)),
            tensor(on.predicted[rows] == on.pool.labels[rows]),
            2 if self.norm == "l2" else math.inf,
            self.size,
            seed_for(on.seed, "attack"),
            cheap=not on.is_test,
        )


@dataclass(frozen=True, eq=False)
class PixelAttack(Attack):
    """Through a backbone. It decodes few images at a time, however many there are."""

    needs = "pixels"

    def changes_items(self, intake: InputSchema) -> bool:
        return False  # but finds other changes for each model

    def _robustness(self, on: Evaluation, rows: np.ndarray) -> attacks.Robustness:
        pretrained = on.model.description.intake.backbone
        assert pretrained
        references = on.of_references(lambda own: own.pool.item_column()[:, 0])
        rng = np.random.default_rng(seed_for(on.seed, "guides"))
        guides = rng.permutation(len(references))[:GUIDES]
        pixels = backbone.shown_pixels(pretrained, references[guides])
        space = input_space.crop_space(pixels.shape[1:])
        stages = backbone.from_pixels(on.model.stages, space.shape)
        victim = self._victim(on, stages, pixels.reshape(len(guides), -1), space)
        examples = on.references.take(torch.tensor(guides, device=on.points.z.device))
        victim = replace(victim, examples=examples)  # all the references still vote

        images = on.pool.item_column()[:, 0]
        found = []
        blocks = math.ceil(len(rows) * len(victim.scale) / PIXELS_AT_ONCE)
        for block in np.array_split(rows, min(blocks, len(rows))):
            x = backbone.shown_pixels(pretrained, images[block]).reshape(len(block), -1)
            found.append(self._attack(on, victim, block, x, space))
        robust = torch.cat([each.robust for each in found], dim=1)
        return attacks.Robustness(robust, None, any(each.gradient_free for each in found))


def _drawn(on: Evaluation, balanced: bool) -> np.ndarray:
    """The scored rows in an order that only the pool decides. If balanced, classes take turns."""
    rows = np.random.default_rng(seed_for(on.pool.seed, "attack")).permutation(len(on.scored))
    rows = rows[on.scored[rows]]
    if not balanced:
        return rows
    labels = on.pool.labels[rows]
    by_class = np.argsort(labels, kind="stable")
    turn = np.arange(len(rows)) - np.searchsorted(labels[by_class], labels[by_class])
    return rows[by_class[np.lexsort((by_class, turn))]]
