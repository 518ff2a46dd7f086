"""The second half of a trial: from a model, just fitted or loaded, to its measures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drtstudy.data.features import described
from drtstudy.data.splits import Split
from drtstudy.errors import DivergedError
from drtstudy.learning.knn import Points
from drtstudy.learning.lipschitz import lipschitz_bound
from drtstudy.learning.objective import BaseObjective, Hinge
from drtstudy.learning.rules import LinearRule
from drtstudy.measures.base import Measure
from drtstudy.measures.evaluation import Evaluation, ScoredModel
from drtstudy.models.rules import fit_rule
from drtstudy.models.saved import Model
from drtstudy.models.tuned import TunedBackbone
from drtstudy.trial.preprocessed import Preprocessed

LINEAR = ("identity", "projection", "linear", "affine")  # kinds of network


@dataclass
class Scores:
    """A measure that the pool cannot support, for want of same-class pairs say, is left out."""

    measures: dict[str, float] = field(default_factory=dict)
    rows: dict[str, np.ndarray] = field(default_factory=dict)  # outcomes by row or pair
    facts: dict[str, float] = field(default_factory=dict)


@torch.no_grad()
def score(on: Evaluation, measures: Iterable[Measure]) -> Scores:
    """It costs only what these measures need."""
    scores = Scores()
    for measure in measures:
        found = measure.score(on)
        scores.facts |= found.facts
        scores.rows |= found.rows
        if found.value is not None:
            scores.measures[measure.name] = found.value
    return scores


class Evaluator:
    """Sets a model, as it is now, against the pools. Only a fresh fit has its `objective`."""

    def __init__(
        self,
        model: Model,
        rows: Preprocessed,
        k: int,
        seed: int,
        hinge: Hinge | None = None,
        objective: BaseObjective | None = None,
    ) -> None:
        self.rows = rows
        head = None if objective is None else partial(_classify, objective, rows.train.labels)
        linear = model.description.network["kind"] in LINEAR
        scored = ScoredModel(
            partial(_embed, model),
            partial(_embed_rows, model),
            partial(_differentiable, model, linear),
            linear,
            partial(_lipschitz, model),
            *(model.description.distance, k, hinge, head),
            partial(_rule, model),
            partial(_embed_items, model) if isinstance(model.network, TunedBackbone) else None,
        )
        self.train = Evaluation(scored, rows.train, rows.split_data.unseen_classes, rows, seed)

    def validation(self, rows: np.ndarray) -> Evaluation:
        return replace(self.train, pool=self.rows.pool(rows), training=self.train)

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
    return _checked(model, model.network.embed(x), len(x))


def _embed_items(model: Model, items: Sequence[Any]) -> Tensor:
    assert isinstance(model.network, TunedBackbone)
    return _checked(model, model.network.embed_items(items, cached=True), len(items))


def _checked(model: Model, z: Tensor, rows: int) -> Tensor:
    if z.shape != (rows, model.description.dim):
        raise ValueError(f"the network's output has shape {tuple(z.shape)}, not (rows, dim)")
    if not z.square().sum().isfinite():
        raise DivergedError("the embedding is not finite")
    return z


def _embed_rows(model: Model, x: np.ndarray) -> Tensor:
    about = model.description
    if isinstance(model.network, TunedBackbone):
        raise ValueError("a fine-tuned backbone takes texts or images, and no rows of features")
    features = described(about.features, x, about.shape)
    return _embed(model, torch.tensor(model.preprocessor.transform(features)))


def _differentiable(model: Model, double: bool) -> torch.nn.Module | None:
    if model.without_gradient:
        return None
    return model.to_torch().double() if double else model.to_torch()


def _lipschitz(model: Model, scale: np.ndarray) -> float | None:
    if not model.network.bounded or model.description.features != "none":
        return None
    network = abs(float(model.network.multiplier)) * lipschitz_bound(model.network)
    return network * model.preprocessor.stretch(scale)


def _rule(model: Model, train: Points) -> LinearRule | None:
    about = model.description
    return fit_rule(about.rule, train.z.cpu().numpy(), train.labels.cpu().numpy(), about.distance)


def _classify(objective: BaseObjective, train_labels: np.ndarray, z: Tensor) -> np.ndarray | None:
    """The objective numbers only the classes that it saw."""
    if (found := objective.classify(z)) is None:
        return None
    if found.is_floating_point() or found.shape != (len(z),):
        raise TypeError("classify() must return one whole number per row, as argmax does")
    return np.unique(train_labels).take(found.cpu().numpy(), mode="wrap")  # past any extra classes
