"""Makes a chosen trial's model fit for use: refitted if wanted, with a gallery and a threshold."""

import dataclasses

import numpy as np
import torch

from drtstudy.data.split_dataset import Fold
from drtstudy.data.splits import make_folds
from drtstudy.measures.verification import has_both_kinds
from drtstudy.models.decisions import Calibration, Gallery
from drtstudy.models.saved import Model
from drtstudy.seeds import seed_for
from drtstudy.settings import shared as shared
from drtstudy.settings.declare import build
from drtstudy.study.cells import TrialSpec
from drtstudy.trial.fitting import fit_model
from drtstudy.trial.preprocessed import Pool, Preprocessed
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.scoring import pair_distances
from drtstudy.trial.workspace import Workspace

REFIT_FOLDS = 5


class Finisher:
    def __init__(self, workspace: Workspace, spec: TrialSpec) -> None:
        self.spec, self.split_data = spec, workspace.split_datasets[spec.dataset]
        self.runner = TrialRunner(workspace)

    def as_trained(self, model: Model) -> Model:
        """The trial's own model. Its threshold comes from the trial's validation rows."""
        per_class = build(shared.SampleSettings, self.spec.settings).train_per_class
        sample, folds = self.split_data.sample(self.spec.split, per_class, self.spec.seed)
        with self.runner.isolated(self.spec):
            preprocessed = self._preprocessed(sample)
            if self.split_data.folds:
                return self._finished(
                    model, preprocessed, self._out_of_fold(model, preprocessed, folds)
                )
            return self._finished(
                model, preprocessed, [_pairs(model, preprocessed.pool(folds[0][1]))]
            )

    def refitted(self) -> Model:
        """The trial's settings on every labelled row."""
        rows, seed = np.arange(len(self.split_data.data.labels)), seed_for(self.spec.seed, "refit")
        folds = make_folds(rows, self.split_data.units, REFIT_FOLDS, seed)
        with self.runner.isolated(self.spec):
            model = self._fit(preprocessed := self._preprocessed(rows))
            return self._finished(
                model, preprocessed, self._out_of_fold(model, preprocessed, folds)
            )

    def _out_of_fold(
        self, model: Model, preprocessed: Preprocessed, folds: list[Fold]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each fold's model has a scale of its own, so its distances are brought to `model`'s."""
        found, size = [], _size(model, preprocessed)
        for train, held_out in folds:
            own = self._fit(part := self._preprocessed(train))
            d, same = _pairs(own, part.pool(held_out))
            found.append((d * np.float32(size / _size(own, part)), same))
        return found

    def _finished(
        self, model: Model, preprocessed: Preprocessed, pairs: list[tuple[np.ndarray, np.ndarray]]
    ) -> Model:
        calibration = None
        if pairs:
            d, same = map(np.concatenate, zip(*pairs, strict=True))
            if has_both_kinds(same, each=2):
                calibration = Calibration(np.sort(d[same]), np.sort(d[~same]))
        z = model.network.embed(preprocessed.train.inputs.z).numpy()
        about = dataclasses.replace(
            model.description,
            k=build(shared.EvaluateSettings, self.spec.settings, "evaluate").k,
            classes=self.split_data.data.classes,
        )
        gallery = Gallery(z, preprocessed.train.labels.astype(np.int32))
        return Model(about, model.preprocessor, model.network, gallery, calibration)

    def _preprocessed(self, rows: np.ndarray) -> Preprocessed:
        settings = build(shared.PreprocessSettings, self.spec.settings, "preprocess")
        return Preprocessed(self.runner.cache, self.spec.dataset, self.split_data, rows, settings)

    def _fit(self, preprocessed: Preprocessed) -> Model:
        return fit_model(
            self.spec, preprocessed, self.runner.workspace.code, torch.device("cpu")
        ).model


def _pairs(model: Model, pool: Pool) -> tuple[np.ndarray, np.ndarray]:
    """The distance of each of the pool's pairs, and whether it is of one class."""
    z = model.network.embed(pool.inputs.z)
    return pair_distances(z, pool.pairs, model.description.distance), pool.same(pool.pairs)


def _size(model: Model, preprocessed: Preprocessed) -> float:
    """The mean distance between training rows of different classes."""
    d, same = _pairs(model, preprocessed.train)
    return float(d[~same].mean()) if d[~same].any() else 1.0
