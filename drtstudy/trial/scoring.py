"""The second half of a trial: from a model on some pools to its measures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from drtstudy.measures.base import Measure
from drtstudy.measures.evaluation import Evaluation

KEPT_CLASSES = 10  # of each validation row


@dataclass
class Scores:
    """A measure that the pool cannot support, for want of same-class pairs say, is left out."""

    measures: dict[str, float] = field(default_factory=dict)
    rows: dict[str, np.ndarray] = field(default_factory=dict)  # outcomes by row or pair
    facts: dict[str, float] = field(default_factory=dict)

    def __or__(self, other: "Scores") -> "Scores":
        measures = self.measures | other.measures
        return Scores(measures, self.rows | other.rows, self.facts | other.facts)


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


def mean_over_folds(pool: str, folds: list[Scores], sizes: list[int]) -> dict[str, float]:
    """Weighted by the folds' validation rows, over the folds that have the measure."""
    means = {}
    for name in dict.fromkeys(name for fold in folds for name in fold.measures):
        having = [place for place, fold in enumerate(folds) if name in fold.measures]
        values = [folds[place].measures[name] for place in having]
        mean = np.average(values, weights=np.take(sizes, having)) if values[1:] else values[0]
        means[f"{pool}_{name}"] = float(mean)
    return means


def class_scores(validations: Sequence[Evaluation]) -> dict[str, np.ndarray]:
    """Each validation row's likeliest classes, the decided one first, and their scores."""
    if validations[0].unseen_classes:  # which no model can name
        return {}
    ranked = [on.evidence[0].ranked() for on in validations]
    kept = min(KEPT_CLASSES, *(evidence.classes.shape[1] for evidence in ranked))
    return {
        "val_rows": np.concatenate([on.pool.rows for on in validations]).astype(np.int32),
        "val_classes": torch.cat([each.classes[:, :kept] for each in ranked]).int().numpy(),
        "val_scores": torch.cat([each.cues[:, :kept, 0] for each in ranked]).half().numpy(),
    }
