"""Puts a scikit-learn classifier into the graph, as skl2onnx converts it."""

import copy
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, LinearSVC, NuSVC
from torch import Tensor, nn

from drtstudy.learning.ties import earliest
from drtstudy.models.stages.classifiers import EstimatorScores, ForestScores, SvmScores, last_step

DOMAIN = "drtstudy"
TIED_SHARES = 1e-5


class EstimatorCall(nn.Module):
    """torch writes one node for the estimator, which `fill_in` then replaces."""

    def __init__(self, stage: EstimatorScores, number: int) -> None:
        super().__init__()
        self.stage = stage
        self.operation = f"Estimator{number}"

    def forward(self, x: Tensor) -> Tensor:
        if not torch.onnx.is_in_onnx_export():
            return self.stage(x)
        predicted, outputs = torch.onnx.ops.symbolic_multi_out(
            f"{DOMAIN}::{self.operation}",
            [x],
            dtypes=[torch.int64, torch.float32],
            shapes=[[x.shape[0]], [x.shape[0], _columns(self.stage)]],
            version=1,
        )
        return self.stage.scores(*_answers(self.stage, outputs, predicted))


def _gives_margins(stage: EstimatorScores) -> bool:
    if isinstance(stage, SvmScores):
        return True
    estimator = stage.estimator
    return hasattr(estimator, "decision_function") and not hasattr(estimator, "predict_proba")


def _columns(stage: EstimatorScores) -> int:
    """Of the probabilities or margins that are taken from skl2onnx."""
    classes = len(stage.estimator.classes_)
    by_pairs = isinstance(stage, SvmScores) or (classes == 2 and _gives_margins(stage))
    return classes * (classes - 1) // 2 if by_pairs else classes


def _answers(stage: EstimatorScores, outputs: Tensor, predicted: Tensor) -> tuple[Tensor, Tensor]:
    """The stage's own, from what skl2onnx gives."""
    classes = torch.arange(len(stage.estimator.classes_))
    if isinstance(stage, ForestScores):  # whose ties the rounding of a sum must not break
        return outputs, earliest(-outputs, classes, TIED_SHARES)
    if len(classes) == 2 and _gives_margins(stage):
        margin = -outputs if isinstance(last_step(stage.estimator), SVC | NuSVC) else outputs
        return torch.cat([-margin, margin], dim=1), predicted
    if isinstance(stage, SvmScores):
        return SvmScores.worst(_against_each(outputs, len(classes))), predicted
    if _gives_margins(stage) or hasattr(stage.estimator, "predict_proba"):
        return outputs, predicted
    return (predicted[:, None] == classes).float(), predicted


def _against_each(pairs: Tensor, classes: int) -> Tensor:
    """From the margins of each class against the later ones to (rows, classes, rivals)."""
    place = np.zeros((classes, classes), dtype=np.int64)
    place[np.triu_indices(classes, 1)] = np.arange(pairs.shape[1])
    sign = np.sign(np.arange(classes) - np.arange(classes)[:, None]).astype(np.float32)
    return pairs[:, torch.tensor(place + place.T)] * torch.tensor(sign)


def fill_in(path: Path, calls: list[EstimatorCall]) -> None:
    import onnx
    import onnx.inliner

    whole = onnx.load(path)
    for call in calls:
        _define(call, whole)
    onnx.save(onnx.inliner.inline_local_functions(whole), path)


def _define(call: EstimatorCall, whole: Any) -> None:
    import onnx

    stage = call.stage
    converted = _converted(stage, next(own.version for own in whole.opset_import if not own.domain))
    graph = converted.graph
    predicted, outputs = (end.name for end in graph.output)
    constants = [
        onnx.helper.make_node("Constant", [], [a.name], value=a) for a in graph.initializer
    ]
    # Converters give the classes as a row or a column, and a margin of two classes once or twice.
    last_columns = list(range(-_columns(stage), 0))
    ends = [
        onnx.helper.make_node("Constant", [], ["flat"], value_ints=[-1]),
        onnx.helper.make_node("Reshape", [predicted, "flat"], ["flat_label"]),
        onnx.helper.make_node("Constant", [], ["last_columns"], value_ints=last_columns),
        onnx.helper.make_node("Gather", [outputs, "last_columns"], ["taken"], axis=1),
    ]
    opsets = {own.domain: own for own in (*converted.opset_import, *whole.opset_import)}
    function = onnx.helper.make_function(
        DOMAIN,
        call.operation,
        [end.name for end in graph.input],
        ["flat_label", "taken"],
        [*constants, *graph.node, *ends],
        list(opsets.values()),
    )
    whole.functions.append(function)
    del whole.opset_import[:]
    whole.opset_import.extend(opsets.values())


def _converted(stage: EstimatorScores, opset: int) -> Any:
    import skl2onnx
    from skl2onnx.common.exceptions import MissingConverter, MissingShapeCalculator

    estimator = _without_skipped_steps(copy.deepcopy(stage.estimator))
    last = last_step(estimator)
    if isinstance(stage, SvmScores):  # its margin for each two classes, and no probabilities
        last.decision_function_shape = "ovo"
        last._probA = last._probB = np.empty(0)
    if isinstance(last, VotingClassifier):
        last.flatten_transform = False  # which skl2onnx insists on, and no prediction depends on
    options = {id(last): {"nocl": False}} if isinstance(last, LinearSVC) else {"zipmap": False}
    try:
        row = np.zeros((1, getattr(estimator, "n_features_in_", 1)), np.float32)
        return skl2onnx.to_onnx(estimator, row, target_opset={"": opset}, options=options)
    except (MissingConverter, MissingShapeCalculator) as error:
        lacking = re.search(r"(\w+)'>", str(error))
        name = lacking[1] if lacking else stage.title
        raise ValueError(f"skl2onnx cannot convert a {name}. Export it without --onnx.") from None


def _without_skipped_steps(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        estimator.steps = [step for step in estimator.steps if step[1] not in (None, "passthrough")]
    return estimator
