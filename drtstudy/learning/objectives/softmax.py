from torch import Tensor, nn

from drtstudy.learning.batches import Batch
from drtstudy.learning.objectives.base import Objective, Start, to_mean_distance
from drtstudy.study.objectives import SoftmaxSettings


class Softmax(Objective[SoftmaxSettings]):
    """DeepFace's objective: cross-entropy of a linear head, which is dropped for embedding."""

    def multiplier(self, x: Tensor, z: Tensor) -> float:
        return to_mean_distance(self.settings.init_distance, z)

    def prepare(self, start: Start) -> None:
        self.head = nn.Linear(start.dim, start.classes)

    def terms(self, z: Tensor, batch: Batch) -> dict[str, Tensor]:
        return {"cross_entropy": nn.functional.cross_entropy(self.head(z), batch.labels)}

    def classify(self, z: Tensor) -> Tensor:
        return self.head(z).argmax(dim=1)
