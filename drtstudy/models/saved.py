"""A trained embedding, and its two files: `model.json` and `weights.safetensors`."""

import dataclasses
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch

from drtstudy.data.features import DESCRIPTORS, described
from drtstudy.data.preprocess import Preprocessor
from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.new_rows import RowReader
from drtstudy.learning.distances import listed_distances
from drtstudy.learning.networks import Network, build_network
from drtstudy.models.decisions import Calibration, Gallery, Verdicts, as_labels
from drtstudy.models.description import (
    BACKBONE_FOLDER,
    DESCRIPTION_FILE,
    FORMAT,
    WEIGHTS_FILE,
    read_description,
)
from drtstudy.study.plugins import Sources, importable

_NEEDS_EXPORT = "Write it with `drtstudy export`, while the study's data is at hand."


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
    intake: InputSchema = field(default_factory=InputSchema)
    k: int = 1
    classes: list[str] = field(default_factory=list)  # of the gallery
    origin: dict[str, Any] = field(default_factory=dict)  # how an export was chosen and trained


@dataclass(frozen=True)
class Model:
    """Maps raw data, of the kind that the study read, to its embedding."""

    description: Description
    preprocessor: Preprocessor
    network: Network
    gallery: Gallery | None = None
    calibration: Calibration | None = None

    @property
    def reader(self) -> RowReader:
        about = self.description
        return RowReader(about.shape, about.channels_last, about.intake, self.preprocessor.levels)

    def transform(self, X: Any) -> np.ndarray:
        """The (n, dim) float32 embedding of an array, a DataFrame, images, or a file or folder."""
        return self.embed_rows(self.reader.rows(X))

    def embed_rows(self, rows: np.ndarray) -> np.ndarray:
        """The same for what `reader` has read."""
        about = self.description
        rows = described(about.features, rows, about.shape)
        with importable(about.code):
            return self.network.embed(torch.tensor(self.preprocessor.transform(rows))).cpu().numpy()

    def predict(self, X: Any) -> np.ndarray:
        """The class of each sample, by a vote of its nearest training rows."""
        return self.classify(self.transform(X))

    def classify(self, z: np.ndarray) -> np.ndarray:
        """The same for embeddings."""
        if self.gallery is None:
            raise InputError(f"This model holds no labelled rows to predict from. {_NEEDS_EXPORT}")
        about = self.description
        return as_labels(about.classes)[self.gallery.vote(z, about.k, about.distance)]

    def verify(self, A: Any, B: Any, far: float | None = None) -> Verdicts:
        """Whether each sample of A is of the class of its partner in B, or of B's only sample."""
        return self.compare(self.transform(A), self.transform(B), far)

    def compare(self, a: np.ndarray, b: np.ndarray, far: float | None = None) -> Verdicts:
        """The same for embeddings."""
        if self.calibration is None:
            raise InputError(
                f"This model has no threshold, for want of held-out pairs. {_NEEDS_EXPORT}"
            )
        if (len(a) != len(b) and 1 not in (len(a), len(b))) or not (len(a) and len(b)):
            raise InputError(
                f"A holds {len(a):,} samples and B {len(b):,}. Give equally many, or one in either."
            )
        threshold = self.calibration.threshold(far)
        first, second = torch.broadcast_tensors(torch.arange(len(a)), len(a) + torch.arange(len(b)))
        z = torch.tensor(np.concatenate([a, b]))
        d = listed_distances(z, first, second, self.description.distance).numpy()
        return Verdicts(d.astype(np.float64) <= threshold, d, threshold)

    def to_files(self) -> dict[str, bytes]:
        state = self.network.state_dict()
        weights = {f"network.{k}": value.cpu().contiguous().numpy() for k, value in state.items()}
        parts = {
            "preprocess": self.preprocessor,
            "gallery": self.gallery,
            "pairs": self.calibration,
        }
        for part, owner in parts.items():
            arrays = vars(owner).items() if owner else ()
            weights |= {f"{part}.{name}": value for name, value in arrays if value is not None}
        description: dict[str, Any] = {"format": FORMAT} | dataclasses.asdict(self.description)
        description["intake"] = self.description.intake.to_json()
        return {
            DESCRIPTION_FILE: json.dumps(description, indent=1).encode(),
            WEIGHTS_FILE: safetensors.numpy.save(weights),
        }


def load_model(folder: str | os.PathLike[str], *, trust_code: bool = False) -> Model:
    """Load a saved model onto the CPU. Nothing is unpickled.

    A model whose network is a plug-in holds its source, which runs only with `trust_code`.
    """
    folder = Path(folder)
    stored = read_description(folder)
    if stored.get("code") and not trust_code:
        raise InputError(
            f"{folder} holds Python code for its network, under `code` in {DESCRIPTION_FILE}. "
            "Pass trust_code=True (--trust-code) to run it."
        )
    try:
        about = _description(stored, folder)
        if ":" in about.network["kind"] and not about.code:
            raise ValueError("it names a plug-in network but lacks its source")
        if about.features not in ("none", *DESCRIPTORS):
            raise ValueError(f"it names unknown features, {about.features!r}")
        parts: dict[str, dict[str, np.ndarray]] = {
            part: {} for part in ("network", "preprocess", "gallery", "pairs")
        }
        for name, value in safetensors.numpy.load((folder / WEIGHTS_FILE).read_bytes()).items():
            part, _, key = name.partition(".")
            parts[part][key] = value
        with torch.random.fork_rng(devices=[]), importable(about.code):
            network = build_network(about.network, about.network_shape, about.dim)
        network.load_state_dict({key: torch.tensor(w) for key, w in parts["network"].items()})
        return Model(
            about,
            Preprocessor(**parts["preprocess"]),
            network,
            Gallery(**parts["gallery"]) if parts["gallery"] else None,
            Calibration(**parts["pairs"]) if parts["pairs"] else None,
        )
    except (
        OSError,
        AttributeError,
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
        safetensors.SafetensorError,
    ) as error:
        raise InputError(f"{folder}: the model is damaged ({error}).") from error


def _description(stored: dict[str, Any], folder: Path) -> Description:
    intake = InputSchema.from_json(stored.get("intake", {}))
    if intake.backbone and (copy := folder / BACKBONE_FOLDER).is_dir():
        carried = dataclasses.replace(intake.backbone, name=str(copy.resolve()), revision=None)
        intake = dataclasses.replace(intake, backbone=carried)
    fields = {key: value for key, value in stored.items() if key != "format"}
    fields["intake"] = intake
    return Description(**fields)
