"""The highest of a linear score for each class. It needs no examples once it is fitted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from drtstudy.learning import ties
from drtstudy.learning.distances import BLOCK_ELEMENTS
from drtstudy.learning.knn import Points
from drtstudy.learning.nearest_classes import MOST_CLASSES, NearestClasses
from drtstudy.models.confidence import Evidence, score_cues
from drtstudy.models.gallery import as_examples
from drtstudy.models.heads.base import SIZE_ROWS, Head
from drtstudy.models.heads.neighbours import NearestExamples

FAR_CORNERS = 100  # times the largest score, so that distances to them differ as the scores do


@dataclass(frozen=True)
class TopScore(Head):
    weight: np.ndarray  # (dim, classes), in float64
    bias: np.ndarray
    labels: np.ndarray  # of those classes. Of tied ones, the first wins.
    unit: bool  # embeddings are first scaled to length 1
    tolerance: float  # scores that differ by no more are tied

    @classmethod
    def of(cls, weight: np.ndarray, bias: np.ndarray, unit: bool, examples: Points) -> Self:
        """From a column for each of the examples' classes. The earliest example breaks a tie."""
        labels, first = np.unique(examples.labels.cpu().numpy(), return_index=True)
        order = first.argsort()
        rounding = ties.tolerance(examples.z, "cosine" if unit else "euclidean")
        tolerance = rounding * float(np.linalg.norm(weight, axis=0).max())
        return cls(weight[:, order].copy(), bias[order], labels[order], unit, tolerance)

    @property
    def classes(self) -> np.ndarray:
        return np.sort(self.labels)

    @property
    def stretch(self) -> float:
        """The most that it lengthens a step of the embedding, unless `unit` is set."""
        return float(np.linalg.norm(self.weight, 2))

    def among(self, classes: np.ndarray) -> "TopScore":
        """With only these classes, which are numbered anew."""
        kept = np.isin(self.labels, classes)
        labels = np.searchsorted(classes, self.labels[kept])
        return replace(self, weight=self.weight[:, kept], bias=self.bias[kept], labels=labels)

    def scores(self, z: Tensor) -> Tensor:
        z = normalize(z.double()) if self.unit else z.double()
        return z @ z.new_tensor(self.weight) + z.new_tensor(self.bias)

    def size(self, examples: Points) -> float:
        scores = self.scores(examples.z[:: max(1, len(examples) // SIZE_ROWS)])
        return float((scores - scores.mean(dim=1, keepdim=True)).square().mean().sqrt()) or 1.0

    def decide(self, queries: Points) -> np.ndarray:
        columns = torch.cat([self._choose(scores) for scores in self._blocks(queries.z)])
        return self.labels[columns.cpu().numpy()]

    def evidence(
        self, queries: Points, size: float, near: NearestClasses | None = None
    ) -> Evidence:
        classes = []
        cues = []
        for scores in self._blocks(queries.z.cpu()):
            chosen = self._choose(scores)[:, None] == torch.arange(len(self.labels))
            ranked = scores.masked_fill(chosen, torch.inf).argsort(descending=True, stable=True)
            best = ranked[:, :MOST_CLASSES]
            classes.append(torch.tensor(self.labels).long()[best])
            cues.append(score_cues(scores.gather(1, best) / size, chosen.gather(1, best)))
        return Evidence(torch.cat(classes), torch.cat(cues))

    def graph(self, z: Tensor, size: float) -> tuple[Tensor, Tensor]:
        scores = self.scores(z)
        decided = torch.tensor(self.labels).long()[self._choose(scores)]
        last = scores.topk(min(len(self.labels), MOST_CLASSES)).values[:, -1:]
        by_class = scores.maximum(last)[:, torch.tensor(self.labels.argsort())]
        return decided, score_cues(by_class / size, decided[:, None] == torch.tensor(self.classes))

    def corners(self, examples: Points) -> NearestExamples:
        """The same decision among the scores, where each class has a point far along its axis."""
        reach = FAR_CORNERS * (self.scores(examples.z).abs().max() + 1)
        corners = reach * torch.eye(len(self.labels)).to(reach)
        points = as_examples(corners, self.labels).moved_to(corners)
        return NearestExamples(points, tolerance=self.tolerance)

    def _choose(self, scores: Tensor) -> Tensor:
        columns = torch.arange(len(self.labels), device=scores.device)
        return ties.earliest(-scores, columns, self.tolerance)

    def _blocks(self, z: Tensor) -> Iterator[Tensor]:
        return map(self.scores, z.split(max(1, BLOCK_ELEMENTS // len(self.labels))))
