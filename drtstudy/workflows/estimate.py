"""The time and disk that the rest of a study would take, and what it could detect."""

import dataclasses
import math
import os
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from drtstudy.analysis.paired import ALPHA, row_difference
from drtstudy.analysis.power import OneSplit, SeveralSplits, Sources, detectable
from drtstudy.analysis.summary import overlap
from drtstudy.ledger.header import Header
from drtstudy.ledger.records import Outcome
from drtstudy.ledger.standing import rounds_to_run
from drtstudy.ledger.status import MOST_MEMBERS, CellStatus, by_cell, statuses
from drtstudy.measures.base import Accuracy, Measure
from drtstudy.runners.in_process import usable_gpus
from drtstudy.runners.resources import ResourceShare
from drtstudy.study.cells import Phase
from drtstudy.study.family import family_of
from drtstudy.workflows.pilot import Pilot, TrialCost
from drtstudy.workflows.preparation import Prepared

# What no pilot shows, in seconds as on two cores of a current processor.
START_WITH_RAY = 14
START_IN_PROCESS = 8
REPORT = 8
DRIVER_TRIAL = 0.025
DRIVER_MODEL = 0.07
REPORT_BYTES = 4e6
DATABASE_BYTES = 1e6
PRUNED_SHARE = 0.6  # of a search's steps that are still taken
PILOT_REPLICATES = 4
PILOT_METHODS = 4


@dataclass
class MethodCost:
    trials: int = 0
    seconds: float = 0.0
    failure: str | None = None


@dataclass
class StudyEstimate:
    workers: int
    seconds: float = 0.0
    disk: float = 0.0
    methods: dict[str, MethodCost] = field(default_factory=lambda: defaultdict(MethodCost))
    detectable: dict[str, float] = field(default_factory=dict)  # by data set
    shortened: bool = False  # that rests on networks which were not trained to the end


def estimate(prepared: Prepared, in_process: bool, report: bool) -> StudyEstimate:
    """For this machine. It writes nothing."""
    header = prepared.ledger.header
    study = header.study
    options = study.resources
    gpus = usable_gpus(options)
    workers = max(1, ResourceShare(options.cpu, 0).count_on([{"CPU": os.cpu_count() or 1}]))
    if in_process:
        workers = 1
    elif options.workers != "auto":
        workers = min(workers, options.workers)
    found = StudyEstimate(workers)
    pilot = Pilot(header, prepared.split_datasets, bool(gpus))
    cells = [c for c in by_cell(header, statuses(header, prepared.ledger.records)) if c.splits]
    costs: dict[tuple[object, ...], TrialCost] = {}
    rounds_left = rounds_to_run(header, prepared.ledger.records)
    early_rounds = len({each.trials for each in rounds_left if each.provisional})
    driver = on_cpus = on_gpus = longest = 0.0
    for cell, phase, count, round_size in _left(header, cells):
        # A sweep's points cost the same, unless they change the size of the work.
        sized = {
            k: v for k, v in cell.cell.axes.items() if "." in k or k in ("train_per_class", "dim")
        }
        key = (cell.cell.source or cell.cell).id, phase, repr(sized)
        if cell.cell.mixes:
            costs[key] = _of_an_ensemble([c for k, c in costs.items() if k[1] == "replicate"])
        elif key not in costs:
            costs[key] = pilot.cost(cell.cell, phase, round_size)
        cost = costs[key]
        taken = PRUNED_SHARE if study.search.prune and phase == "search" else 1
        each = cost.fixed + taken * cost.training
        provisional = early_rounds * len(cell.splits) if phase == "search" else 0
        seconds = (count + provisional) * each
        own = found.methods[cell.cell.method.label]
        own.trials += count
        own.seconds += seconds
        own.failure = own.failure or cost.failure
        if cost.gpu:
            on_gpus += seconds
        else:
            on_cpus += seconds
        driver += count * (DRIVER_TRIAL + DRIVER_MODEL * (phase == "replicate"))
        rounds = math.ceil(count / (round_size * len(cell.splits) * study.repeats))
        longest = max(longest, each * rounds)
        found.disk += count * cost.disk
    if found.methods:
        reports = report * len(study.datasets)
        running = max((on_cpus + driver) / workers, on_gpus / max(gpus, 1), driver, longest)
        start = START_IN_PROCESS if in_process else START_WITH_RAY
        found.seconds = start + running + REPORT * reports
        found.disk += DATABASE_BYTES + REPORT_BYTES * reports
    pilot.shortened = False
    for plan in study.datasets:
        if least := _detectable(header, pilot, cells, plan.name):
            found.detectable[plan.name] = least
    found.shortened = pilot.shortened
    return found


