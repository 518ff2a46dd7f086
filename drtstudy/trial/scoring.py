"""The second half of a trial: from a model, just fitted or loaded, to its measures."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from drtstudy.data.splits import Split
from drtstudy.errors import DivergedError
from drtstudy.measures import MEASURES
from drtstudy.measures.evaluation import Evaluation, ScoredModel
from drtstudy.models.saved import Model
from drtstudy.objective import BaseObjective, Hinge
from drtstudy.trial.preprocessed import Preprocessed


@dataclass
class Scores:
    """A measure that the pool cannot support, for want of same-class pairs say, is left out."""

    measures: dict[str, float] = field(default_factory=dict)
    rows: dict[str, np.ndarray] = field(default_factory=dict)  # outcomes by row or pair


@torch.no_grad()
def score(on: Evaluation, names: Iterable[str] = MEASURES) -> Scores:
    """It costs only what the named measures need."""
    scores = Scores()
    for name in names:
        found = MEASURES[name].score(on)
        scores.rows |= found.rows
        if found.value is not None:
            scores.measures[name] = found.value
    return scores


class Evaluator:
    """Sets a model, as it is now, against the pools. Only a fresh fit has its `objective`."""

    def __init__(
        self,
        model: Model,
        rows: Preprocessed,
        k: int,
        hinge: Hinge | None = None,
        objective: BaseObjective | None = None,
    ) -> None:
        self.rows = rows
        head = None if objective is None else partial(_classify, objective, rows.train.labels)
        scored = ScoredModel(partial(_embed, model), model.description.distance, k, hinge, head)
        self.train = Evaluation(scored, rows.train, rows.split_data.unseen_classes)

    def validation(self, rows: np.ndarray) -> Evaluation:
        train = self.train
        return Evaluation(train.model, self.rows.pool(rows), train.unseen_classes, train)

    def test(self, split: Split, validation: Evaluation | None = None) -> Evaluation:
        """`validation` must be this model's own. It sets the threshold for the test pairs."""
        pool, pairs = self.rows.pool(split.test), split.test_pairs
        return replace(
            self.train,
            pool=pool,
            training=self.train,
            is_test=True,
            test_pairs=pairs,
            validation=validation,
        )


def _embed(model: Model, x: Tensor) -> Tensor:
    z = model.network.embed(x)
    if z.shape != (len(x), model.description.dim):
        raise ValueError(f"the network's output has shape {tuple(z.shape)}, not (rows, dim)")
    if not z.square().sum().isfinite():
        raise DivergedError("the embedding is not finite")
    return z


def _classify(objective: BaseObjective, train_labels: np.ndarray, z: Tensor) -> np.ndarray | None:
    """The objective numbers only the classes that it saw."""
    if (found := objective.classify(z)) is None:
        return None
    if found.is_floating_point() or found.shape != (len(z),):
        raise TypeError("classify() must return one whole number per row, as argmax does")
    return np.unique(train_labels)[found.cpu().numpy()]
