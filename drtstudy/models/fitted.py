"""The one fitted thing, and all that a user can ask of it."""

import itertools
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from drtstudy.errors import InputError
from drtstudy.inputs.new_rows import RowReader
from drtstudy.models import impostors
from drtstudy.models.blanks import blank_rows
from drtstudy.models.calibration import Calibration
from drtstudy.models.confidence import Confidence
from drtstudy.models.description import USUAL_FAR, Description
from drtstudy.models.differentiable import Differentiable
from drtstudy.models.enrolment import enrolled, without
from drtstudy.models.gallery import Gallery, as_queries, paired_distances, without_spare_names
from drtstudy.models.heads.base import Head
from drtstudy.models.heads.fitting import embedded_examples, fit_head
from drtstudy.models.labels import as_labels, label_names
from drtstudy.models.stages.chain import BLOCK_ROWS, Chain
from drtstudy.models.stages.encode import known_levels
from drtstudy.models.thresholds import Impostors, Threshold, threshold_for

if TYPE_CHECKING:
    import pandas as pd

    from drtstudy.results import Results

log = logging.getLogger("drtstudy")

# A block of rows is a multiple of the stages' own, which keeps the rounding. It is larger for
# narrow rows, since each block pays to arrange the gallery.
MOST_BLOCK_ROWS = 8192
BLOCK_VALUES = 2**21

_MORE_STRANGERS = (
    "Enrol more classes that it was never trained on, or give samples of such classes as "
    "`strangers` of enrol (--strangers). A study with goal: identify sets some aside."
)
_MORE_PAIRS = "Enrol more classes that it was never trained on, or hold out more data in the study."
_NO_PAIRS = (
    "This model has no threshold, for want of held-out pairs. A classifier loses them when its "
    "examples change, since its scores change too."
)


@dataclass(frozen=True)
class Verdicts:
    """One entry for each pair."""

    same: np.ndarray
    distance: np.ndarray
    threshold: float


