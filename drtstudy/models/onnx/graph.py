"""The whole of a model as one module without branches on its data, which ONNX can hold."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from drtstudy.learning.nearest_classes import MOST_CLASSES
from drtstudy.models.description import Description
from drtstudy.models.heads.neighbours import distance_table
from drtstudy.models.onnx.estimators import EstimatorCall
from drtstudy.models.stages.classifiers import EstimatorScores
from drtstudy.models.stages.encode import Encode

if TYPE_CHECKING:
    from drtstudy.models.fitted import Model


class Whole(nn.Module):
    """From the graph's input to its `outputs`, with the classes in the order of `Model.classes`."""

    def __init__(self, model: "Model") -> None:
        super().__init__()
        self.model = model
        inside = model.stages.features.where(lambda stage: not isinstance(stage, Encode))
        self.features = inside.module()
        self.classifier = model.stages.classifier.module()
        self.calls = _with_calls(nn.ModuleList([self.features, self.classifier]))
        self.outputs = ["embedding"]
        if model.gallery:
            self.examples = model.gallery.points.z
            self.order = torch.tensor(model.class_places)
            self.columns = self.order.argsort()
            self.outputs += ["class", "distance"]
        if model.calibration.confidence:
            self.outputs.append("probabilities")

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        model = self.model
        about = model.description
        features = self.features(x if about.intake.backbone else _flat_rows(x, about))
        z = self.classifier(features)
        if not model.gallery:
            return (z,)
        sure = model.calibration.confidence
        decided, cues = model.head.graph(z, sure.size if sure else 1.0)
        distance = distance_table(features, self.examples, about.distance)[1].amin(dim=1)
        found = z, self.columns[decided], distance.float()
        if not sure:
            return found
        logits = (cues * torch.tensor(sure.weights)).sum(dim=2)[:, self.order]
        if len(self.order) > MOST_CLASSES:
            logits = logits.where(logits >= logits.topk(MOST_CLASSES).values[:, -1:], -1e30)
        return *found, logits.softmax(dim=1).float()


def _with_calls(stages: nn.Module) -> list[EstimatorCall]:
    """Puts a call in the place of each estimator among them."""
    calls: list[EstimatorCall] = []
    for parent in list(stages.modules()):
        for name, child in parent.named_children():
            if isinstance(child, EstimatorScores):
                calls.append(EstimatorCall(child, len(calls)))
                setattr(parent, name, calls[-1])
    return calls


def _flat_rows(x: Tensor, about: Description) -> Tensor:
    """With any channels first."""
    if about.intake.kind == "table":
        x = _as_written(x)
    if about.channels_last:
        x = x.unflatten(1, (*about.shape[1:], about.shape[0])).movedim(-1, 1)
    return x.flatten(1)


def _as_written(x: Tensor) -> Tensor:
    """The decimal of up to seven digits that single precision rounded to `x`, if there is one.

    The model reads 36.6 in double precision. Once centred, its rounding would be enough to break
    a tie between 36.5 and 36.7.
    """
    shift = 10 ** (6 - x.abs().log10().floor()).double()
    decimal = (x.double() * shift).round() / shift
    return torch.where(decimal.float() == x, decimal, x.double())
