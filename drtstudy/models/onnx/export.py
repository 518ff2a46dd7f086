"""Writes the graph and what goes with it, once it has agreed with the model under onnxruntime."""

import contextlib
import io
import json
import logging
import shutil
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from drtstudy.errors import InputError
from drtstudy.inputs.backbones.features import encoder_of
from drtstudy.learning.devices import full_precision
from drtstudy.models.onnx import require_onnx, run_onnx
from drtstudy.models.onnx.estimators import fill_in
from drtstudy.models.onnx.graph import Whole
from drtstudy.models.onnx.outside import blank_of, input_of

if TYPE_CHECKING:
    from drtstudy.models.fitted import Model

RATES = (0.1, 0.05, 0.01, 0.001)
OUTPUTS = {
    "embedding": "The embedding of each sample.",
    "class": "Its class, as a place in `classes`.",
    "distance": "Its distance to the nearest example. It is a stranger if it is `blank`, or unless "
    "that is below the entry of `thresholds` for the false accept rate that you want.",
    "probabilities": "The probability of each of `classes`.",
}


def write_onnx(model: "Model", folder: Path) -> None:
    require_onnx()
    obstacle = model.stages.obstacle("in_onnx")
    if obstacle:
        raise InputError(
            f"The model has no form in ONNX, because of its {obstacle}. "
            "Choose another with --method."
        )
    taken = input_of(model)
    whole = Whole(model).eval()
    with full_precision(torch.device("cpu")):
        _write_graph(model, whole, taken, folder / "model.onnx")
    thresholds = {}
    for far in RATES:
        with contextlib.suppress(InputError):  # too few classes for this rate
            thresholds[str(far)] = model.threshold(far)
    about = {
        "input": taken,
        "outputs": {name: OUTPUTS[name] for name in whole.outputs},
        "classes": model.classes.tolist() if model.gallery else [],
        "thresholds": {far: found.distance for far, found in thresholds.items()},
        "highest_rates": {far: found.highest_far for far, found in thresholds.items()},
        "blank": blank_of(model),
    }
    (folder / "onnx.json").write_text(json.dumps(about, indent=1))
    shutil.copyfile(run_onnx.__file__, folder / "run_onnx.py")
    if (backbone := model.description.intake.backbone) and backbone.text:
        encoder = encoder_of(backbone)
        tokenizer = type(own := encoder.tokenizer.backend_tokenizer).from_str(own.to_str())
        tokenizer.no_padding()
        tokenizer.enable_truncation(encoder.length)
        (folder / "tokenizer.json").write_text(tokenizer.to_str(), encoding="utf-8")


def _write_graph(model: "Model", whole: Whole, taken: dict[str, Any], path: Path) -> None:
    import onnxruntime

    free = torch.export.Dim.DYNAMIC
    axes = {0: free} | {axis + 1: free for axis, size in enumerate(taken["shape"]) if size is None}
    noisy = logging.getLogger("torch.onnx")
    level, noisy.level = noisy.level, logging.ERROR
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            program = torch.onnx.export(
                whole,
                (_samples(taken, 2),),
                dynamic_shapes=(axes,),
                dynamo=True,
            )
        assert program
        _name_ends(program.model.graph, whole.outputs)
        program.save(path)
        if whole.calls:
            with warnings.catch_warnings(action="ignore"):
                fill_in(path, whole.calls)
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        found = [
            (x, session.run(None, {"input": x.numpy()}))
            for x in (_samples(taken, n) for n in (1, 5))
        ]
    except OSError:
        raise
    except Exception as error:  # whatever the exporter makes of an operation that it lacks
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"The model could not be put into ONNX: {cause}") from error
    finally:
        noisy.setLevel(level)
    for x, (z, *decided) in found:
        with torch.no_grad():
            expected = whole(x)[0].numpy()
        if not np.linalg.norm(z - expected) <= 1e-3 * np.linalg.norm(expected):
            raise InputError("The model could not be put into ONNX: its embeddings differ there.")
        if decided and not np.array_equal(model.classes[decided[0]], model.classify(z)):
            raise InputError("The model could not be put into ONNX: its classes differ there.")


def _name_ends(graph: Any, outputs: list[str]) -> None:
    """The exporter names inner values after their operations, of which one is `embedding`."""
    for value in (value for node in graph for value in node.outputs):
        value.name += "_" * (value.name in (*outputs, "input"))
    for value, name in zip([*graph.inputs, *graph.outputs], ["input", *outputs], strict=True):
        value.name = name


def _samples(taken: dict[str, Any], count: int) -> torch.Tensor:
    """Small whole numbers, which serve as features, pixels and tokens alike."""
    shape = [count, *(size or 4 + count for size in taken["shape"])]
    x = torch.randint(1, 9, shape, generator=torch.Generator().manual_seed(count)).float()
    if taken["kind"] == "texts":
        x[-1, -2:] = -1
    return x
