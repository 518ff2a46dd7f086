"""Puts a scikit-learn classifier into the graph, as skl2onnx converts it."""

import copy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from drtstudy.models.stages.classifiers import EstimatorScores, ForestScores, SvmScores

DOMAIN = "drtstudy"
OPERATION = "Estimator"


class EstimatorCall(nn.Module):
    """torch writes one node for the estimator, which `fill_in` then replaces."""

    def __init__(self, stage: EstimatorScores) -> None:
        super().__init__()
        self.stage = stage

    def forward(self, x: Tensor) -> Tensor:
        if not torch.onnx.is_in_onnx_export():
            return self.stage(x)
        classes = len(self.stage.estimator.classes_)
        by_pairs = isinstance(self.stage, SvmScores) and classes > 2
        columns = classes * (classes - 1) // 2 if by_pairs else classes
        predicted, values = torch.onnx.ops.symbolic_multi_out(
            f"{DOMAIN}::{OPERATION}",
            [x],
            dtypes=[torch.int64, torch.float32],
            shapes=[[x.shape[0]], [x.shape[0], columns]],
            version=1,
        )
        if by_pairs:
            values = SvmScores.worst(_against_each(values, classes))
        if isinstance(self.stage, ForestScores):
            return values
        return self.stage.scores(values, predicted)


def _against_each(pairs: Tensor, classes: int) -> Tensor:
    """From the margins of each class against the later ones to (rows, classes, rivals)."""
    place = np.zeros((classes, classes), dtype=np.int64)
    place[np.triu_indices(classes, 1)] = np.arange(pairs.shape[1])
    sign = np.sign(np.arange(classes) - np.arange(classes)[:, None]).astype(np.float32)
    return pairs[:, torch.tensor(place + place.T)] * torch.tensor(sign)


def fill_in(path: Path, stage: EstimatorScores) -> None:
    import onnx
    import onnx.inliner
    import skl2onnx

    whole = onnx.load(path)
    estimator = copy.copy(stage.estimator)
    if isinstance(stage, SvmScores):
        estimator.decision_function_shape = "ovo"
    converted = skl2onnx.to_onnx(
        estimator,
        np.zeros((1, estimator.n_features_in_), np.float32),
        target_opset={"": next(own.version for own in whole.opset_import if not own.domain)},
        options={"zipmap": False},
    )
    graph = converted.graph
    constants = [
        onnx.helper.make_node("Constant", [], [a.name], value=a) for a in graph.initializer
    ]
    opsets = {own.domain: own for own in (*converted.opset_import, *whole.opset_import)}
    function = onnx.helper.make_function(
        DOMAIN,
        OPERATION,
        [end.name for end in graph.input],
        [end.name for end in graph.output],
        [*constants, *graph.node],
        list(opsets.values()),
    )
    whole.functions.append(function)
    del whole.opset_import[:]
    whole.opset_import.extend(opsets.values())
    onnx.save(onnx.inliner.inline_local_functions(whole), path)
