"""Takes the model that validation chose out of a study, as a folder that stands alone."""

import dataclasses
import logging
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drtstudy.analysis.view import BaseResults, StudyView
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.status import CellStatus
from drtstudy.ledger.winner import Winner, pick_winner
from drtstudy.measures import MEASURES
from drtstudy.messages import listed
from drtstudy.models.fitted import Model
from drtstudy.models.onnx import require_onnx
from drtstudy.models.saving import check_free, save_model
from drtstudy.models.thresholds import FEWEST_CLASSES
from drtstudy.reporting.notes import round_in_words
from drtstudy.saved_models import load_model
from drtstudy.study.cells import Cell, TrialSpec, cells_behind
from drtstudy.trial.refit import Refit, refit_samples, refitted, refitted_to_identify, spared_rows
from drtstudy.workflows.choosing import chooses_again, contenders, refit_seconds
from drtstudy.workflows.feasibility import too_many_rows
from drtstudy.workflows.refits import Refits
from drtstudy.workflows.replicates import (
    check_trusted,
    completed_model,
    saved_model,
    stored_runner,
)
from drtstudy.workflows.request import ray_address
from drtstudy.workflows.stored_data import stored_split_dataset

log = logging.getLogger("drtstudy")

LONG_REFIT_SECONDS = 60  # on one CPU, which repay the start of a Ray on this machine


def export(
    folder: str | os.PathLike[str] | BaseResults,
    to: str | os.PathLike[str],
    *,
    method: str | None = None,
    dataset: str | None = None,
    refit: bool = False,
    data: object = None,
    trust_code: bool = False,
    onnx: bool = False,
    address: str | None = None,
) -> Model:
    """Write the study's best model to a folder that stands alone, and load it.

    The best is the finished cell with the best mean validation score, at the largest training
    size. Test scores play no part. The new folder is also an MLflow model. It holds the embeddings
    and labels of the training rows, which matters if you share it. After a study with the goal
    `identify`, all the other rows are enrolled too, so that it knows every class.

    Parameters
    ----------
    folder : str, path or Results
        The study folder, or its results. An unfinished study gives the pick of its last round.
    to : str or path
        The folder to write. It must be empty, or not exist yet.
    method : str, optional
        A method among whose cells to choose, or the name of one cell. By default all compete.
    dataset : str, optional
        The name of the data set, which is needed if the study has several.
    refit : bool, default=False
        Whether to train again with the chosen settings on all labelled rows, test rows included.
        After several splits of fewer than 3,000 rows, the choosing is repeated on all of them
        first, among the splits' choices and each search's first trials, so another method may win.
        If `train_per_class` evened out the classes, they stay so where the study's measure gains
        by it. The study's test scores then describe the method, and not this very model. Otherwise
        the model is that of the cell's first replicate. Either way it learns the true labels, even
        if the study set `training.label_noise`. Under the goal `identify`, the validation classes
        are enrolled but not trained on, since they set the threshold for strangers.
    data : str, path, DataFrame, tuple (X, y) or dict, optional
        The study's data, if it has moved, or was passed from Python and `folder` is not the
        results of that very call. It takes the place of
        `data.source`, or is a dict with the keys `source` and `test`.
        It is needed only to train again: with `refit`, or after a study with label noise.
    trust_code : bool, default=False
        Whether to run the Python code that the study stored for a plug-in objective or network.
    onnx : bool, default=False
        Whether to add `model.onnx`, with a script that runs it without torch or drtstudy.
    address : str, optional
        A Ray cluster on which to refit, as in `run`. By default that of `RAY_ADDRESS`, or else
        this machine.

    Returns
    -------
    Model
        The model, as `load_model` reads it from `to`.

    Raises
    ------
    InputError
        If `to` is taken, no cell is finished, or the chosen cell is a plug-in and `trust_code` is
        not set. Also if `refit` lacks the data, or is not set for a study without replicates.

    Examples
    --------
    >>> model = drtstudy.export("runs/wine", "model", method="drt dim=2 train_per_class=10")
    >>> rows = drtstudy.load_data(results).x[:5]
    >>> model.transform(rows).shape, model.predict(rows).shape
    ((5, 2), (5,))
    """
    ledger = folder.view.ledger if isinstance(folder, BaseResults) else Ledger.open(folder)
    to = Path(to)
    check_free(to)
    if onnx:
        require_onnx()
    model = exported_model(ledger, method, dataset, refit, data, trust_code, ray_address(address))
    save_model(model, to, onnx)
    return load_model(to, trust_code=trust_code)


