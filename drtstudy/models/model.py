"""A trained embedding, and all that a user can ask of it."""

import dataclasses
import itertools
import json
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors
import safetensors.numpy
import torch

from drtstudy.data.features import described
from drtstudy.data.preprocess import Preprocessor
from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.new_rows import RowReader
from drtstudy.learning.distances import listed_distances
from drtstudy.learning.networks import Network
from drtstudy.learning.rules import LinearRule
from drtstudy.models import impostors
from drtstudy.models.answers import Answers, Decider
from drtstudy.models.blanks import blank_rows
from drtstudy.models.decisions import (
    Calibration,
    Confidence,
    Gallery,
    Strangers,
    Verdicts,
    as_labels,
)
from drtstudy.models.description import (
    DESCRIPTION_FILE,
    FORMAT,
    USUAL_FAR,
    WEIGHTS_FILE,
)
from drtstudy.models.differentiable import Embedding
from drtstudy.models.enrolment import enrolled, label_names, without
from drtstudy.models.thresholds import Impostors, Threshold, threshold_for
from drtstudy.models.tuned import TunedBackbone
from drtstudy.user_code import Sources, importable

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("drtstudy")

# A block of rows is a multiple of those of the preprocessing and the network, which keeps the
# rounding. It is larger for narrow rows, since each block pays to arrange the gallery.
FEWEST_BLOCK_ROWS, MOST_BLOCK_ROWS, BLOCK_VALUES = 1024, 8192, 2**21

