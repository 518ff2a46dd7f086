"""Trains a chosen trial's settings again, on all the labelled rows that suit them."""

import numpy as np

from drtstudy.data.splits import draw_sample, make_folds
from drtstudy.measures import MEASURES
from drtstudy.models.fitted import Model
from drtstudy.seeds import seed_for
from drtstudy.trial.calibration import calibrated
from drtstudy.trial.scoring import score
from drtstudy.trial.trial import Trial

REFIT_FOLDS = 5  # after a study that had none


def refit_samples(trial: Trial) -> list[np.ndarray]:
    """Every labelled row, and then the most rows with the class shares of the trial's sample.

    `train_per_class` evens out the classes, and the trial's settings and score rest on that.
    """
    labels, per_class = trial.split_data.data.labels, trial.config.per_class
    everything = np.arange(len(labels))
    if isinstance(per_class, str) or trial.config.sampling != "per_class":
        return [everything]
    classes, drawn = np.unique(labels[trial.sample], return_counts=True)
    growth = (np.bincount(labels)[classes] / drawn).min()
    most = round(min(per_class, drawn.max()) * growth)
    evened = draw_sample(everything, labels, most, seed_for(trial.spec.seed, "refit sample"))
    return [everything, evened] if len(evened) < len(everything) else [everything]


def spared_rows(trial: Trial) -> np.ndarray:
    """Of the classes that it was validated on or, under cv, of its first fold's."""
    units = trial.split_data.units.of_row
    _, held_out = trial.folds[0]
    return np.flatnonzero(np.isin(units, units[held_out]))


def refitted_to_identify(trial: Trial, sample: np.ndarray) -> Model:
    """The `sample` lacks the spared rows, whose classes are enrolled and set the threshold."""
    fit = trial.fit(sample)
    model = calibrated(fit, [fit.on(spared_rows(trial))])
    return trial.for_use(fit, model)


def on_all_rows(trial: Trial, sample: np.ndarray) -> Trial:
    """Its folds train on rows of the sample, and are scored on all the rows that they hold out."""
    rows = np.arange(len(trial.split_data.data.labels))
    seed = seed_for(trial.spec.seed, "refit")
    folds = folds_of_all_rows(trial, sample, trial.split_data.folds or REFIT_FOLDS, seed)
    return trial.on(sample, folds, rows)


def folds_of_all_rows(
    trial: Trial, sample: np.ndarray, count: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Any labelled row may be held out, but only those of the sample train."""
    rows = np.arange(len(trial.split_data.data.labels))
    folds = make_folds(rows, trial.split_data.units, count, seed)
    return [(np.intersect1d(train, sample), held_out) for train, held_out in folds]


def refitted(trial: Trial) -> Model:
    return calibrated(trial.fit(trial.sample), trial.out_of_fold()).standing_alone()


def merit(trial: Trial) -> float:
    """Out of fold, in the first measure that the study searched, stresses and plug-ins aside."""
    searched = [trial.measures[name] for name in trial.workspace.targets if name in trial.measures]
    measure = searched[0] if searched else MEASURES["accuracy"]
    held_out = trial.out_of_fold()
    values = [value for on in held_out for value in score(on, [measure]).measures.values()]
    return measure.sign * float(np.mean(values)) if values else -np.inf
