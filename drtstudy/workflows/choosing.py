"""Repeats a study's choosing on all the labels.

Each method tries the settings that its splits have chosen, and those that its searches begin with.
"""

import dataclasses
import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from drtstudy.ledger.header import Header
from drtstudy.ledger.status import MOST_MEMBERS, CellStatus, candidate
from drtstudy.measures import MEASURES
from drtstudy.settings.forms import Values
from drtstudy.settings.shared import LABEL_NOISE
from drtstudy.study.cells import Cell, TrialSpec
from drtstudy.study.plan import Study
from drtstudy.trial.ensemble import EnsembleTrial
from drtstudy.trial.refit import merit, on_all_rows
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.trial import Trial
from drtstudy.workflows.feasibility import too_many_rows
from drtstudy.workflows.recommendations import SOME_ROWS

log = logging.getLogger("drtstudy")


@dataclass(frozen=True)
class Contender:
    cell: Cell
    trial: Trial  # on all the labels
    merit: float


def chooses_again(header: Header, dataset: str) -> bool:
    """Where each split chose on only a part of few rows, by one measure of clean rows."""
    study = header.study
    pools = header.data[dataset].pools
    few = len(pools) > 1 and sum(pools[0].values()) < SOME_ROWS
    plain = not study.search.metric[1:] and study.search.metric[0] in MEASURES
    return few and plain and not study.identifies


def contenders(
    runner: TrialRunner, cells: list[CellStatus], sample: np.ndarray, study: Study
) -> list[Contender]:
    """Each cell at its best on this sample, the best first."""
    seed = study.options.seed

    def tried(cell: Cell, trial: Trial) -> Iterator[Contender]:
        try:
            yield Contender(cell, trial, merit(trial))
        except Exception as error:  # as in a search, where such a trial simply loses
            log.warning("One setting of %s is passed over, since it failed: %s", cell.name, error)

    def each_choice(found: CellStatus) -> Iterator[Contender]:
        choices = [own for status in found.splits for own in status.choices]
        choices += map(found.cell.frozen_from, found.cell.known_starts()[: study.search.trials])
        for settings in {repr(own): own for own in choices}.values():
            spec = on_true_labels(found.cell, settings, seed)
            if not too_many_rows(spec, len(sample)):
                yield from tried(found.cell, on_all_rows(runner.trial(spec), sample))

    plain = (each_choice(found) for found in cells if not found.cell.mixes)
    best = _best_first(filter(None, (max(own, key=_merit, default=None) for own in plain)))
    for cell in (found.cell for found in cells if found.cell.mixes):
        members = [each.trial for each in best if each.cell.may_join(cell)][:MOST_MEMBERS]
        spec = on_true_labels(cell, cell.start(), seed)
        spec = dataclasses.replace(spec, members=[candidate(trial.spec) for trial in members])
        ensemble = on_all_rows(runner.trial(spec), sample)
        if isinstance(ensemble, EnsembleTrial):
            ensemble.members = members  # whose folds are fitted already
            for found in tried(cell, ensemble):
                alone = ensemble.facts["members"] == 1  # then it is no better than its member
                best.append(dataclasses.replace(found, merit=merit(members[0])) if alone else found)
    return _best_first(best)


def on_true_labels(cell: Cell, settings: Values, seed: int) -> TrialSpec:
    settings = settings | {LABEL_NOISE: 0.0} if settings.get(LABEL_NOISE) else settings
    return cell.trial(0, "replicate", 0, settings, seed)


def _merit(contender: Contender) -> float:
    return contender.merit


def _best_first(found: Iterator[Contender] | list[Contender]) -> list[Contender]:
    return sorted(found, key=_merit, reverse=True)
