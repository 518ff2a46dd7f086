"""Reads a model from its two files: `model.json` and `weights.safetensors`."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch

from drtstudy.data.features import DESCRIPTORS
from drtstudy.data.preprocess import Preprocessor
from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.learning.networks import Network, build_network
from drtstudy.learning.rules import LinearRule
from drtstudy.models.decisions import (
    NO_CLASS,
    Calibration,
    Confidence,
    Gallery,
    Strangers,
    class_codes,
)
from drtstudy.models.description import (
    BACKBONE_FOLDER,
    DESCRIPTION_FILE,
    WEIGHTS_FILE,
    read_description,
)
from drtstudy.models.model import Description, Model
from drtstudy.models.tuned import TunedBackbone
from drtstudy.user_code import importable

__all__ = ["Description", "Model", "load_model", "model_from_files"]


def load_model(folder: str | os.PathLike[str], *, trust_code: bool = False) -> Model:
    """Load a saved model onto the CPU. Nothing is unpickled.

    Parameters
    ----------
    folder : str or path
        A folder that `drtstudy.export` wrote, or one that `Results.model_folder` names. The first
        kind embeds, predicts and verifies. The second only embeds.
    trust_code : bool, default=False
        Whether to run the Python source that a model holds if its network is a plug-in. Set it
        only for a model whose author you trust.

    Returns
    -------
    Model
        The model, with the methods `transform`, `predict`, `identify` and others.

    Raises
    ------
    InputError
        If the folder holds no model or a damaged one, or holds code and `trust_code` is not set.

    Examples
    --------
    >>> model = drtstudy.load_model(results.model_folder("drt dim=2 train_per_class=10"))
    >>> model.transform(drtstudy.load_data(results).x).shape
    (178, 2)
    """
    folder = Path(folder)
    stored = read_description(folder)
    if stored.get("code") and not trust_code:
        raise InputError(
            f"{folder} holds Python code for its network, under `code` in {DESCRIPTION_FILE}. "
            "Pass trust_code=True (--trust-code) to run it."
        )
    try:
        return _model(_description(stored, folder), (folder / WEIGHTS_FILE).read_bytes())
    except InputError:  # about its backbone
        raise
    except (
        OSError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
        safetensors.SafetensorError,
    ) as error:
        raise InputError(f"{folder}: the model is damaged ({error}).") from error


def model_from_files(files: dict[str, bytes]) -> Model:
    """The reverse of `to_files`, for a model of the study that is running."""
    return _model(_description(json.loads(files[DESCRIPTION_FILE])), files[WEIGHTS_FILE])


def _model(about: Description, weights: bytes) -> Model:
    if ":" in about.network["kind"] and not about.code:
        raise ValueError("it names a plug-in network but lacks its source")
    if about.features not in ("none", *DESCRIPTORS):
        raise ValueError(f"it names unknown features, {about.features!r}")
    parts: dict[str, dict[str, np.ndarray]] = {
        part: {}
        for part in ("network", "preprocess", "gallery", "pairs", "rule", "confidence", "strangers")
    }
    for name, value in safetensors.numpy.load(weights).items():
        part, _, key = name.partition(".")
        parts[part][key] = value
    _complete_older(parts, about)
    preprocessor, layout = Preprocessor(**parts["preprocess"]), (about.network_shape, about.dim)
    with torch.random.fork_rng(devices=[]), importable(about.code):
        if about.network["kind"] == "backbone":
            network: Network = TunedBackbone(about.intake, preprocessor, about.network, *layout)
        else:
            network = build_network(about.network, *layout)
    network.load_state_dict({key: torch.tensor(w) for key, w in parts["network"].items()})
    return Model(
        about,
        preprocessor,
        network,
        Gallery(**parts["gallery"]) if parts["gallery"] else None,
        Calibration(**parts["pairs"]) if parts["pairs"] else None,
        rule=LinearRule(**parts["rule"]) if parts["rule"] else None,
        confidence=Confidence(**parts["confidence"]) if parts["confidence"] else None,
        strangers=Strangers(**parts["strangers"]) if parts["strangers"] else None,
    )


def _complete_older(parts: dict[str, dict[str, np.ndarray]], about: Description) -> None:
    """Before format 4, strangers had places among the classes, and pairs no count of sources."""
    strangers, pairs = parts["strangers"], parts["pairs"]
    held_out = 0
    if strangers and "given" not in strangers:
        places = strangers["labels"]
        held_out = len(np.unique(places[places != NO_CLASS]))
        strangers["given"] = np.array([not held_out])
        strangers["labels"] = np.append(class_codes(about.classes), NO_CLASS)[places]
    if pairs and "unseen" not in pairs:
        pairs["unseen"] = np.array([held_out > 1])
        pairs |= {"sources": np.array([held_out])} if held_out > 1 else {}


def _description(stored: dict[str, Any], folder: Path | None = None) -> Description:
    intake = InputSchema.from_json(stored.get("intake", {}))
    if intake.backbone and folder and (copy := folder / BACKBONE_FOLDER).is_dir():
        carried = dataclasses.replace(intake.backbone, name=str(copy.resolve()), revision=None)
        intake = dataclasses.replace(intake, backbone=carried)
    fields = {key: value for key, value in stored.items() if key != "format"}
    fields["intake"] = intake
    return Description(**fields)
