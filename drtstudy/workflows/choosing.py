"""Repeats a study's choosing on all the labels.

Each method tries the settings that its splits have chosen, and those that its searches begin with.
"""

import dataclasses
import logging
from collections import defaultdict
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.header import Header
from drtstudy.ledger.status import MOST_MEMBERS, CellStatus, candidate
from drtstudy.measures import MEASURES
from drtstudy.settings.forms import Values
from drtstudy.settings.shared import LABEL_NOISE
from drtstudy.study.cells import Cell, TrialSpec
from drtstudy.study.plan import Study
from drtstudy.trial.refit import REFIT_FOLDS, Refit, judged
from drtstudy.workflows.feasibility import too_many_rows
from drtstudy.workflows.recommendations import SOME_ROWS
from drtstudy.workflows.refits import Refits

log = logging.getLogger("drtstudy")

FITTING_SHARE = 0.7  # of a replicate without stresses. The rest is scoring and saving


@dataclass(frozen=True)
class Contender:
    cell: Cell
    spec: TrialSpec
    sample: np.ndarray
    merit: float
    alone: bool  # it is an ensemble of one


def chooses_again(header: Header, dataset: str) -> bool:
    """Where each split chose on only a part of few rows, by one measure of clean rows."""
    study = header.study
    pools = header.data[dataset].pools
    few = len(pools) > 1 and sum(pools[0].values()) < SOME_ROWS
    plain = not study.search.metric[1:] and study.search.metric[0] in MEASURES
    return few and plain and not study.identifies


def refit_seconds(ledger: Ledger, dataset: str | None = None) -> float:
    """On one CPU, from what the trials without stresses have taken so far on their fewer rows."""
    header = ledger.header
    plan = header.study.dataset(dataset) if dataset else header.study.datasets[0]
    pools = header.data[plan.name].pools
    folds = plan.protocol.folds if plan.protocol.validation == "cv" else 0
    records = [record for record in ledger.records.values() if record.spec.dataset == plan.name]
    times = defaultdict(list)
    for record in records:
        spec = record.spec
        if record.state == "complete" and (spec.provisional or spec.phase == "search"):
            fits = folds + spec.provisional if folds else 1
            fitting = record.seconds * (FITTING_SHARE if spec.provisional else 1)
            growth = sum(pools[0].values()) / record.facts["train_rows"]
            times[spec.method].append(fitting * growth / fits)
    costs = {label: median_low(own) * (folds or REFIT_FOLDS) for label, own in times.items()}
    if not chooses_again(header, plan.name):
        return max(costs.values(), default=0)
    searched = any(record.spec.phase == "search" for record in records)
    starts = {m.label: min(len(m.portfolio), header.study.search.trials) for m in plan.methods}
    choices = len(pools) // 2 * searched  # the splits often agree
    judging = sum((max(starts.get(label, 0), 1) + choices) * cost for label, cost in costs.items())
    # An ensemble trains its members anew, and so does the winner's last fit.
    return judging + 2 * max(costs.values(), default=0)


def contenders(
    refits: Refits, cells: list[CellStatus], sample: np.ndarray, study: Study
) -> list[Contender]:
    """Each cell at its best on this sample, the best first."""
    seed = study.options.seed

    def choices(found: CellStatus) -> list[TrialSpec]:
        chosen = [own for status in found.splits for own in status.choices]
        chosen += map(found.cell.frozen_from, found.cell.known_starts()[: study.search.trials])
        distinct = {repr(own): own for own in chosen}.values()
        specs = (on_true_labels(found.cell, settings, seed) for settings in distinct)
        return [spec for spec in specs if not too_many_rows(spec, len(sample))]

    plain = [(found.cell, choices(found)) for found in cells if not found.cell.mixes]
    best = _best_of_each(refits, [pair for pair in plain if pair[1]], sample)
    for cell in (found.cell for found in cells if found.cell.mixes):
        members = [each for each in best if each.cell.may_join(cell)][:MOST_MEMBERS]
        spec = on_true_labels(cell, cell.start(), seed)
        spec = dataclasses.replace(spec, members=[candidate(each.spec) for each in members])
        for found in _best_of_each(refits, [(cell, [spec])] if members else [], sample):
            # If it keeps only one member, it is no better than the best.
            best.append(
                dataclasses.replace(found, merit=members[0].merit) if found.alone else found
            )
    return _best_first(best)


def _best_of_each(
    refits: Refits, cells: list[tuple[Cell, list[TrialSpec]]], sample: np.ndarray
) -> list[Contender]:
    found = []
    answers = refits.map(judged, [Refit(specs, [sample]) for _, specs in cells])
    for (cell, specs), verdicts in zip(cells, answers, strict=True):
        sound = []
        for spec, verdict in zip(specs, verdicts, strict=True):
            if verdict.failure:  # as in a search, where such a trial simply loses
                passed_over = "One setting of %s is passed over, since it failed: %s"
                log.warning(passed_over, cell.name, verdict.failure)
            else:
                sound.append(Contender(cell, spec, sample, verdict.merit, verdict.members == 1))
        found += _best_first(sound)[:1]
    return _best_first(found)


def on_true_labels(cell: Cell, settings: Values, seed: int) -> TrialSpec:
    settings = settings | {LABEL_NOISE: 0.0} if settings.get(LABEL_NOISE) else settings
    return cell.trial(0, "replicate", 0, settings, seed)


def _best_first(found: list[Contender]) -> list[Contender]:
    return sorted(found, key=lambda contender: contender.merit, reverse=True)