def exported_model(
    ledger: Ledger,
    method: str | None = None,
    dataset: str | None = None,
    refit: bool = False,
    data: object = None,
    trust_code: bool = False,
    address: str | None = None,
) -> Model:
    view = StudyView(ledger)
    winner = pick_winner(view.header, view.cells, method, dataset)
    check_trusted(cells_behind(ledger.header.study, winner.cell, winner.record.spec), trust_code)
    if view.round:
        reach = round_in_words(ledger.header.study, view.round)
        log.info("The study is not finished. Its last whole round had %s.", reach)
    if winner.failed:
        log.warning(
            "%d replicates of %s failed, and its validation score leaves them out.",
            winner.failed,
            winner.cell.name,
        )
    name = winner.cell.dataset
    chooses = refit and chooses_again(view.header, name) and not winner.cell.fine_tunes
    if address == "local" and not (chooses and refit_seconds(ledger, name) > LONG_REFIT_SECONDS):
        address = None
    with ExitStack() as stack:
        export = _Export(ledger, winner, refit, trust_code, address, stack)
        return export.chosen_again(view.cells, data) if chooses else export.model(data)


@dataclass(frozen=True)
class _Export:
    ledger: Ledger
    winner: Winner
    refit: bool
    trust_code: bool
    address: str | None
    stack: ExitStack

    def chosen_again(self, cells: list[CellStatus], data: object) -> Model:
        """Among the winner's rivals on the same labels, and the members that those may take."""
        winner = self.winner
        alike = [
            c for c in cells if c.state == "done" and c.cell.conditions == winner.cell.conditions
        ]
        alike = [c for c in alike if not (c.cell.sweep or c.cell.fine_tunes)]
        untrusted = [c.cell.name for c in alike if c.cell.method.code and not self.trust_code]
        if untrusted:
            log.info("Without --trust-code, these plug-ins take no part: %s.", listed(untrusted))
        alike = [c for c in alike if c.cell.name not in untrusted]
        if not any(c.cell.mixes and c.cell.name in winner.scores for c in alike):
            alike = [c for c in alike if c.cell.name in winner.scores]
        refits = self._refits([found.cell for found in alike], data)
        study = self.ledger.header.study
        samples = self._samples(refits, winner.record.spec)
        log.info("Choosing again, and refitting, on all %s rows.", f"{len(samples[0]):,}")
        tried = [contenders(refits, alike, sample, study) for sample in samples]
        tried = [[each for each in own if each.cell.name in winner.scores] for own in tried]
        if not any(tried):  # the winner's own refit says why
            return self.model(data)
        ranking = max(filter(None, tried), key=lambda own: own[0].merit)
        best = ranking[0]
        model = refits.model(refitted, Refit([best.spec], [best.sample]))
        self._say_what_is_kept(model, best.spec, samples)
        sign = MEASURES[winner.metric].sign
        scores = {each.cell.name: sign * each.merit for each in ranking}
        changes = {"cell": best.cell.name, "trial": None, "validation": scores}
        return self._with_origin(model, changes | {"settings": best.spec.settings})

    def model(self, data: object) -> Model:
        spec = self.winner.record.spec
        identifies = self.ledger.header.study.identifies
        if spec.phase == "search" and not (self.refit or identifies):
            raise InputError("The study has replicates: 0, so it kept no model. Add --refit.")
        if not (self.refit or spec.phase == "search" or self.ledger.has_model(spec.key)):
            raise InputError(
                f"{self.ledger.model_folder(spec.key)} is missing or damaged. "
                "Run the study again, which trains that model anew."
            )
        true_labels = spec.without_label_noise()
        if self.refit:
            refits = self._refits(
                cells_behind(self.ledger.header.study, self.winner.cell, spec), data
            )
            model = (self._to_identify if identifies else self._refitted)(refits, true_labels)
        elif spec.phase == "search":
            split_data = self._split_data(data)
            model = completed_model(self.ledger, self.winner.cell, true_labels, split_data)
        else:
            model = self._replicate(true_labels, data)
        return self._with_origin(model, {"settings": true_labels.settings})

    def _with_origin(self, model: Model, own: Mapping[str, object]) -> Model:
        about = dataclasses.replace(model.description, origin={**self._origin(), **own})
        return dataclasses.replace(model, description=about)

    def _replicate(self, true_labels: TrialSpec, data: object) -> Model:
        spec = self.winner.record.spec
        model = saved_model(self.ledger, spec, self.trust_code)
        if spec == true_labels and not model.description.lacks:
            return model
        try:
            split_data = self._split_data(data)
        except InputError as error:
            if data is not None:
                raise
            noisy = "It was trained with label noise, which only the data can undo."
            log.warning("%s %s", model.description.lacks or noisy, error)
            return model
        if spec != true_labels:
            log.info("Training on the true labels, without the study's label noise.")
        return completed_model(self.ledger, self.winner.cell, true_labels, split_data)

    def _refits(self, cells: list[Cell], data: object) -> Refits:
        runner = stored_runner(self.ledger, cells, self._split_data(data))
        return Refits(self.ledger.header, runner, self.address, self.stack)

    def _samples(self, refits: Refits, spec: TrialSpec) -> list[np.ndarray]:
        with refits.runner.isolated(spec):
            return refit_samples(refits.runner.trial(spec))

    def _feasible(self, spec: TrialSpec, samples: list[np.ndarray]) -> list[np.ndarray]:
        feasible = [rows for rows in samples if not too_many_rows(spec, len(rows))]
        if not feasible:
            problem = too_many_rows(spec, len(samples[-1]))
            raise InputError(f"{self.winner.cell.name} cannot be refitted: {problem}.")
        return feasible

    def _to_identify(self, refits: Refits, spec: TrialSpec) -> Model:
        with refits.runner.isolated(spec):
            trial = refits.runner.trial(spec)
        spared = spared_rows(trial)
        classes = len(np.unique(trial.split_data.data.labels[spared]))
        if classes < FEWEST_CLASSES:
            raise InputError(
                f"A refit would leave only {classes} classes that it is not trained on, and the "
                f"threshold for strangers needs {FEWEST_CLASSES}. Export without --refit, which "
                "enrols every class too."
            )
        samples = [np.setdiff1d(rows, spared) for rows in refit_samples(trial)]
        sample = self._feasible(spec, samples)[0]
        log.info("Refitting %s on %s rows.", self.winner.cell.name, f"{len(sample):,}")
        return refits.model(refitted_to_identify, Refit([spec], [sample]))

    def _refitted(self, refits: Refits, spec: TrialSpec) -> Model:
        samples = self._samples(refits, spec)
        feasible = self._feasible(spec, samples)
        log.info("Refitting %s on all %s rows.", self.winner.cell.name, f"{len(samples[0]):,}")
        model = refits.model(refitted, Refit([spec], feasible))
        self._say_what_is_kept(model, spec, samples)
        return model

    def _say_what_is_kept(self, model: Model, spec: TrialSpec, samples: list[np.ndarray]) -> None:
        kept = len(model.training_rows)
        if kept < len(samples[0]):
            cause = too_many_rows(spec, len(samples[0]))
            log.info(
                "It keeps %s of them, with the classes as even as in the study, because %s.",
                f"{kept:,}",
                cause or f"that does better in {self.winner.metric}",
            )

    def _split_data(self, data: object) -> SplitDataset:
        try:
            return stored_split_dataset(self.ledger, self.winner.cell.dataset, data)
        except InputError as error:
            if data is not None:
                raise
            raise InputError(f"{error} Give the study's data as --data (data=).") from None

    def _origin(self) -> dict[str, object]:
        winner, spec = self.winner, self.winner.record.spec
        return {
            "study": self.ledger.header.study.options.name,
            "study_id": self.ledger.header.id,
            "study_folder": self.ledger.home.as_posix(),
            "dataset": spec.dataset,
            "cell": winner.cell.name,
            "trial": spec.key,
            "refit": self.refit,
            "goal": self.ledger.header.study.options.goal,
            "metric": winner.metric,
            "validation": winner.scores,
            "passed_over": winner.passed_over,
        }
