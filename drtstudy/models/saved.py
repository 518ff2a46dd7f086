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
from drtstudy.learning.rules import LinearRule
from drtstudy.models.decisions import Calibration, Gallery, Verdicts, as_labels
from drtstudy.models.description import (
    BACKBONE_FOLDER,
    DESCRIPTION_FILE,
    FORMAT,
    WEIGHTS_FILE,
    read_description,
)
from drtstudy.models.differentiable import Embedding
from drtstudy.models.tuned import TunedBackbone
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
    rule: str = "knn"


@dataclass(frozen=True)
class Model:
    """A trained embedding with its preprocessing, which takes raw data like the study's own.

    `drtstudy.export`, `drtstudy.load_model` and `Results.model` supply one.

    Parameters
    ----------
    description : Description
        What the model is, such as its `objective`, its embedding's `dim` and `distance`, its
        `classes`, and the number `k` of neighbours that vote.
    preprocessor : Preprocessor
        The fitted handling of categories, missing values, scale and principal components.
    network : Network
        The torch module that maps preprocessed rows to their embedding.
    gallery : Gallery, optional
        The embeddings and labels of the training rows, which `predict` needs.
    calibration : Calibration, optional
        The distances of pairs that training never saw, from which `verify` takes its threshold.
    training_rows : numpy.ndarray, optional
        For a model from `Results.model`, the rows that it was trained on, as indices into what
        `drtstudy.load_data` returns.
    rule : LinearRule, optional
        The weights by which `predict` decides, where no neighbours vote.

    Examples
    --------
    In the examples of this class, `model` was exported from a study of a table of birds, and
    `birds` is a DataFrame of three new rows for it.

    >>> list(birds.columns)
    ['wing_mm', 'mass g', 'habitat', 'eggs']
    >>> model.description.objective, model.description.dim
    ('drt', 3)
    """

    description: Description
    preprocessor: Preprocessor
    network: Network
    gallery: Gallery | None = None
    calibration: Calibration | None = None
    training_rows: np.ndarray | None = None
    rule: LinearRule | None = None

    @property
    def reader(self) -> RowReader:
        about = self.description
        levels, tuned = self.preprocessor.levels, isinstance(self.network, TunedBackbone)
        return RowReader(about.shape, about.channels_last, about.intake, levels, tuned)

    @property
    def without_gradient(self) -> str | None:
        about = self.description
        causes = {
            f"{about.features} features have no gradient": about.features != "none",
            "TF-IDF features have no gradient": self.preprocessor.terms is not None,
            "trees have no gradient": about.network["kind"] == "trees",
            "backbone takes texts or images, and no tensor": about.network["kind"] == "backbone",
        }
        return next((cause for cause, holds in causes.items() if holds), None)

    def transform(self, X: Any) -> np.ndarray:
        """Embed new samples.

        Parameters
        ----------
        X : DataFrame, array, list, str or path
            Raw data of the kind that the study read. A model of a table takes a DataFrame, a list
            of dicts or a table file, and finds its columns by name. A model of image files takes
            images, or the path of an image, folder or archive. A model of arrays takes an array
            or an array file. A model of texts takes a string, a list of them, a table with the
            study's column, or the path of a text file or a folder.

        Returns
        -------
        numpy.ndarray of shape (n_samples, dim)
            The float32 embedding, in the order of the samples.

        Raises
        ------
        InputError
            If `X` cannot be read as such data, for instance because it lacks a column.

        Examples
        --------
        >>> z = model.transform(birds)
        >>> z.shape, z.dtype.name
        ((3, 3), 'float32')
        """
        return self.embed_rows(self.reader.rows(X))

    def embed_rows(self, rows: np.ndarray) -> np.ndarray:
        """Embed rows that are already numbers in the study's own layout, without checking them.

        Parameters
        ----------
        rows : numpy.ndarray of shape (n_samples, n_features)
            Flat rows before preprocessing, such as the `x` that `drtstudy.load_data` returns. Use
            `transform` for any other data.

        Returns
        -------
        numpy.ndarray of shape (n_samples, dim)
            The float32 embedding.

        Examples
        --------
        >>> wine_model = drtstudy.load_model(results.model_folder("drt dim=4 train_per_class=5"))
        >>> wine_model.embed_rows(drtstudy.load_data(results).x).shape
        (178, 4)
        """
        about = self.description
        if isinstance(self.network, TunedBackbone):
            if len(rows) and rows.dtype != object:
                raise InputError("A fine-tuned model takes texts or images, and no features.")
            return self.network.embed_items(list(rows[:, 0])).cpu().numpy()
        rows = described(about.features, rows, about.shape)
        with importable(about.code):
            return self.network.embed(torch.tensor(self.preprocessor.transform(rows))).cpu().numpy()

    def predict(self, X: Any) -> np.ndarray:
        """Classify new samples as the study did.

        A classifier takes its top score. An embedding goes by the study's `evaluate.rule`, which by
        default is a vote of the `evaluate.k` nearest training rows.

        Parameters
        ----------
        X : DataFrame, array, list, str or path
            Raw data, as `transform` takes it.

        Returns
        -------
        numpy.ndarray of shape (n_samples,)
            Each sample's class, in the type of the study's labels. Labels from a text file, a
            workbook or folders are integers if all of them spell one, and otherwise strings.

        Raises
        ------
        InputError
            If `X` cannot be read, or the model was not exported with the study's data at hand.

        Examples
        --------
        >>> model.predict(birds).tolist()
        ['wren', 'mésange', 'wren']
        """
        return self.classify(self.transform(X))

    def classify(self, z: np.ndarray) -> np.ndarray:
        """Classify samples that are already embedded, as `predict` does raw ones.

        Parameters
        ----------
        z : numpy.ndarray of shape (n_samples, dim)
            Embeddings from this model's `transform`.

        Returns
        -------
        numpy.ndarray of shape (n_samples,)
            Each sample's class, in the type of the study's labels. Labels from a text file, a
            workbook or folders are integers if all of them spell one, and otherwise strings.

        Raises
        ------
        InputError
            If the model was not exported with the study's data at hand.

        Examples
        --------
        >>> model.classify(model.transform(birds)).tolist()
        ['wren', 'mésange', 'wren']
        """
        if self.gallery is None:
            raise InputError(f"This model holds no labelled rows to predict from. {_NEEDS_EXPORT}")
        about = self.description
        labels = as_labels(about.classes, about.intake.label_type)
        if self.rule:
            return labels[self.rule.predict(torch.tensor(np.asarray(z)))]
        return labels[self.gallery.vote(z, about.k, about.distance)]

    def verify(self, A: Any, B: Any, far: float | None = None) -> Verdicts:
        """Decide for pairs of samples whether both are of one class, by their distance.

        The class need not be one that the model was trained on.

        Parameters
        ----------
        A, B : DataFrame, array, list, str or path
            Raw data, as `transform` takes it. The samples are paired in order. If either holds
            one sample, that is paired with each sample of the other.
        far : float, optional
            The false accept rate, between 0 and 1. The threshold is then the largest that accepts
            at most this share of the model's held-out pairs of different classes. By default it is
            the threshold that is most accurate on the held-out pairs.

        Returns
        -------
        Verdicts
            Its arrays `same` and `distance` have one entry for each pair. `same` is true where the
            distance is at most its `threshold`.

        Raises
        ------
        InputError
            If the samples cannot be read or paired, or the model has no held-out pairs, or too few
            to measure `far`.

        Examples
        --------
        Compare the first bird with each of the others:

        >>> model.verify(birds[:1], birds[1:], far=0.1).same.tolist()
        [False, True]
        """
        return self.compare(self.transform(A), self.transform(B), far)

    def compare(self, a: np.ndarray, b: np.ndarray, far: float | None = None) -> Verdicts:
        """Verify pairs of samples that are already embedded, as `verify` does raw ones.

        Parameters
        ----------
        a, b : numpy.ndarray of shape (n_samples, dim)
            Embeddings from this model's `transform`. Their rows are paired in order. If either
            has one row, that is paired with each row of the other.
        far : float, optional
            The false accept rate, between 0 and 1. The threshold is then the largest that accepts
            at most this share of the model's held-out pairs of different classes. By default it is
            the threshold that is most accurate on the held-out pairs.

        Returns
        -------
        Verdicts
            Its arrays `same` and `distance` have one entry for each pair. `same` is true where the
            distance is at most its `threshold`.

        Raises
        ------
        InputError
            If the rows cannot be paired, or the model has no held-out pairs, or too few to
            measure `far`.

        Examples
        --------
        >>> z = model.transform(birds)
        >>> found = model.compare(z[:1], z[1:], far=0.1)
        >>> found.same.tolist(), found.distance.shape
        ([False, True], (2,))
        """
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

    def to_torch(self) -> torch.nn.Module:
        """Copy the preprocessing and the network into one module, through which gradients flow.

        Returns
        -------
        torch.nn.Module
            It maps a batch in the data's own numbers to its embedding. A batch is flat rows like
            the `x` of `drtstudy.load_data`, or images of the study's size. The module is in eval
            mode, and its weights are frozen. For a model with a backbone, it takes the features.
            Rows with categories must be float64, since float32 would round their codes.

        Raises
        ------
        InputError
            If the model is a forest or a fine-tuned backbone, or has HOG, LBP or TF-IDF features.

        Examples
        --------
        >>> import torch
        >>> x = torch.tensor(drtstudy.load_data(results).x[:5], requires_grad=True)
        >>> results.model("drt").to_torch()(x).sum().backward()
        >>> x.grad.shape
        torch.Size([5, 13])
        """
        about = self.description
        if cause := self.without_gradient:
            raise InputError(f"This model's {cause}.")
        return Embedding(self.preprocessor, self.network, about.shape, about.code)

    def to_files(self) -> dict[str, bytes]:
        state = self.network.state_dict()
        weights = {f"network.{k}": value.cpu().contiguous().numpy() for k, value in state.items()}
        parts = {
            "preprocess": self.preprocessor,
            "gallery": self.gallery,
            "pairs": self.calibration,
            "rule": self.rule,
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
        The model, with the methods `transform`, `predict` and `verify`.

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
        KeyError,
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
        part: {} for part in ("network", "preprocess", "gallery", "pairs", "rule")
    }
    for name, value in safetensors.numpy.load(weights).items():
        part, _, key = name.partition(".")
        parts[part][key] = value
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
    )


def _description(stored: dict[str, Any], folder: Path | None = None) -> Description:
    intake = InputSchema.from_json(stored.get("intake", {}))
    if intake.backbone and folder and (copy := folder / BACKBONE_FOLDER).is_dir():
        carried = dataclasses.replace(intake.backbone, name=str(copy.resolve()), revision=None)
        intake = dataclasses.replace(intake, backbone=carried)
    fields = {key: value for key, value in stored.items() if key != "format"}
    fields["intake"] = intake
    return Description(**fields)
