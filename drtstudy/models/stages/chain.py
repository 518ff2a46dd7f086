"""Stages that follow each other, and what holds for them together."""

import copy
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from drtstudy.errors import InputError
from drtstudy.models.stages.base import Stage, Withheld

BLOCK_ROWS = 1024

Kind = TypeVar("Kind", bound=Stage)


class Chain:
    def __init__(self, stages: Iterable[Stage] = ()) -> None:
        self.stages = tuple(stages)

    def __iter__(self) -> Iterator[Stage]:
        return iter(self.stages)

    def __len__(self) -> int:
        return len(self.stages)

    def where(self, holds: Callable[[Stage], bool]) -> "Chain":
        return Chain(filter(holds, self))

    def find(self, kind: type[Kind]) -> Kind | None:
        return next((stage for stage in self if isinstance(stage, kind)), None)

    @property
    def after_backbone(self) -> "Chain":
        return self.where(lambda stage: not stage.takes_items)

    @property
    def after_preprocessing(self) -> "Chain":
        shared = list(takewhile(lambda stage: not stage.trained, self))
        return Chain(self.stages[len(shared) :])

    @property
    def features(self) -> "Chain":
        """Those that enrolment leaves as they are. A gallery holds their output."""
        return self.where(lambda stage: not stage.scores_classes)

    @property
    def classifier(self) -> "Chain":
        """The rest, of which an embedding has none."""
        return self.where(lambda stage: stage.scores_classes)

    @property
    def tuned(self) -> Stage | None:
        """Its backbone, if that was trained, so that a study's frozen features are not its own."""
        return next(iter(self.where(lambda stage: stage.takes_items and stage.trained)), None)

    @property
    def device(self) -> torch.device:
        trained = next(iter(self.after_preprocessing), None)
        return trained.precision.device if trained else torch.device("cpu")

    @property
    def nbytes(self) -> int:
        return sum(stage.nbytes for stage in self)

    @property
    def whole(self) -> bool:
        return self.find(Withheld) is None

    def taking(self, rows: np.ndarray) -> "Chain":
        """Numbers are a study's rows, which any backbone has seen already."""
        if rows.dtype == object:
            return self
        if self.tuned and len(rows):
            raise InputError("A fine-tuned model takes texts or images, and no features.")
        return self.after_backbone

    def obstacle(self, ability: str) -> str | None:
        """The title of the first stage that does not declare it."""
        return next((stage.title for stage in self if not getattr(stage, ability)), None)

    def transform(self, x: Any) -> Tensor:
        """A block of rows at a time, so that no stage's memory grows with them."""
        blocks = []
        for start in range(0, max(len(x), 1), BLOCK_ROWS):
            block = x[start : start + BLOCK_ROWS]
            for stage in self:
                block = stage.transform(block)
            blocks.append(block if isinstance(block, Tensor) else torch.tensor(block))
        return torch.cat(blocks)

    def module(self) -> nn.Sequential:
        """A frozen copy, through which gradients flow."""
        copies = (copy.deepcopy(stage.module()) for stage in self)
        return nn.Sequential(*copies).requires_grad_(False).to(self.device).eval()

    def lipschitz(self, scale: np.ndarray) -> float | None:
        """The most that a step of length 1 can become, where each column counts in its `scale`."""
        gain: np.ndarray | None = scale
        for stage in self:
            gain = None if gain is None else stage.stretch(gain)
        return None if gain is None else float(gain.max(initial=0))