_MORE_STRANGERS = (
    "Enrol more classes that it was never trained on, or give samples of such classes as "
    "`strangers` of enrol (--strangers). Or export it again, without --refit, from a study with "
    "split_by: class and validation: holdout."
)
_MORE_PAIRS = "Enrol more classes that it was never trained on, or hold out more data in the study."
_NEEDS_EXPORT = "Write it with `drtstudy export`, while the study's data is at hand."
_NO_PAIRS = f"This model has no threshold, for want of held-out pairs. {_NEEDS_EXPORT}"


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
    classes: list[str] = field(default_factory=list)  # the gallery's
    origin: dict[str, Any] = field(default_factory=dict)  # how an export was chosen and trained
    rule: str = "knn"
    new_classes: list[str] = field(default_factory=list)  # those enrolled, and never trained on
    least_content: float = 0.0  # a sample with no more than this is blank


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
    confidence : Confidence, optional
        The weights that turn distances or scores into probabilities, fitted on held-out rows.
    strangers : Strangers, optional
        Embedded rows of classes that the network never saw, for the threshold of `identify`.

    Attributes
    ----------
    classes : numpy.ndarray
        The classes that it can predict, sorted, and in the type of the study's labels.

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
    confidence: Confidence | None = None
    strangers: Strangers | None = None

    @property
    def classes(self) -> np.ndarray:
        return self._labels[self.class_places]

    @cached_property
    def class_places(self) -> np.ndarray:
        present = np.unique(self.decider.gallery.labels)
        return present[np.argsort(self._labels[present], kind="stable")]

    @cached_property
    def _labels(self) -> np.ndarray:
        """By place. A class outside the gallery, which may be of another type, gets a stand-in."""
        about, present = self.description, np.unique(self.decider.gallery.labels)
        own = as_labels([about.classes[place] for place in present], about.intake.label_type)
        return own[np.searchsorted(present, np.arange(len(about.classes))).clip(max=len(own) - 1)]

    @property
    def decider(self) -> Decider:
        if self.gallery is None:
            raise InputError(f"This model holds no labelled rows to predict from. {_NEEDS_EXPORT}")
        return Decider(self.gallery, self.description.k, self.description.distance, self.rule)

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
        return _joined(self.embedded_blocks(rows), len(rows))

    def embedded_blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """At least one, in memory that does not grow with the rows."""
        widest = max(self.description.dim, len(self.preprocessor.fill), *rows.shape[1:])
        size = FEWEST_BLOCK_ROWS * max(1, BLOCK_VALUES // (widest * FEWEST_BLOCK_ROWS))
        size = min(size, MOST_BLOCK_ROWS)
        for start in range(0, max(len(rows), 1), size):
            yield self._embedded(rows[start : start + size])

    def _embedded(self, rows: np.ndarray) -> np.ndarray:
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
        return self.classes_of(self.reader.rows(X))

    def classes_of(self, rows: np.ndarray) -> np.ndarray:
        return _joined(map(self.classify, self.embedded_blocks(rows)), len(rows))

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
        return self._labels[self.decider.decide(np.asarray(z))]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the probability of each class, as calibrated on rows that training never saw.

        It assumes that each sample is of one of the classes. `identify` does not.

        Parameters
        ----------
        X : DataFrame, array, list, str or path
            Raw data, as `transform` takes it.

        Returns
        -------
        numpy.ndarray of shape (n_samples, n_classes)
            Its columns are in the order of `classes`, and the largest is what `predict` gives. Of
            more than 128 classes, all but a sample's 128 likeliest get 0.

        Raises
        ------
        InputError
            If `X` cannot be read, or the model must be exported again to be calibrated.

        Examples
        --------
        >>> wine_model, x = results.model("drt"), drtstudy.load_data(results).x
        >>> wine_model.classes.tolist()
        ['class_0', 'class_1', 'class_2']
        >>> wine_model.predict_proba(x[:2]).sum(axis=1).round(6).tolist()
        [1.0, 1.0]
        """
        return self.probabilities_of(self.reader.rows(X))

    def probabilities_of(self, rows: np.ndarray) -> np.ndarray:
        blocks = self.embedded_blocks(rows)
        return _joined((self.answers(z).by_class(self.class_places) for z in blocks), len(rows))

    def answers(self, z: np.ndarray) -> Answers:
        decider = self.decider
        if self.confidence is None:
            raise InputError(
                "This model has no calibration for its confidence. Export it again with this "
                "release, while the study's data is at hand."
            )
        return decider.answers(z, self.confidence)

    def details(self, X: Any, top: int = 1, far: float | None = None) -> "pd.DataFrame":
        """Classify new samples, and say how sure each answer is and which example is nearest.

        Parameters
        ----------
        X : DataFrame, array, list, str or path
            Raw data, as `transform` takes it.
        top : int, default=1
            How many of the likeliest classes to give, if the model has as many.
        far : float, optional
            Turns strangers away, as `identify` does.

        Returns
        -------
        pandas.DataFrame
            It has the columns of `identify`, and then `class_2`, `confidence_2` and so on.

        Raises
        ------
        InputError
            If `X` cannot be read, or the model must be exported again to be calibrated.

        Examples
        --------
        >>> list(results.model("drt").details(drtstudy.load_data(results).x[:2], top=2))
        ['class', 'confidence', 'nearest', 'distance', 'class_2', 'confidence_2']
        """
        given = _repeatable(X)
        rows = self.reader.rows(given)
        blank = None if far is None else blank_rows(self, rows, given)
        return self.details_of(rows, top, far, blank)

    def details_of(
        self, rows: np.ndarray, top: int, far: float | None, blank: np.ndarray | None
    ) -> "pd.DataFrame":
        """With `far`, the `blank` rows are turned away too."""
        import pandas as pd

        if top < 1:
            raise InputError(f"top is {top}, but must be at least 1.")
        threshold = self.threshold(far) if far is not None and self.confidence else None
        records = _joined((self._details(z, top) for z in self.embedded_blocks(rows)), len(rows))
        found = pd.DataFrame(records)
        if threshold:
            accepted = found["distance"].to_numpy() < threshold.distance
            named = found["class"].to_numpy(dtype=object)
            found["class"] = pd.Series(
                np.where(_unless_blank(accepted, blank), named, None), dtype=object
            )
        return found

    def _details(self, z: np.ndarray, top: int) -> np.ndarray:
        found = self.answers(z)
        named, sure = self._labels[found.classes[:, :top]], found.probabilities
        columns = {"class": named[:, 0], "confidence": sure[:, 0]}
        columns |= {
            "nearest": self.decider.gallery.named[found.nearest],
            "distance": found.distance,
        }
        for rank in range(1, named.shape[1]):
            columns |= {
                f"class_{rank + 1}": named[:, rank],
                f"confidence_{rank + 1}": sure[:, rank],
            }
        fields = [(name, values.dtype) for name, values in columns.items()]
        return np.rec.fromarrays(list(columns.values()), dtype=fields)

    def threshold(self, far: float) -> Threshold:
        """Of `identify`. Strangers that the user gave are of the right kind, and need no check."""
        strangers = self.strangers
        held_out = impostors.strangers_to_gallery(strangers) if strangers else None
        if strangers and strangers.given.any() and held_out and held_out.reaches(far):
            return threshold_for(far, held_out, None, _MORE_STRANGERS)
        return threshold_for(far, held_out, self._members_to_gallery, _MORE_STRANGERS)

    def pair_threshold(self, far: float) -> Threshold:
        """Of `verify`."""
        held_out = impostors.held_out_pairs(self.calibration) if self.calibration else None
        if not (held_out or self._member_pairs):
            raise InputError(_NO_PAIRS)
        return threshold_for(far, held_out, self._member_pairs, _MORE_PAIRS)

    @cached_property
    def _members_to_gallery(self) -> Impostors | None:
        return impostors.members_to_gallery(self)

    @cached_property
    def _member_pairs(self) -> Impostors | None:
        return impostors.member_pairs(self)

    def highest_far(self, far: float = USUAL_FAR, pairs: bool = False) -> float:
        """Say how far the false accept rate may be off, since only so many classes have set it.

        Parameters
        ----------
        far : float, default=0.05
            The rate that you ask for.
        pairs : bool, default=False
            Whether that is the rate of `verify`. Otherwise it is that of `identify`.

        Returns
        -------
        float
            The upper end of the 95% interval of this model's rate.

        Raises
        ------
        InputError
            If the model has too few classes to set that rate.

        Examples
        --------
        >>> x = drtstudy.load_data(results).x
        >>> guard = results.model("drt").enrol(x[:3], ["ours"] * 3, replace=True, strangers=x[60:])
        >>> round(guard.highest_far(0.05), 2)
        0.1
        """
        return (self.pair_threshold(far) if pairs else self.threshold(far)).highest_far

    def identify(self, X: Any, far: float = USUAL_FAR) -> "pd.DataFrame":
        """Name each sample's class, or turn it away as a stranger.

        A sample is a stranger if it is blank, or if even its nearest example is too far away. That
        threshold is set for the classes now enrolled, on classes that the network never saw.

        Parameters
        ----------
        X : DataFrame, array, list, str or path
            Raw data, as `transform` takes it.
        far : float, default=0.05
            The false accept rate: the share of strangers' samples that may be given a class.

        Returns
        -------
        pandas.DataFrame
            It has a row for each sample. `class` is None for a stranger, and `confidence` is the
            probability of the likeliest class, were the sample no stranger. `nearest` names the
            nearest example by its file, or else by its place in the study's data, and `distance`
            is the distance to it.

        Raises
        ------
        InputError
            If `X` cannot be read, or the model has too few such classes for that rate.

        Examples
        --------
        >>> x = drtstudy.load_data(results).x
        >>> guard = results.model("drt").enrol(x[:3], ["ours"] * 3, replace=True, strangers=x[60:])
        >>> guard.identify(x[[0, 170]] + 0.01, far=0.01)["class"].tolist()
        ['ours', None]
        """
        return self.details(X, far=far)

    def enrol(self, X: Any, y: Any, replace: bool = False, strangers: Any = None) -> "Model":
        """Add examples of new or known classes. Nothing is trained, and this model is unchanged.

        Parameters
        ----------
        X : DataFrame, array, list, str or path
            Raw data, as `transform` takes it. It may be empty, if you only want to give strangers.
        y : array-like of shape (n_samples,)
            The class of each sample.
        replace : bool, default=False
            Whether to drop all the earlier classes.
        strangers : DataFrame, array, list, str or path, optional
            Samples of classes that are neither enrolled nor were trained on. They alone then set
            the threshold of `identify`. Put the files of each class in a folder of its own.

        Returns
        -------
        Model
            The new model. Its `k` is lowered if a new class could not otherwise win a vote.

        Raises
        ------
        InputError
            If the data cannot be read, or the model is a classifier and no embedding.

        Examples
        --------
        >>> model.enrol(birds[:1], ["goldcrest"]).predict(birds[1:]).tolist()
        ['mésange', 'wren']
        >>> model.enrol(birds[:2], [7, 8], replace=True).classes.tolist()
        [7, 8]
        """
        others = None if strangers is None else self.reader.read_aloud(strangers)
        return enrolled(self, self.reader.read_aloud(X), label_names(y), replace, others)

    def remove(self, classes: Any) -> "Model":
        """Drop classes with their names and all their examples. This model is unchanged.

        What the weights have learned from them stays.

        Parameters
        ----------
        classes : label or list of labels
            Some of the model's `classes`.

        Returns
        -------
        Model
            The new model.

        Raises
        ------
        InputError
            If the model has no such class, or none would be left.

        Examples
        --------
        >>> model.remove("wren").classes.tolist()
        ['NA', 'mésange']
        """
        return without(self, label_names(classes)[0])

    def save(self, to: str | os.PathLike[str], onnx: bool = False) -> None:
        """Write it as `drtstudy.export` does, to a folder that stands alone and that MLflow serves.

        Parameters
        ----------
        to : str or path
            The folder to write. It must be empty, or not exist yet.
        onnx : bool, default=False
            Whether to add `model.onnx`, with a script that runs it.

        Raises
        ------
        InputError
            If the folder is taken or cannot be written, or the model has no form in ONNX.

        Examples
        --------
        >>> model.remove("wren").save("fewer")
        >>> drtstudy.load_model("fewer").classes.tolist()
        ['NA', 'mésange']
        """
        from drtstudy.workflows.saving import save_model  # which loads MLflow

        save_model(self, Path(to), onnx)

    def verify(self, A: Any, B: Any, far: float | None = None) -> Verdicts:
        """Decide for pairs of samples whether both are of one class, by their distance.

        The class need not be one that the model was trained on.

        Parameters
        ----------
        A, B : DataFrame, array, list, str or path
            Raw data, as `transform` takes it. The samples are paired in order. If either holds
            one sample, that is paired with each sample of the other.
        far : float, optional
            The false accept rate, between 0 and 1. It is the share of pairs of different classes
            that may be accepted. By default the threshold is the most accurate on held-out pairs.

        Returns
        -------
        Verdicts
            Its arrays `same` and `distance` have one entry for each pair. `same` is true where the
            distance is at most its `threshold`, and neither sample is blank.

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
        sides = [_repeatable(given) for given in (A, B)]
        a, b = (self.reader.rows(given) for given in sides)
        blank = blank_rows(self, a, sides[0]), blank_rows(self, b, sides[1])
        return self.verdicts_of(a, b, far, blank)

    def verdicts_of(
        self, a: np.ndarray, b: np.ndarray, far: float | None, blank: tuple[np.ndarray, np.ndarray]
    ) -> Verdicts:
        _check_paired(a, b)
        threshold = self._largest_accepted(far)
        sides = (
            itertools.repeat(self.embed_rows(rows))
            if len(rows) < max(len(a), len(b))
            else self.embedded_blocks(rows)
            for rows in (a, b)
        )
        d = _joined(map(self._distances, *sides), max(len(a), len(b)))
        same = _unless_blank(d.astype(np.float64) <= threshold, blank[0] | blank[1])
        return Verdicts(same, d, threshold)

    def compare(self, a: np.ndarray, b: np.ndarray, far: float | None = None) -> Verdicts:
        """Verify pairs of samples that are already embedded, as `verify` does raw ones.

        Parameters
        ----------
        a, b : numpy.ndarray of shape (n_samples, dim)
            Embeddings from this model's `transform`. Their rows are paired in order. If either
            has one row, that is paired with each row of the other.
        far : float, optional
            The false accept rate, between 0 and 1. It is the share of pairs of different classes
            that may be accepted. By default the threshold is the most accurate on held-out pairs.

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
        _check_paired(a, b)
        threshold, d = self._largest_accepted(far), self._distances(a, b)
        return Verdicts(d.astype(np.float64) <= threshold, d, threshold)

    def _largest_accepted(self, far: float | None) -> float:
        if far is not None:
            limit = np.float32(self.pair_threshold(far).distance)
            return float(np.nextafter(limit, np.float32(-np.inf)))
        if self.calibration is None:
            raise InputError(_NO_PAIRS)
        return self.calibration.threshold()

    def _distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        first, second = torch.broadcast_tensors(torch.arange(len(a)), len(a) + torch.arange(len(b)))
        z = torch.tensor(np.concatenate([a, b]))
        return listed_distances(z, first, second, self.description.distance).numpy()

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
            "confidence": self.confidence,
            "strangers": self.strangers,
        }
        for part, owner in parts.items():
            names = (field.name for field in dataclasses.fields(owner)) if owner else ()
            arrays = ((name, getattr(owner, name)) for name in names)
            weights |= {f"{part}.{name}": value for name, value in arrays if value is not None}
        description: dict[str, Any] = {"format": FORMAT} | dataclasses.asdict(self.description)
        description["intake"] = self.description.intake.to_json()
        return {
            DESCRIPTION_FILE: json.dumps(description, indent=1).encode(),
            WEIGHTS_FILE: safetensors.numpy.save(weights),
        }


def _joined(blocks: Iterator[np.ndarray], rows: int) -> np.ndarray:
    """Small blocks that were kept would pin the freed memory of the large ones between them."""
    first = next(blocks)
    whole, done = np.empty((rows, *first.shape[1:]), first.dtype), 0
    for block in itertools.chain([first], blocks):
        whole[done : done + len(block)] = block
        done += len(block)
    return whole


def _repeatable(given: Any) -> Any:
    """A model with a backbone reads its input a second time, to find the blanks."""
    return list(given) if isinstance(given, Iterator) else given


def _check_paired(a: np.ndarray, b: np.ndarray) -> None:
    if (len(a) != len(b) and 1 not in (len(a), len(b))) or not (len(a) and len(b)):
        raise InputError(
            f"A holds {len(a):,} samples and B {len(b):,}. Give equally many, or one in either."
        )


def _unless_blank(accepted: np.ndarray, blank: np.ndarray | None) -> np.ndarray:
    if blank is None or not blank.any():
        return accepted
    log.warning("Turned away as blank, or nearly so: %d of %d.", blank.sum(), len(blank))
    return accepted & ~blank
