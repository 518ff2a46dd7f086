"""The worst change of each size that `drtstudy.attacks` finds, or the proof that there is none."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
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


@dataclass(frozen=True)
class Fooled:
    row: int  # in its pool
    before: np.ndarray  # in the shape of an image, if it is one
    after: np.ndarray
    label: int  # that the model now gives it


@dataclass(frozen=True)
class _Scene:
    victim: attacks.Victim
    space: InputSpace
    inputs: Callable[[np.ndarray], np.ndarray]  # of some of the pool's rows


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

    def fooled(self, on: Evaluation, rows: np.ndarray, size: float) -> Iterator[Fooled]:
        """Those of these rightly classified rows that an attack of this size turns."""
        scene = self._scene(on)
        attacker = attacks.Attacker(scene.victim, seed_for(on.seed, "attack"), rows=len(rows))
        targets = _targets(on, scene, rows)
        found = attacker.attempt(targets, attacks.Ball(self._order, size))
        changed = targets.x + found.eta * scene.victim.scale
        distances = scene.victim.distances(scene.victim.moved(targets, found.eta), targets)
        classes = scene.victim.vote.choose(distances)
        for place in found.fooled.nonzero()[:, 0].tolist():
            before, after = (x[place].reshape(scene.space.shape) for x in (targets.x, changed))
            yield Fooled(rows[place], before.numpy(), after.numpy(), int(classes[place]))

    @property
    def _order(self) -> float:
        return 2 if self.norm == "l2" else math.inf

    def _robustness(self, on: Evaluation, rows: np.ndarray) -> attacks.Robustness:
        return self._attack(on, self._scene(on), rows)

    def _scene(self, on: Evaluation) -> _Scene:
        space = on.pools.space()
        references = on.of_references(lambda own: own.numbers)
        victim = self._victim(on, on.model.stages.after_backbone, references, space)
        return _Scene(victim, space, lambda rows: on.numbers[rows])

    def _victim(
        self, on: Evaluation, stages: Chain, references: np.ndarray, space: InputSpace
    ) -> attacks.Victim:
        norm, unit = self.length
        scale = torch.tensor(space.scale(unit, norm), device=on.points.z.device)
        inputs = torch.from_numpy(references)
        return attacks.Victim.of(stages, on.head, on.references, inputs, scale)

    def _attack(self, on: Evaluation, scene: _Scene, rows: np.ndarray) -> attacks.Robustness:
        right = on.predicted[rows] == on.pool.labels[rows]
        return attacks.attack(
            scene.victim,
            _targets(on, scene, rows),
            torch.tensor(right, device=on.points.z.device),
            self._order,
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

    def _scene(self, on: Evaluation) -> _Scene:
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
        images = on.pool.item_column()[:, 0]

        def inputs(rows: np.ndarray) -> np.ndarray:
            return backbone.shown_pixels(pretrained, images[rows]).reshape(len(rows), -1)

        # All the references still vote.
        return _Scene(replace(victim, examples=examples), space, inputs)

    def _robustness(self, on: Evaluation, rows: np.ndarray) -> attacks.Robustness:
        scene = self._scene(on)
        blocks = math.ceil(len(rows) * len(scene.victim.scale) / PIXELS_AT_ONCE)
        parts = np.array_split(rows, min(blocks, len(rows)))
        found = [self._attack(on, scene, block) for block in parts]
        robust = torch.cat([each.robust for each in found], dim=1)
        return attacks.Robustness(robust, None, any(each.gradient_free for each in found))


def _targets(on: Evaluation, scene: _Scene, rows: np.ndarray) -> attacks.Targets:
    x = scene.inputs(rows).astype(np.float64)
    scale = scene.victim.scale.cpu().numpy()
    moves = (scale > 0) & ~np.isnan(x)
    low, high = (
        np.divide(end - x, scale, np.zeros(x.shape, np.float32), where=moves)
        for end in scene.space.bounds(x)
    )
    tensor = partial(torch.tensor, device=on.points.z.device)
    chosen = on.points.take(tensor(rows))
    return attacks.Targets(tensor(x), chosen.labels, chosen.groups, tensor(low), tensor(high))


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
