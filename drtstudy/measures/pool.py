"""A pool's preprocessed rows, and all else about them that no method changes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from drtstudy.lazy import Tensor, learning, np, torch
from drtstudy.measures.lazy import pairs
from drtstudy.settings.data import MeasureOptions

if TYPE_CHECKING:
    from drtstudy.models.stages.chain import Chain

Result = TypeVar("Result")


class Memoised:
    """Lets several measures share one piece of work, without knowing of each other."""

    def once(self, compute: Callable[..., Result], *arguments: Hashable) -> Result:
        """`compute(self, *arguments)`, which is worked out only the first time."""
        if (key := (compute, *arguments)) not in self._results:
            self._results[key] = compute(self, *arguments)
        return self._results[key]

    @cached_property
    def _results(self) -> dict[Hashable, Any]:
        return {}


class Pool(Memoised):
    """Trials with the same training rows and preprocessing share it."""

    def __init__(
        self,
        inputs: learning.Points,
        seed: int,
        options: MeasureOptions,
        raw: Callable[[], np.ndarray],
        queries: np.ndarray | None = None,
        rows: np.ndarray | None = None,
        items: Callable[[], Sequence[Any]] = tuple,
        shared: Callable[[Callable[[], np.ndarray]], np.ndarray] = lambda draw: draw(),
    ) -> None:
        """`raw` gives the same `rows` before preprocessing, and `items` their texts or images.

        Among unseen classes, only the `queries` are asked, and they are sought among the rest.
        `shared` may supply the pairs, which do not depend on the preprocessing.
        """
        self.queries = queries
        self.items = items
        self._shared = shared
        self.rows = np.arange(len(inputs)) if rows is None else rows
        self.inputs = inputs
        self.seed = seed
        self.options = options
        self.raw = raw
        self.labels = inputs.labels.numpy()
        order = np.random.default_rng(seed).permutation(len(inputs))
        self.subset = torch.tensor(np.sort(order[: options.rows]))  # for the quadratic measures

    def item_column(self) -> np.ndarray:
        return np.fromiter(self.items(), object)[:, None]

    def through(self, stages: Chain) -> Tensor:
        """What a model's stages make of its rows. Most find their preprocessing done."""
        if any(stage.preprocesses for stage in stages):
            return stages.after_backbone.transform(self.raw())
        return stages.after_preprocessing.transform(
            self.item_column() if stages.tuned else self.inputs.z
        )

    @cached_property
    def pairs(self) -> np.ndarray:
        groups = self.inputs.groups.numpy()
        count = self.options.pairs
        return self._shared(lambda: pairs.sample_pairs(self.labels, groups, count, self.seed))

    def neighbours(self, distance: str) -> learning.Neighbours:
        """Among the rows of `subset`."""
        return self.once(Pool._neighbours, distance)

    def _neighbours(self, distance: str) -> learning.Neighbours:
        some = self.inputs.take(self.subset)
        return learning.nearest_classmates(
            some.z, some.labels, self.options.kappa, kind=distance, groups=some.groups
        )
