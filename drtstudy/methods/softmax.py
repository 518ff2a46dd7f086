"""Softmax: the layer below a classifier serves as the embedding."""

from __future__ import annotations

from dataclasses import dataclass

from drtstudy.lazy import Tensor, learning, torch
from drtstudy.learning.objective import PackingObjective, Start
from drtstudy.methods.network import INIT_DISTANCE, NetworkMethod
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Range


@dataclass(frozen=True)
class Softmax(NetworkMethod):
    init_distance: float = setting(
        10.0, search=Range(2.0, 60.0, log=True), above=0, doc=INIT_DISTANCE
    )

    @property
    def packs(self) -> bool:
        return True

    def objective(self) -> SoftmaxLoss:
        return SoftmaxLoss(self)


class SoftmaxLoss(PackingObjective[Softmax]):
    """DeepFace's objective: cross-entropy of a linear head, which is dropped for embedding."""

    def multiplier(self, x: Tensor, z: Tensor) -> float:
        return learning.to_mean_distance(self.settings.init_distance, z)

    def prepare(self, start: Start) -> None:
        self.head = torch.nn.Linear(start.dim, start.classes)

    def terms(self, z: Tensor, batch: learning.Batch) -> dict[str, Tensor]:
        return {"cross_entropy": torch.nn.functional.cross_entropy(self.head(z), batch.labels)}

    def packed(self) -> learning.packed_losses.PackedForm:
        forms = learning.packed_losses
        return forms.PackedForm(forms.CrossEntropy, head=self.head)

    def classify(self, z: Tensor) -> Tensor:
        return self.head(z).argmax(dim=1)
