"""Calibrates a trial's model on rows that its training never saw."""

from dataclasses import replace

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.pairs import Pairs
from drtstudy.models.blanks import least_content
from drtstudy.models.calibration import Calibration, HeldOutPairs, Strangers, class_codes
from drtstudy.models.confidence import Confidence, fit_weights
from drtstudy.models.fitted import Model
from drtstudy.trial.fitting import gallery_of

MOST_STRANGERS = 10_000
CALIBRATING_ROWS = 10_000


def calibrated(train: Evaluation, held_out: list[Evaluation]) -> Model:
    """`held_out` are its own validation rows, or else those of each fold's model."""
    asked = [_at_most(on, CALIBRATING_ROWS // len(held_out)) for on in held_out]
    parts = [on.evidence for on in asked if on.scored.any()]
    is_own = any(on.train is train for on in held_out)
    calibration = Calibration(
        Confidence(fit_weights(parts), train.size) if parts else None,
        _pairs(train, held_out),
        _strangers(held_out[0]) if is_own and train.unseen_classes else None,
        _least_content(held_out),
    )
    return replace(train.model, calibration=calibration)


def with_every_row(train: Evaluation, model: Model, data: Dataset) -> Model:
    """Enrols all the rows that `train` lacks. Their new classes are strangers to each other.

    They stay as strangers too, for the user who replaces all the classes.
    """
    rest = train.on(np.setdiff1d(np.arange(len(data.labels)), train.pool.rows))
    more = gallery_of(data, rest.pool, rest.points.z.cpu().numpy(), trained=False)
    unseen = ~np.isin(more.labels, data.labels[train.pool.rows[train.pool.rows >= 0]])
    new_classes = [data.classes[label] for label in np.unique(more.labels[unseen])]
    about = replace(model.description, new_classes=new_classes)
    kept = more.take(np.random.default_rng(0).permutation(np.flatnonzero(unseen))[:MOST_STRANGERS])
    codes = class_codes(data.classes)[kept.labels]
    strangers = Strangers(kept.z, codes, nearest=np.zeros(len(kept)), given=False)
    whole = Model.of(about, model.stages, model.gallery.joined(more))
    return replace(whole, calibration=replace(model.calibration, strangers=strangers))


def _pairs(train: Evaluation, held_out: list[Evaluation]) -> HeldOutPairs | None:
    if not held_out:
        return None
    # Each fold's model has a scale of its own, so its distances are brought to the whole's.
    scaled = [on.pairs.distances * np.float32(_size(train) / _size(on.train)) for on in held_out]
    pairs = Pairs(np.concatenate(scaled), np.concatenate([on.pairs.same for on in held_out]))
    threshold = pairs.threshold()
    if threshold is None:
        return None
    units = [on.pool.labels if on.unseen_classes else on.pool.inputs.groups for on in held_out]
    sources = len(np.unique(np.concatenate(units)))
    different = np.sort(pairs.distances[~pairs.same])
    return HeldOutPairs(different, threshold, train.unseen_classes, sources)


def _strangers(on: Evaluation) -> Strangers:
    model = on.model
    rows = np.random.default_rng(0).permutation(len(on.points))[:MOST_STRANGERS]
    z = on.points.z.cpu().numpy()[rows]
    codes = class_codes(model.description.classes)[on.pool.labels[rows]]
    return Strangers(z, codes, model.gallery.distances(z, model.distance), given=False)


def _least_content(held_out: list[Evaluation]) -> float:
    """Of held-out rows, since a vocabulary knows its own training texts too well."""
    least = np.inf
    for on in held_out:
        about = on.model.description
        if not about.intake.backbone:
            least = min(least, least_content(on.pool.raw(), about.shape, on.model.stages))
    return 0.0 if np.isinf(least) else least


def _at_most(on: Evaluation, rows: int) -> Evaluation:
    """Fewer queries cost less, and calibrate as well. New classes keep all their classmates."""
    if len(on.pool.rows) <= rows or on.unseen_classes:
        return on
    some = np.sort(np.random.default_rng(0).permutation(on.pool.rows)[:rows])
    return replace(on, pool=on.pools.pool(some))


def _size(train: Evaluation) -> float:
    """The mean distance between training rows of different classes."""
    apart = train.pairs.distances[~train.pairs.same]
    return float(apart.mean()) if apart.any() else 1.0
