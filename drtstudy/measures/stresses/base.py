"""What a stress declares about itself, and the kind that changes each row once."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from drtstudy.lazy import learning, np, torch
from drtstudy.measures.evaluation import Evaluation
from drtstudy.seeds import seed_for
from drtstudy.settings.declare import setting

if TYPE_CHECKING:
    from drtstudy.data.input_space import InputSpace
    from drtstudy.data.schema import InputSchema

BLOCK_VALUES = 2**22
Needs = Literal["pixels", "columns", "numbers", "texts", "anything"]
Unit = Literal["neighbour", "input"]
Moved = Literal["features", "pixels"]


def sizes(doc: str, at_most: float = 1e6, at_least: float = 0) -> Any:
    return setting([], at_least=at_least, at_most=at_most, doc=doc)


@dataclass(frozen=True)
class Level:
    """A stress at one size, and how it is scored."""

    name: str  # of the stress
    size: float | None = None
    certified: bool = False
    balanced: bool = False  # each class weighs the same
    admits: bool = False  # its queries are asked in episodes too


@dataclass(frozen=True)
class StressOutcome:
    """How a model fared at one level."""

    on: Evaluation  # whose rows these are
    right: np.ndarray  # for each row 1, 0 or, if it was not scored, −1
    facts: dict[str, float] = field(default_factory=dict)
    queries: learning.Points | None = None  # the embeddings that were decided on

    @classmethod
    def of(cls, on: Evaluation, queries: learning.Points) -> StressOutcome:
        right = on.head.decide(queries) == on.pool.labels
        return cls(on, np.where(on.scored, right, learning.NOT_SCORED), queries=queries)


@dataclass(frozen=True, eq=False)
class Stress:
    """An instance is a stress as a study file sets it. Its fields are its settings."""

    needs: ClassVar[Needs] = "anything"
    certifies: ClassVar[bool] = False
    mildest: ClassVar[float] = 0  # the size at which it changes nothing, or least
    size_label: ClassVar[str] = "size"  # on an axis

    size: list[float] = sizes("")  # a kind that has sizes says what they mean

    @property
    def searchable(self) -> bool:
        """Whether validation rows meet it too."""
        return True

    @property
    def gives_queries(self) -> bool:
        """Whether its outcome has each of the pool's rows, as changed. An attack takes some."""
        return not self.certifies

    @property
    def length(self) -> tuple[str, str] | None:
        """If its size is a length: the norm, and the unit."""
        return None

    def changes_items(self, intake: InputSchema) -> bool:
        """Whether it changes each text, or each image before a backbone, once for all models."""
        return self.needs == "texts" or (self.needs == "pixels" and intake.backbone is not None)

    def outcome(self, on: Evaluation, level: Level) -> StressOutcome | None:
        """On the changed items. A stress that changes anything else has its own."""
        pool = on.pools.rewritten(level.name, level.size or 0.0, on.pool)
        return StressOutcome.of(on, on.points_of(pool))


@dataclass(frozen=True, eq=False)
class Corruption(Stress):
    needs: ClassVar[Needs] = "numbers"

    def changed(
        self, x: np.ndarray, size: Any, rng: np.random.Generator, space: InputSpace
    ) -> np.ndarray:
        """`x` is a copy of some rows, as (rows, features) or (rows, channels, height, width)."""
        raise NotImplementedError

    def outcome(self, on: Evaluation, level: Level) -> StressOutcome | None:
        """Every size gets the same draws, so that they add no jitter to a curve."""
        if self.changes_items(on.model.description.intake):
            return super().outcome(on, level)
        x = on.numbers
        space = on.pools.space()
        parts = []
        rng = np.random.default_rng(seed_for(on.seed, "stress", on.pool.seed))
        step = max(1, BLOCK_VALUES // x.shape[1])
        for block in (x[start : start + step] for start in range(0, len(x), step)):
            rows = block.astype(np.float64).reshape(-1, *space.shape)
            changed = self.changed(rows, level.size, rng, space).reshape(block.shape)
            parts.append(on.embed_numbers(changed.clip(*space.bounds(block))))
        return StressOutcome.of(on, on.pool.inputs.moved_to(torch.cat(parts)))
