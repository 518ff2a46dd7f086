"""Makes a chosen trial's model fit for use: refitted if wanted, with a gallery and a threshold."""

import dataclasses

import numpy as np

from drtstudy.data.split_dataset import Fold
from drtstudy.data.splits import draw_sample, make_folds
from drtstudy.measures import MEASURES
from drtstudy.measures.calibration_error import held_out_weights
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.pairs import Pairs
from drtstudy.models.blanks import least_content
from drtstudy.models.decisions import (
    Calibration,
    Confidence,
    Gallery,
    Strangers,
    class_codes,
    packed,
)
from drtstudy.models.enrolment import distances_to
from drtstudy.models.forgetting import without_spare_names
from drtstudy.models.saved import Model
from drtstudy.seeds import seed_for
from drtstudy.trial.preprocessed import Preprocessed
from drtstudy.trial.scoring import Evaluator, score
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
    z = held_out.points.z.numpy()[rows]
    codes = class_codes(trial.split_data.data.classes)[held_out.pool.labels[rows]]
    strangers = Strangers(z, codes, distances_to(model.decider, z), np.array([False]))
    return dataclasses.replace(model, strangers=strangers)


def refit_samples(trial: Trial) -> list[np.ndarray]:
    """Every labelled row, and then the most rows with the class shares of the trial's sample.

    `train_per_class` evens out the classes, and the trial's settings and score rest on that.
    """
    labels, per_class = trial.split_data.data.labels, trial.config.per_class
    everything = np.arange(len(labels))
    if isinstance(per_class, str):
        return [everything]
    classes, drawn = np.unique(labels[trial.sample], return_counts=True)
    growth = (np.bincount(labels)[classes] / drawn).min()
    most = round(min(per_class, drawn.max()) * growth)
    evened = draw_sample(everything, labels, most, seed_for(trial.spec.seed, "refit sample"))
    return [everything, evened] if len(evened) < len(everything) else [everything]


def refitted(trial: Trial, samples: list[np.ndarray]) -> Model:
    """The trial's settings, on the sample that does best out of fold in the study's measure."""
    rows, seed = np.arange(len(trial.split_data.data.labels)), seed_for(trial.spec.seed, "refit")
    folds = make_folds(rows, trial.split_data.units, REFIT_FOLDS, seed)
    tried = [(sample, _out_of_fold(trial, _within(sample, folds))) for sample in samples]
    sample, held_out = tried[0]
    if len(tried) > 1:
        sample, held_out = max(tried, key=lambda each: _merit(trial, each[1]))
    train, model = trial.fit(sample).train, trial.model
    assert model
    return _finished(trial, model, train, held_out)


def _within(sample: np.ndarray, folds: list[Fold]) -> list[Fold]:
    """They train on rows of the sample, and are scored on all that they hold out."""
    return [(np.intersect1d(train, sample), held_out) for train, held_out in folds]


def _merit(trial: Trial, held_out: list[Evaluation]) -> float:
    """Stresses are not run again, so the first other measure that the study searched decides."""
    searched = [trial.measures[name] for name in trial.workspace.targets if name in trial.measures]
    measure = searched[0] if searched else MEASURES["accuracy"]
    values = [value for on in held_out for value in score(on, [measure]).measures.values()]
    return measure.sign * float(np.mean(values)) if values else 0.0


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
            sources, unseen = np.array([_sources(held_out)]), np.array([train.unseen_classes])
            calibration = Calibration(np.sort(d[same]), np.sort(d[~same]), unseen, sources)
    data = trial.split_data.data
    about = dataclasses.replace(
        model.description,
        k=trial.config.k,
        classes=data.classes,
        intake=data.intake,
        least_content=_least_content(trial, held_out),
    )
    rows = train.pool.rows
    sources = packed((rows if data.names is None else data.names[rows]).tolist())
    gallery = Gallery(train.points.z.numpy(), train.pool.labels.astype(np.int32), sources)
    weights = held_out_weights([_at_most(on, CALIBRATING_ROWS // len(held_out)) for on in held_out])
    sure = None if weights is None else Confidence(weights.numpy(), np.array([train.size]))
    parts = model.preprocessor, model.network, gallery, calibration
    return without_spare_names(Model(about, *parts, rule=train.rule, confidence=sure))


def _sources(held_out: list[Evaluation]) -> int:
    """How many independent draws the held-out rows are."""
    units = [on.pool.labels if on.unseen_classes else on.pool.inputs.groups for on in held_out]
    return len(np.unique(np.concatenate(units)))


def _least_content(trial: Trial, held_out: list[Evaluation]) -> float:
    """Of held-out rows, since a vocabulary knows its own training texts too well."""
    data, found = trial.split_data.data, []
    for on in held_out:
        assert isinstance(on.surroundings, Preprocessed)
        found.append(least_content(on.pool.raw(), data.shape, on.surroundings.preprocessor))
    least = min(found, default=np.inf)
    return 0.0 if data.intake.backbone or np.isinf(least) else least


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
