"""A trained embedding, and its two files: `model.json` and `weights.safetensors`."""

import json
import math
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
import torch
from numpy.typing import ArrayLike

from drtstudy.data.preprocess import Scaler
from drtstudy.errors import InputError
from drtstudy.learning.networks import Network, build_network
from drtstudy.models.description import DESCRIPTION_FILE, FORMAT, WEIGHTS_FILE, read_description
from drtstudy.study.settings import NetworkSettings


@dataclass(frozen=True)
class Model:
    """Maps rows, in the units of the study's data, to their embedding."""

    objective: str
    shape: tuple[int, ...]
    dim: int
    distance: str
    scaler: Scaler
    architecture: NetworkSettings | None
    network: Network

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Embed (n, features) rows, or n images, as an (n, dim) float32 array."""
        x, features = np.asarray(X), math.prod(self.shape)
        if x.ndim == 4 and x.shape[1:] != self.shape:  # channels last
            x = x.transpose(0, 3, 1, 2)
        if x.shape[1:] not in ((features,), self.shape, self.shape[1:] or None) or (
            x.size != len(x) * features
        ):
            raise InputError(f"X has shape {np.shape(X)}, but the model takes (n, {features}).")
        return self.embed(x.reshape(len(x), features)).cpu().numpy()

    def embed(self, rows: np.ndarray) -> torch.Tensor:
        """Embed flat rows, leaving the result on the network's device."""
        return self.network.embed(torch.tensor(self.scaler.transform(rows)))

    def to_files(self) -> dict[str, bytes]:
        description = {
            "format": FORMAT,
            "objective": self.objective,
            "shape": self.shape,
            "dim": self.dim,
            "distance": self.distance,
            "network": self.architecture and asdict(self.architecture),
        }
        state = self.network.state_dict()
        weights = {
            f"network.{name}": value.cpu().contiguous().numpy() for name, value in state.items()
        }
        weights |= {f"scaler.{name}": value for name, value in asdict(self.scaler).items()}
        return {
            DESCRIPTION_FILE: json.dumps(description, indent=1).encode(),
            WEIGHTS_FILE: safetensors.numpy.save(weights),
        }


def load_model(folder: str | os.PathLike[str]) -> Model:
    """Load a saved model onto the CPU. Nothing in the folder is executed or unpickled."""
    stored = read_description(Path(folder))
    try:
        weights = safetensors.numpy.load((Path(folder) / WEIGHTS_FILE).read_bytes())
        scaler = Scaler(weights.pop("scaler.offset"), weights.pop("scaler.divisor"))
        architecture = stored["network"] and NetworkSettings(**stored["network"])
        shape, dim = tuple(stored["shape"]), stored["dim"]
        with torch.device("meta"):  # draws no random numbers, and allocates nothing
            network = build_network(architecture, shape, dim)
        state = {name.removeprefix("network."): torch.tensor(w) for name, w in weights.items()}
        network.load_state_dict(state, assign=True)
        objective, distance = stored["objective"], stored["distance"]
    except (OSError, KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"{folder}: the model is damaged ({error}).") from error
    return Model(objective, shape, dim, distance, scaler, architecture, network)
