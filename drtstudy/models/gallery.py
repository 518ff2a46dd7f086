"""The labelled examples that a model holds: its training rows, and those that it has enrolled."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drtstudy.learning.distances import listed_distances
from drtstudy.learning.knn import Points
from drtstudy.learning.nearest_classes import NearestClasses, nearest_classes
from drtstudy.models.description import Description

BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Gallery:
    z: np.ndarray  # their features, which enrolment never changes
    labels: np.ndarray  # places among the model's classes
    names: np.ndarray  # each one's file, or its row as the user knows it
    rows: np.ndarray  # each one's place in the study's data, or −1
    trained: np.ndarray  # marks those that the stages were fitted on

    @classmethod
    def from_outside(cls, z: np.ndarray, labels: np.ndarray, names: list[Any]) -> "Gallery":
        """Of examples that are no known rows of the study's data."""
        count = len(z)
        return cls(z, labels, np.array(names, object), np.full(count, -1), np.zeros(count, bool))

    def __len__(self) -> int:
        return len(self.z)

    def take(self, places: Any) -> "Gallery":
        return Gallery(*(getattr(self, name)[places] for name in self.__dataclass_fields__))

    def joined(self, other: "Gallery") -> "Gallery":
        names = self.__dataclass_fields__
        return Gallery(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))

    @cached_property
    def points(self) -> Points:
        return as_examples(torch.tensor(self.z), self.labels)

    def nearest(self, z: np.ndarray, distance: str) -> tuple[NearestClasses, np.ndarray]:
        """With the exact distance to each row's nearest example."""
        near = nearest_classes(as_queries(torch.tensor(z)), self.points, distance)
        return near, paired_distances(z.astype(np.float64), self.z[near.row.numpy()], distance)

    def distances(self, z: np.ndarray, distance: str) -> np.ndarray:
        """From each row to its nearest example."""
        blocks = np.split(z, range(BLOCK_ROWS, len(z), BLOCK_ROWS))
        return np.concatenate([self.nearest(block, distance)[1] for block in blocks])


def as_examples(z: Tensor, labels: np.ndarray) -> Points:
    """Each is in a group of its own, which no row of a study and no query has."""
    return Points(z, torch.tensor(labels).long(), -2 - torch.arange(len(z)))


def as_queries(z: Tensor) -> Points:
    unknown = torch.full((len(z),), -1, device=z.device)
    return Points(z, unknown, unknown)


def paired_distances(a: np.ndarray, b: np.ndarray, distance: str) -> np.ndarray:
    """Of rows in order. If either side has one row, that is paired with each of the other."""
    first, second = torch.broadcast_tensors(torch.arange(len(a)), len(a) + torch.arange(len(b)))
    return listed_distances(torch.tensor(np.concatenate([a, b])), first, second, distance).numpy()


def without_spare_names(about: Description, gallery: Gallery) -> tuple[Description, Gallery]:
    """Only the classes that have an example remain, in their order."""
    present, labels = np.unique(gallery.labels, return_inverse=True)
    classes = [about.classes[place] for place in present]
    new = sorted({*about.new_classes} & {*classes})
    return replace(about, classes=classes, new_classes=new), replace(gallery, labels=labels)
