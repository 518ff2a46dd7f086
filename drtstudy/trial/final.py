"""Makes a chosen trial's model fit for use: refitted if wanted, with a gallery and a threshold."""

import dataclasses

import numpy as np

from drtstudy.data.split_dataset import Fold
from drtstudy.data.splits import make_folds
from drtstudy.measures.calibration_error import held_out_weights
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.pairs import Pairs
from drtstudy.models.decisions import Calibration, Confidence, Gallery, packed
from drtstudy.models.enrolment import strangers_to
from drtstudy.models.saved import Model
from drtstudy.seeds import seed_for
from drtstudy.trial.scoring import Evaluator
from drtstudy.trial.trial import Trial

REFIT_FOLDS = 5
MOST_STRANGERS = CALIBRATING_ROWS = 10_000


def as_trained(trial: Trial, model: Model) -> Model:
    """The trial's own model. Its threshold comes from the trial's validation rows."""
    own = Evaluator(model, trial.preprocessed(trial.sample), trial.config.k, trial.spec.seed)
    if trial.split_data.folds:
        return _finished(trial, model, own.train, _out_of_fold(trial, trial.folds))
    held_out = own.validation(trial.folds[0][1])
    model = _finished(trial, model, own.train, [held_out])
    if not held_out.unseen_classes:
        return model
    rows = np.random.default_rng(0).permutation(len(held_out.points))[:MOST_STRANGERS]
    z, labels = held_out.points.z.numpy()[rows], held_out.pool.labels[rows].astype(np.int32)
    return dataclasses.replace(model, strangers=strangers_to(model.decider, z, labels))


def refitted(trial: Trial) -> Model:
    """The trial's settings on every labelled row."""
    rows, seed = np.arange(len(trial.split_data.data.labels)), seed_for(trial.spec.seed, "refit")
    folds = make_folds(rows, trial.split_data.units, REFIT_FOLDS, seed)
    train, model = trial.fit(rows).train, trial.model
    assert model
    return _finished(trial, model, train, _out_of_fold(trial, folds))


def _out_of_fold(trial: Trial, folds: list[Fold]) -> list[Evaluation]:
    return [trial.fit(train).validation(held_out) for train, held_out in folds]


def _finished(trial: Trial, model: Model, train: Evaluation, held_out: list[Evaluation]) -> Model:
    # Each fold's model has a scale of its own, so its distances are brought to the whole's.
    factors = (np.float32(_size(train) / _size(on.train)) for on in held_out)
    pairs = [
        Pairs(on.pairs.distances * f, on.pairs.same)
        for on, f in zip(held_out, factors, strict=True)
    ]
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
    rows = train.pool.rows
    sources = packed((rows if data.names is None else data.names[rows]).tolist())
    gallery = Gallery(train.points.z.numpy(), train.pool.labels.astype(np.int32), sources)
    weights = held_out_weights([_at_most(on, CALIBRATING_ROWS // len(held_out)) for on in held_out])
    sure = None if weights is None else Confidence(weights.numpy(), np.array([train.size]))
    parts = model.preprocessor, model.network, gallery, calibration
    return Model(about, *parts, rule=train.rule, confidence=sure)


def _at_most(on: Evaluation, rows: int) -> Evaluation:
    """Fewer queries cost less, and calibrate as well. New classes keep all their classmates."""
    if len(on.pool.rows) <= rows or on.unseen_classes:
        return on
    some = np.sort(np.random.default_rng(0).permutation(on.pool.rows)[:rows])
    return dataclasses.replace(on, pool=on.surroundings.pool(some))


def _size(train: Evaluation) -> float:
    """The mean distance between training rows of different classes."""
    apart = train.pairs.distances[~train.pairs.same]
    return float(apart.mean()) if apart.any() else 1.0
