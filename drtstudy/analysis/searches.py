"""What a cell's searches chose, which settings mattered, and where they fell short."""

import math
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from drtstudy.analysis.intervals import Interval, split_interval
from drtstudy.analysis.view import StudyView
from drtstudy.errors import InputError
from drtstudy.ledger.records import Record
from drtstudy.ledger.selection import Tried, scores
from drtstudy.ledger.status import CellStatus, SearchStatus
from drtstudy.methods import method_class
from drtstudy.settings.forms import Range, Value
from drtstudy.settings.shared import SHARED
from drtstudy.study.plan import Study

if TYPE_CHECKING:
    import optuna

LEAST_TRIALS = 5  # complete ones, for importances
EDGE = 0.02  # of a range's length


def was_searched(found: CellStatus) -> bool:
    return any(status.budget for status in found.splits)


def searches_of(found: CellStatus) -> list[SearchStatus]:
    return [search for status in found.splits for search in status.searches]


def scored_trials(searches: list[SearchStatus], metric: str) -> list[Record]:
    trials = (record for search in searches for record in search.trials)
    return [r for r in trials if r.state == "complete" and f"val_{metric}" in r.measures]


@dataclass(frozen=True)
class Choice:
    """Of one setting, by each search of each split."""

    values: list[Value]
    typical: Interval | None  # for a range: their mean, on the range's own scale


def choice_of(found: CellStatus, name: str) -> Choice:
    values = [own[name] for status in found.splits for own in status.choices if name in own]
    form = found.cell.space[name]
    if not values or not isinstance(form, Range):
        return Choice(values, None)
    there = np.log if form.log else np.positive
    back = np.exp if form.log else np.positive
    at = there(np.array(values, dtype=float))
    # With no overlap to allow for, that is Student's interval.
    typical = split_interval(at, 0) if values[1:] else Interval(at[0])
    ends = np.clip(back(astuple(typical)), form.low, form.high)
    return Choice(values, Interval(*ends.tolist()))


def search_of(view: StudyView, found: CellStatus, split: int, repeat: int) -> "optuna.Study":
    if not 0 <= split < len(found.splits) or not found.splits[split].search:
        raise InputError(f"{found.cell.name} has no search in split {split}.")
    searches = found.splits[split].searches
    if not 0 <= repeat < len(searches):
        raise InputError(f"{found.cell.name} has no search {repeat}. They count from 0.")
    return _in_optuna(view.study, found, searches[repeat])


def _in_optuna(study: Study, found: CellStatus, search: SearchStatus) -> "optuna.Study":
    from drtstudy.ledger.searches import optuna_study, quiet  # only this needs Optuna

    with quiet():
        records = scored_trials([search], study.search.metric[0])
        trials = [Tried.of(study, found.cell, record) for record in records]
        return optuna_study(study, found.cell, trials)


def importances(view: StudyView, found: CellStatus, metric: str) -> dict[str, float]:
    """Each searched setting's PED-ANOVA share, as a mean over the searches that have one."""
    from optuna.importance import get_param_importances

    total: Counter[str] = Counter()
    study = replace(view.study, search=replace(view.study.search, metric=[metric]))
    for own in searches_of(found):
        search = _in_optuna(study, found, own)
        if len(search.trials) < LEAST_TRIALS or len({t.values[0] for t in search.trials}) < 2:
            continue
        with warnings.catch_warnings(action="ignore"):
            # Optuna takes a target as something to minimise.
            total.update(get_param_importances(search, target=lambda t: -t.values[0]))
    return {name: share / total.total() for name, share in total.items() if total.total()}


def fewest_trials(cells: list[CellStatus]) -> dict[str, int]:
    """In any search, by method. One that learns nothing, or has no setting, is short of none."""
    fewest: dict[str, int] = {}
    for found in cells:
        cell = found.cell
        if cell.sweep:
            continue
        start = cell.variants()[0]
        tunable = start.trains_network or start.own_settings().keys() & cell.space.keys()
        for status in found.splits if tunable or cell.searched else []:
            trials = len(status.search) // len(status.searches) if cell.searched else 0
            fewest[cell.method.label] = min(trials, fewest.get(cell.method.label, trials))
    return fewest


def at_an_edge(found: CellStatus) -> Iterator[tuple[str, float, bool]]:
    """Settings that most searches chose at an end of a range which could be wider.

    Each comes with that end, and whether it is the upper one. The first trial has the defaults,
    which may lie at an end. That it won shows no trend.
    """
    declared = SHARED | method_class(found.cell.method.objective).own_settings()
    searched = [search for search in searches_of(found) if search.chosen and search.trials[1:]]
    chosen = [s.chosen for s in searched if s.chosen and s.best and s.best.spec.number]
    for name, form in found.cell.space.items():
        if not isinstance(form, Range):
            continue
        scale = math.log if form.log else float
        values = [each.get(name) for each in chosen]
        places = [scale(value) for value in values if isinstance(value, int | float)]
        near = EDGE * (scale(form.high) - scale(form.low))
        limits = (declared[name].at_least, declared[name].at_most) if name in declared else ()
        for end in (form.low, form.high):
            hits = sum(abs(place - scale(end)) <= near for place in places)
            if end not in limits and hits > len(searched) / 2:
                yield name, end, end == form.high


def mostly_tied(study: Study, found: CellStatus) -> bool:
    """Whether most searches had many trials that scored the same as their best."""
    tied = [
        sum(r.state == "complete" and scores(study, r) == scores(study, s.best) for r in s.trials)
        >= max(3, sum(r.state != "pruned" for r in s.trials) / 4)
        for s in searches_of(found)
        if s.best
    ]
    return sum(tied) > len(tied) / 2
