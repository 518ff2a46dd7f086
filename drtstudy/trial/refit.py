"""Trains a chosen trial's settings again, on all the labelled rows that suit them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from drtstudy.data.splits import draw_sample, make_folds
from drtstudy.errors import DrtStudyError
from drtstudy.learning.packs.pack import train_together
from drtstudy.measures import MEASURES
from drtstudy.models.writing import to_files
from drtstudy.seeds import seed_for
from drtstudy.study.cells import TrialSpec
from drtstudy.trial.calibration import calibrated
from drtstudy.trial.device_faults import breaks_worker, exhausted
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.scoring import score
from drtstudy.trial.trial import Result, Trial, completed
from drtstudy.trial.workspace import Workspace

REFIT_FOLDS = 5  # after a study that had none


class Refit(NamedTuple):
    """What one worker is to train."""

    specs: list[TrialSpec]  # of one cell
    samples: list[np.ndarray]


class Verdict(NamedTuple):
    merit: float = -math.inf
    members: float | None = None  # that an ensemble keeps
    failure: str | None = None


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


def on_device(
    work: Callable[[TrialRunner, Refit], Result],
    threads: int,
    workspace: Workspace,
    refit: Refit,
    device: str,
) -> Result:
    return isolated(work, TrialRunner(workspace, device, threads), refit)


def isolated(
    work: Callable[[TrialRunner, Refit], Result], runner: TrialRunner, refit: Refit
) -> Result:
    try:
        with runner.isolated(*refit.specs):
            return work(runner, refit)
    except Exception as error:
        if _of_the_machine(error):
            cause = str(error).partition("\n")[0] or "out of memory"
            raise DrtStudyError(f"The refit of {refit.specs[0].method} failed: {cause}") from None
        raise


def judged(runner: TrialRunner, refit: Refit) -> list[Verdict]:
    """Each setting out of fold. They train as one pack, or one by one if that fails."""
    (sample,) = refit.samples
    try:
        trials = [on_all_rows(runner.trial(spec), sample) for spec in refit.specs]
        works = [trial.fits([train for train, _ in trial.folds]) for trial in trials]
        train_together([stop for work in works for stop in next(work, [])])
        for work in works:
            completed(work)
        return [Verdict(merit(trial), trial.facts.get("members")) for trial in trials]
    except Exception as error:
        if refit.specs[1:]:
            return [judged(runner, Refit([spec], [sample]))[0] for spec in refit.specs]
        if _of_the_machine(error):  # which must not decide the choice
            raise
        return [Verdict(failure=str(error) or repr(error))]


def _of_the_machine(error: Exception) -> bool:
    return bool(exhausted(error)) or breaks_worker(error)


def refitted(runner: TrialRunner, refit: Refit) -> dict[str, bytes]:
    """The files of its model, on the sample that does best out of fold."""
    (spec,) = refit.specs
    trial = max((on_all_rows(runner.trial(spec), sample) for sample in refit.samples), key=merit)
    return to_files(calibrated(trial.fit(trial.sample), trial.out_of_fold()).standing_alone())


def refitted_to_identify(runner: TrialRunner, refit: Refit) -> dict[str, bytes]:
    """Its sample lacks the spared rows, whose classes are enrolled and set the threshold."""
    trial = runner.trial(refit.specs[0])
    fit = trial.fit(refit.samples[0])
    return to_files(trial.for_use(fit, calibrated(fit, [fit.on(spared_rows(trial))])))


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


def merit(trial: Trial) -> float:
    """Out of fold, in the first measure that the study searched, stresses and plug-ins aside."""
    searched = [trial.measures[name] for name in trial.workspace.targets if name in trial.measures]
    measure = searched[0] if searched else MEASURES["accuracy"]
    held_out = trial.out_of_fold()
    values = [value for on in held_out for value in score(on, [measure]).measures.values()]
    return measure.sign * float(np.mean(values)) if values else -np.inf