@dataclass(frozen=True)
class Model:
    """A fitted method with its preprocessing, which takes raw data like the study's own.

    `drtstudy.fit`, `drtstudy.export`, `drtstudy.load_model` and `Results.model` supply one.

    Parameters
    ----------
    description : Description
        What the model is, such as its `objective`, its embedding's `dim` and `distance`, its
        `classes`, and the number `k` of neighbours that vote.
    stages : Chain
        The steps from its input to its embedding: any backbone, the preprocessing, and the
        method's own map or classifier.
    head : Head
        Decides on a class from the embedding.
    gallery : Gallery
        The features and labels of its examples, on which enrolment fits the head again.
    calibration : Calibration
        What held-out rows have shown: the weights of its confidence, and the distances from which
        `verify` and `identify` take their thresholds.
    results : Results or None
        The study behind it, if it has just come from `drtstudy.fit`. It is not saved.

    Attributes
    ----------
    classes : numpy.ndarray
        The classes that it can predict, sorted, and in the type of the study's labels.
    training_rows : numpy.ndarray
        The examples that it was trained on, as indices into what `drtstudy.load_data` returns.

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
    stages: Chain
    head: Head
    gallery: Gallery
    calibration: Calibration = field(default_factory=Calibration)
    results: "Results | None" = field(default=None, compare=False, repr=False)

    def __repr__(self) -> str:
        about = self.description
        return f"<Model of {about.objective}: {len(about.classes)} classes, dim {about.dim}>"

    def __getstate__(self) -> dict[str, Any]:
        """Its results may hold all the study's data."""
        return vars(self) | {"results": None}

    @classmethod
    def of(cls, about: Description, stages: Chain, gallery: Gallery) -> "Model":
        """With the head that its description names, fitted on the gallery."""
        head = fit_head(about.rule, about.k, about.distance, embedded_examples(stages, gallery))
        return cls(about, stages, head, gallery)

    def standing_alone(self) -> "Model":
        """Without the names of those classes of its study of which it has no example."""
        about, gallery = without_spare_names(self.description, self.gallery)
        if about.classes == self.description.classes:
            return self
        return replace(Model.of(about, self.stages, gallery), calibration=self.calibration)

    @property
    def classes(self) -> np.ndarray:
        return self._labels[self.class_places]

    @property
    def training_rows(self) -> np.ndarray:
        rows = self.gallery.rows[self.gallery.trained]
        return rows[rows >= 0]  # the name of a class is no row

    @property
    def distance(self) -> str:
        return self.description.distance

    @cached_property
    def class_places(self) -> np.ndarray:
        present = self.head.classes
        return present[np.argsort(self._labels[present], kind="stable")]

    @cached_property
    def _labels(self) -> np.ndarray:
        return as_labels(self.description.classes, self.description.intake.label_type)

    @property
    def reader(self) -> RowReader:
        about = self.description
        return RowReader(about.shape, about.channels_last, about.intake, known_levels(self.stages))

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
        return (self._embedded(features).numpy() for features in self._feature_blocks(rows))

    def features_of(self, rows: np.ndarray) -> np.ndarray:
        """What its gallery would hold of them."""
        return _joined(self._feature_blocks(rows), len(rows))

    def _feature_blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """At least one, in memory that does not grow with the rows."""
        stages = self.stages.features.taking(rows)
        widest = max(self.description.dim, *rows.shape[1:])
        blocks = 1 if rows.dtype == object else max(1, BLOCK_VALUES // (widest * BLOCK_ROWS))
        size = min(blocks * BLOCK_ROWS, MOST_BLOCK_ROWS)
        for start in range(0, max(len(rows), 1), size):
            yield stages.transform(rows[start : start + size]).cpu().numpy()

    def _embedded(self, features: np.ndarray) -> torch.Tensor:
        return self.stages.classifier.transform(torch.from_numpy(features))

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
            If `X` cannot be read, or the model lacks the examples that vote.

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
            If the model lacks the examples that vote.

        Examples
        --------
        >>> model.classify(model.transform(birds)).tolist()
        ['wren', 'mésange', 'wren']
        """
        if not len(z):
            return self.classes[:0]
        return self._labels[self.head.decide(as_queries(torch.tensor(np.asarray(z, np.float32))))]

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
        if not len(rows):
            return np.zeros((0, len(self.classes)))
        return _joined(map(self._probabilities, self._feature_blocks(rows)), len(rows))

    def _probabilities(self, features: np.ndarray) -> np.ndarray:
        evidence = self.head.evidence(as_queries(self._embedded(features)), self._confidence.size)
        return evidence.by_class(self._confidence.weights, self.class_places)

    @property
    def _confidence(self) -> Confidence:
        if self.calibration.confidence is None:
            raise InputError(
                "This model has no calibration for its confidence. Export it again with this "
                "release, while the study's data is at hand."
            )
        return self.calibration.confidence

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
        return self.details_of(self.reader.rows(X), top, far)

    def details_of(self, rows: np.ndarray, top: int, far: float | None) -> "pd.DataFrame":
        import pandas as pd

        if top < 1:
            raise InputError(f"top is {top}, but must be at least 1.")
        if not len(rows):
            return pd.DataFrame(columns=["class", "confidence", "nearest", "distance"])
        sure = self._confidence
        threshold = None if far is None else self.threshold(far)
        blocks = (self._details(features, top, sure) for features in self._feature_blocks(rows))
        found = pd.DataFrame(_joined(blocks, len(rows)))
        if threshold:
            near = found["distance"].to_numpy() < threshold.distance
            accepted = _unless_blank(near, self.blank(rows))
            named = found["class"].to_numpy(dtype=object)
            found["class"] = pd.Series(np.where(accepted, named, None), dtype=object)
        return found

    def _details(self, features: np.ndarray, top: int, sure: Confidence) -> np.ndarray:
        near, distance = self.gallery.nearest(features, self.distance)
        queries = as_queries(self._embedded(features))
        evidence = self.head.evidence(queries, sure.size, near).ranked()
        named = self._labels[evidence.classes[:, :top].numpy()]
        probabilities = evidence.probabilities(sure.weights).numpy()
        columns = {
            "class": named[:, 0],
            "confidence": probabilities[:, 0],
            "nearest": self.gallery.names[near.row.numpy()],
            "distance": distance,
        }
        for rank in range(1, named.shape[1]):
            columns[f"class_{rank + 1}"] = named[:, rank]
            columns[f"confidence_{rank + 1}"] = probabilities[:, rank]
        fields = [(name, values.dtype) for name, values in columns.items()]
        return np.rec.fromarrays(list(columns.values()), dtype=fields)

    def blank(self, rows: np.ndarray) -> np.ndarray:
        return blank_rows(rows, self.description, self.stages, self.calibration.least_content)

    def threshold(self, far: float) -> Threshold:
        """Of `identify`. Strangers that the user gave are of the right kind, and need no check."""
        strangers = self.calibration.strangers
        held_out = impostors.strangers_to_gallery(strangers) if strangers else None
        if strangers and strangers.given and held_out and held_out.reaches(far):
            return threshold_for(far, held_out, None, _MORE_STRANGERS)
        return threshold_for(far, held_out, self._members_to_gallery, _MORE_STRANGERS)

    def pair_threshold(self, far: float) -> Threshold:
        """Of `verify`."""
        pairs = self.calibration.pairs
        held_out = impostors.held_out_pairs(pairs) if pairs else None
        if not (held_out or self._member_pairs):
            raise InputError(self.description.lacks or _NO_PAIRS)
        return threshold_for(far, held_out, self._member_pairs, _MORE_PAIRS)

    @cached_property
    def _members_to_gallery(self) -> Impostors | None:
        return impostors.members_to_gallery(self.gallery, self._unseen_examples, self.distance)

    @cached_property
    def _member_pairs(self) -> Impostors | None:
        """Of classes that the held-out pairs do not stand for. A classifier has seen them all."""
        if self.stages.classifier or not self.gallery:
            return None
        pairs = self.calibration.pairs
        rows = self._new_examples if pairs and not pairs.unseen else self._unseen_examples
        return impostors.member_pairs(self.gallery.take(rows), self.distance)

    @property
    def _new_examples(self) -> np.ndarray:
        new = np.isin(self.description.classes, self.description.new_classes)
        return np.flatnonzero(new[self.gallery.labels])

    @property
    def _unseen_examples(self) -> np.ndarray:
        """Where nothing but a scale was fitted, the training classes are as good as new."""
        if any(stage.learns for stage in self.stages.features):
            return self._new_examples
        return np.arange(len(self.gallery.labels))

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
        """Add examples of new or known classes. This model is unchanged.

        No network is trained. The decision rule, or the classifier, is fitted again.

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
            If the data cannot be read.

        Examples
        --------
        >>> model.enrol(birds[:1], ["goldcrest"]).predict(birds[1:]).tolist()
        ['mésange', 'wren']
        >>> model.enrol(birds[:2], [7, 8], replace=True).classes.tolist()
        [7, 8]
        """
        others = None if strangers is None else self.reader.read_and_warn(strangers)
        return enrolled(self, self.reader.read_and_warn(X), label_names(y), replace, others)

    def remove(self, classes: Any) -> "Model":
        """Drop classes with their names and all their examples. This model is unchanged.

        A classifier is fitted again without them. What a network has learned from them stays.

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
        from drtstudy.models.saving import save_model  # which loads MLflow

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
        return self.verdicts_of(self.reader.rows(A), self.reader.rows(B), far)

    def verdicts_of(self, a: np.ndarray, b: np.ndarray, far: float | None) -> Verdicts:
        _check_paired(a, b)
        threshold = self._largest_accepted(far)
        count = max(len(a), len(b))
        sides = (
            itertools.repeat(self.embed_rows(rows))
            if len(rows) < count
            else _rejoined(self.embedded_blocks(rows))
            for rows in (a, b)
        )
        blocks = map(partial(paired_distances, distance=self.distance), *sides)
        d = _joined(blocks, count)
        same = _unless_blank(d.astype(np.float64) <= threshold, self.blank(a) | self.blank(b))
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
        threshold = self._largest_accepted(far)
        d = paired_distances(a, b, self.distance)
        return Verdicts(d.astype(np.float64) <= threshold, d, threshold)

    def _largest_accepted(self, far: float | None) -> float:
        if far is not None:
            limit = np.float32(self.pair_threshold(far).distance)
            return float(np.nextafter(limit, np.float32(-np.inf)))
        if self.calibration.pairs is None:
            raise InputError(self.description.lacks or _NO_PAIRS)
        return self.calibration.pairs.threshold

    def to_torch(self) -> torch.nn.Module:
        """Copy the stages into one module, through which gradients flow.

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
            If a stage has no gradient, as trees and HOG, LBP or TF-IDF features have none, or the
            model is a fine-tuned backbone, which takes texts or images.

        Examples
        --------
        >>> import torch
        >>> x = torch.tensor(drtstudy.load_data(results).x[:5], requires_grad=True)
        >>> results.model("drt").to_torch()(x).sum().backward()
        >>> x.grad.shape
        torch.Size([5, 13])
        """
        stages = self.stages.after_backbone
        if self.stages.tuned:
            raise InputError("This model's backbone takes texts or images, and no tensor.")
        obstacle = stages.obstacle("differentiable")
        if obstacle:
            raise InputError(f"This model has no gradient, because of its {obstacle}.")
        return Differentiable(stages.module(), self.description.shape)


def _joined(blocks: Iterator[np.ndarray], rows: int) -> np.ndarray:
    """Small blocks that were kept would pin the freed memory of the large ones between them."""
    first = next(blocks)
    whole, done = np.empty((rows, *first.shape[1:]), first.dtype), 0
    for block in itertools.chain([first], blocks):
        whole[done : done + len(block)] = block
        done += len(block)
    return whole


def _rejoined(blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """In blocks of one size, so that texts or images on one side match features on the other."""
    for block in blocks:
        yield from np.split(block, range(BLOCK_ROWS, len(block), BLOCK_ROWS))


def _check_paired(a: np.ndarray, b: np.ndarray) -> None:
    if (len(a) != len(b) and 1 not in (len(a), len(b))) or not (len(a) and len(b)):
        raise InputError(
            f"A holds {len(a):,} samples and B {len(b):,}. Give equally many, or one in either."
        )


def _unless_blank(accepted: np.ndarray, blank: np.ndarray) -> np.ndarray:
    if not blank.any():
        return accepted
    log.warning("Turned away as blank, or nearly so: %d of %d.", blank.sum(), len(blank))
    return accepted & ~blank