def _of_an_ensemble(others: list[TrialCost]) -> TrialCost:
    """Its members are not known yet, so each is taken to be an average one."""
    members = min(len(others), MOST_MEMBERS)
    parts = [(cost.fixed, cost.training, cost.disk) for cost in others] or [(0, 0, 0)]
    return TrialCost(*(members * np.mean(parts, axis=0)).tolist())


def _left(header: Header, cells: list[CellStatus]) -> list[tuple[CellStatus, Phase, int, int]]:
    """How many trials each cell has left in each phase, and how many of them are ready together."""
    study = header.study
    found: list[tuple[CellStatus, Phase, int, int]] = []
    for cell in sorted(cells, key=lambda cell: cell.cell.mixes):
        searching = sum(status.budget - len(status.search) for status in cell.splits)
        testing: Phase = "sweep" if cell.cell.sweep else "replicate"
        found += [
            (cell, "search", searching, study.search.batch),
            (cell, testing, cell.remaining - searching, study.options.replicates),
        ]
    return [entry for entry in found if entry[2]]


def _detectable(
    header: Header, pilot: Pilot, cells: list[CellStatus], dataset: str
) -> float | None:
    """The median over some of its comparisons, at the last training size and the first settings."""
    study = header.study
    family = family_of(study)
    measure = study.dataset(dataset).scored_by[family.metric]
    plain = (c for c in cells if not (c.cell.sweep or c.cell.mixes))
    last = {c.cell.method.label: c for c in plain if c.cell.dataset == dataset}
    others = [label for label in family.methods if label in last]
    if not (study.options.replicates and others and family.baseline in last and measure.share):
        return None
    if not measure.outcomes or measure.own_rows:  # those would be test rows
        return None
    data = pilot.data[dataset]
    tables = {}
    rows = data.splits[0].test[: len(np.unique(data.splits[0].test))]
    labels = data.data.labels[rows]
    units = data.units.of_row[rows]
    for label in (family.baseline, *others[:: math.ceil(len(others) / PILOT_METHODS)]):
        outcomes = pilot.replicates(last[label].cell, PILOT_REPLICATES, not measure.always)
        if all(measure.outcomes in outcome.rows for outcome in outcomes):
            tables[label] = np.stack([_outcomes(o, measure, labels) for o in outcomes])
    tests = sum(c.cell.method.label in family.methods and not c.cell.sweep for c in cells)
    baseline = tables.pop(family.baseline, None)
    if baseline is None:
        return None
    found = []
    for label, table in tables.items():
        difference = table - baseline
        scored = ~np.isnan(difference).any(axis=0)
        if scored.any():
            classes = labels[scored] if measure.per_class and not data.unseen_classes else None
            sources = row_difference(difference[:, scored], classes, units[scored]).sources
            assert isinstance(sources, OneSplit)
            searched = any(last[own].splits[0].budget for own in (label, family.baseline))
            planned = _as_planned(header, dataset, sources, len(rows), searched)
            found.append(detectable(planned, ALPHA / tests))
    return float(np.median(found)) if found else None


def _outcomes(outcome: Outcome, measure: Measure, labels: np.ndarray) -> np.ndarray:
    stored = outcome.rows[measure.outcomes or ""][: len(labels)].astype(float)
    values = stored == labels if isinstance(measure, Accuracy) else stored
    return np.where(stored >= 0, values, np.nan)


def _as_planned(
    header: Header, dataset: str, pilot: OneSplit, rows: int, searched: bool
) -> Sources:
    """From the pilot's rows and replicates to the study's.

    Nothing is added for the luck of a search. Tuned methods differ less from one sample to the next
    than the pilot's do, which more than makes up for it.
    """
    study = header.study
    pools = header.data[dataset].pools
    more_rows = fmean(split["test"] for split in pools) / rows
    fewer = PILOT_REPLICATES / study.options.replicates
    searches = study.repeats if searched else 1
    one = dataclasses.replace(
        pilot,
        units=round(pilot.units * more_rows),
        replicates=study.options.replicates,
        searches=searches,
        of_rows=pilot.of_rows / more_rows,
        residual=pilot.residual / more_rows * fewer,
        of_replicates=pilot.of_replicates * fewer,
    )
    if len(pools) == 1 and one.replicates == 1:  # its test then covers the rows alone
        of_rows = one.of_rows + one.residual
        return dataclasses.replace(one, of_rows=of_rows, residual=0, of_replicates=0)
    if len(pools) == 1:
        return one
    ratio, total = overlap(header.data[dataset])
    return SeveralSplits(len(pools), total, one.grown({})[0], ratio)
