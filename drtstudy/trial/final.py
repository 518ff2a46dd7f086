"""Makes a chosen trial's model fit for use: refitted if wanted, with a gallery and a threshold."""

import dataclasses

import numpy as np

from drtstudy.data.split_dataset import Fold
from drtstudy.data.splits import make_folds
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.pairs import Pairs
from drtstudy.models.decisions import Calibration, Gallery
from drtstudy.models.saved import Model
from drtstudy.seeds import seed_for
from drtstudy.trial.scoring import Evaluator
from drtstudy.trial.trial import Trial

REFIT_FOLDS = 5


def as_trained(trial: Trial, model: Model) -> Model:
    """The trial's own model. Its threshold comes from the trial's validation rows."""
    own = Evaluator(model, trial.preprocessed(trial.sample), trial.config.k, trial.spec.seed)
    if trial.split_data.folds:
        return _finished(trial, model, own.train, _out_of_fold(trial, own.train, trial.folds))
    return _finished(trial, model, own.train, [own.validation(trial.folds[0][1]).pairs])


def refitted(trial: Trial) -> Model:
    """The trial's settings on every labelled row."""
    rows, seed = np.arange(len(trial.split_data.data.labels)), seed_for(trial.spec.seed, "refit")
    folds = make_folds(rows, trial.split_data.units, REFIT_FOLDS, seed)
    train, model = trial.fit(rows).train, trial.model
    assert model
    return _finished(trial, model, train, _out_of_fold(trial, train, folds))


def _out_of_fold(trial: Trial, whole: Evaluation, folds: list[Fold]) -> list[Pairs]:
    """Each fold's model has a scale of its own, so its distances are brought to the whole's."""
    found = []
    for train, held_out in folds:
        own = trial.fit(train)
        pairs, factor = own.validation(held_out).pairs, _size(whole) / _size(own.train)
        found.append(Pairs(pairs.distances * np.float32(factor), pairs.same))
    return found


def _finished(trial: Trial, model: Model, train: Evaluation, pairs: list[Pairs]) -> Model:
    calibration = None
    if pairs:
        d = np.concatenate([fold.distances for fold in pairs])
        same = np.concatenate([fold.same for fold in pairs])
        if Pairs(d, same).has_both_kinds(each=2):
            calibration = Calibration(np.sort(d[same]), np.sort(d[~same]))
    data = trial.split_data.data
    about = dataclasses.replace(
        model.description, k=trial.config.k, classes=data.classes, intake=data.intake
    )
    gallery = Gallery(train.points.z.numpy(), train.pool.labels.astype(np.int32))
    return Model(about, model.preprocessor, model.network, gallery, calibration, rule=train.rule)


def _size(train: Evaluation) -> float:
    """The mean distance between training rows of different classes."""
    apart = train.pairs.distances[~train.pairs.same]
    return float(apart.mean()) if apart.any() else 1.0
