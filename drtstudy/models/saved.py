"""A trained embedding, and its two files: `model.json` and `weights.safetensors`."""

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch
from numpy.typing import ArrayLike

from drtstudy.data.lbp import lbp_features
from drtstudy.data.preprocess import Preprocessor
from drtstudy.errors import InputError
from drtstudy.learning.networks import Network, build_network
from drtstudy.models.description import DESCRIPTION_FILE, FORMAT, WEIGHTS_FILE, read_description
from drtstudy.study.plugins import Sources, importable


@dataclass(frozen=True)
class Description:
    objective: str
    shape: list[int]  # of a row of the study's data, any channels first
    channels_last: bool  # the order of that data's own values, and so of flat rows
    features: str
    network_shape: list[int]  # of a preprocessed row
    network: dict[str, Any]
    dim: int
    distance: str
    code: Sources  # of a plug-in network


@dataclass(frozen=True)
class Model:
    """Maps rows, in the units of the study's data, to their embedding."""

    description: Description
    preprocessor: Preprocessor
    network: Network

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Embed (n, features) rows, or n images, as an (n, dim) float32 array."""
        about, rows = self.description, self._flat_rows(np.asarray(X))
        if about.features == "lbp":
            rows = lbp_features(rows, about.shape)
        with importable(about.code):
            return self.network.embed(torch.tensor(self.preprocessor.transform(rows))).cpu().numpy()

    def _flat_rows(self, x: np.ndarray) -> np.ndarray:
        first = tuple(self.description.shape)
        last, width = first[1:] + first[:1], math.prod(first)
        grey = [first[1:]] if len(first) == 3 and first[0] == 1 else []
        if x.shape[1:] not in [(width,), first, last, *grey] or x.dtype.kind not in "biuf":
            raise InputError(
                f"X is {x.dtype} of shape {x.shape}, but the model takes (n, {width}) numbers."
            )
        if np.isinf(x).any():
            raise InputError("X holds an infinite value.")
        if x.shape[1:] == last != first or (x.ndim == 2 and self.description.channels_last):
            x = np.moveaxis(x.reshape(len(x), *last), -1, 1)
        return x.reshape(len(x), width)

    def to_files(self) -> dict[str, bytes]:
        state = self.network.state_dict()
        weights = {f"network.{k}": value.cpu().contiguous().numpy() for k, value in state.items()}
        fitted = vars(self.preprocessor).items()
        weights |= {f"preprocess.{name}": value for name, value in fitted if value is not None}
        description = {"format": FORMAT} | vars(self.description)
        return {
            DESCRIPTION_FILE: json.dumps(description, indent=1).encode(),
            WEIGHTS_FILE: safetensors.numpy.save(weights),
        }


def load_model(folder: str | os.PathLike[str], *, trust_code: bool = False) -> Model:
    """Load a saved model onto the CPU. Nothing is unpickled.

    A model whose network is a plug-in holds its source, which runs only with `trust_code`.
    """
    stored = read_description(Path(folder))
    if stored.get("code") and not trust_code:
        raise InputError(
            f"{folder} holds Python code for its network, under `code` in {DESCRIPTION_FILE}. "
            "Pass trust_code=True to run it."
        )
    try:
        about = Description(**{key: value for key, value in stored.items() if key != "format"})
        if ":" in about.network["kind"] and not about.code:
            raise ValueError("it names a plug-in network but lacks its source")
        parts: dict[str, dict[str, np.ndarray]] = {"network": {}, "preprocess": {}}
        for name, value in safetensors.numpy.load(
            (Path(folder) / WEIGHTS_FILE).read_bytes()
        ).items():
            part, _, key = name.partition(".")
            parts[part][key] = value
        with torch.random.fork_rng(devices=[]), importable(about.code):
            network = build_network(about.network, about.network_shape, about.dim)
        network.load_state_dict({key: torch.tensor(w) for key, w in parts["network"].items()})
        return Model(about, Preprocessor(**parts["preprocess"]), network)
    except (
        OSError,
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
        safetensors.SafetensorError,
    ) as error:
        raise InputError(f"{folder}: the model is damaged ({error}).") from error
