"""The tables that people read, the same in the terminal, the report, Markdown and LaTeX."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from drtstudy.analysis.comparisons import Comparison
from drtstudy.analysis.fronts import front_points, is_chosen
from drtstudy.analysis.picks import pick_row
from drtstudy.analysis.robustness import gradient_free, levels
from drtstudy.analysis.searches import Choice, choice_of, was_searched
from drtstudy.analysis.view import PAPER_LOSSES, SIZE, StudyView, shares_thresholds
from drtstudy.display.formatting import (
    counts,
    duration,
    excludes_zero,
    is_number,
    number,
    ordered,
    p_value,
    span,
)
from drtstudy.ledger.status import CellStatus
from drtstudy.settings.forms import Values, show
from drtstudy.study.catalogue import short_name, short_names
from drtstudy.study.extras import StressPlan
from drtstudy.study.plan import Sweep


@dataclass(frozen=True)
class Column:
    heading: str
    texts: list[str]
    numeric: bool = True
    key: bool = False  # it tells a method's rows apart


Columns = list[Column]


def beside(view: StudyView, dataset: str | None = None) -> list[str]:
    """The other side of the trade-off: what the search also aimed at, or the measure's own pair."""
    plan = view.plan(dataset)
    robust = view.robustness(dataset)
    targets = view.study.search.metric[1:]
    others = [view.clean, robust] if robust else []
    others += targets
    if view.declared[view.measure].on_pairs and not (plan.stresses or targets):
        others = ["generalization_gap"]
    if "copies" in view.header.data[plan.name].pools[0]:
        others.append("copies_accuracy")
    others += [own.name for own in plan.own_measures]
    return [name for name in dict.fromkeys(others) if name != view.measure]


def results_table(view: StudyView, dataset: str, settings: bool = True) -> Columns:
    cells = _by_size(view, dataset)
    if view.header.data[dataset].pools[1:] and view.labels[1:]:  # else the pick is one of them
        cells += filter(None, (pick_row(view, dataset, size) for size in view.sizes(dataset)))
    table = _scores(view, cells) + _against_baseline(view, cells)
    table += _means(view, cells, beside(view, dataset))
    if view.tested:
        scores = [view.measures(found).get(f"val_{view.target}") for found in cells]
        table.append(Column("validation", [number(view.declared[view.target], s) for s in scores]))
    return table + (_settings(cells) if settings else [])


def settings_table(view: StudyView, dataset: str) -> Columns:
    cells = [found for found in _by_size(view, dataset) if _chosen(found)]
    return _places(cells) + _settings(cells) if cells else []


def _settings(cells: list[CellStatus]) -> Columns:
    searched = any(found.cell.searched for found in cells)
    return [Column("chosen settings", list(map(_chosen, cells)), False)] if searched else []


def _places(cells: list[CellStatus]) -> Columns:
    methods = Column("method", [found.cell.method.label for found in cells], False)
    return [methods, *_axes([found.cell.axes for found in cells])]


def sweep_table(view: StudyView, dataset: str, sweep: Sweep) -> Columns:
    cells = _by_size(view, dataset, sweep.label)
    paper = PAPER_LOSSES if shares_thresholds(sweep) else ()
    return _scores(view, cells) + _means(view, cells, [*beside(view, dataset), *paper])


def stress_table(view: StudyView, dataset: str, stresses: list[StressPlan]) -> Columns:
    cells = _by_size(view, dataset)
    names = []
    for stress in stresses:
        measures = levels(stress) + levels(stress, certified=True) + levels(stress, admitted=True)
        names += [measure.name for measure in measures]
    return _places(cells) + _means(view, cells, names)


def front_table(view: StudyView, dataset: str) -> Columns:
    """Empty if no front has replicates."""
    cells = _by_size(view, dataset) if view.tested else []
    pairs = [(point, found) for found in cells for point in front_points(found)]
    if not pairs:
        return []
    points = [point for point, _ in pairs]
    names = [f"{point.point}{' (chosen)' * is_chosen(point, found)}" for point, found in pairs]
    table = _scores(view, points)
    table.insert(len(_places(points)), Column("point", names, False, key=True))
    return table + _means(view, points, beside(view, dataset)) + _settings(points)


def label_noise_table(found: list[Comparison]) -> Columns:
    names = Column("method", [c.cell.sweep or c.cell.method.label for c in found], False)
    return [names, *_differences(found)]


def comparison_table(found: list[Comparison]) -> Columns:
    datasets = [c.cell.dataset for c in found]
    table = [Column("data set", datasets, False)] if len(set(datasets)) > 1 else []
    return [
        *table,
        Column("method", [c.cell.method.label for c in found], False),
        Column("baseline", [c.baseline.method.label for c in found], False),
        *_differences(found),
    ]


def _differences(found: list[Comparison]) -> Columns:
    needs = [counts(c.needs) or "no practical size" * (c.conclusion == "unclear") for c in found]
    table = [
        *_axes([c.axes for c in found]),
        Column("difference", [number(c.measure, c.difference.mean, signed=True) for c in found]),
        Column("95% interval", [span(c.measure, c.difference, signed=True) for c in found]),
        Column(
            "pairs",
            [f"{c.pairs} ({c.unpaired} failed)" if c.unpaired else str(c.pairs) for c in found],
        ),
        Column("adjusted p", [p_value(c.p_adjusted) for c in found]),
        Column("conclusion", list(map(_conclusion, found)), False),
    ]
    if any(needs):
        table.append(Column("would be settled by", needs, False))
    return table


def _conclusion(found: Comparison) -> str:
    """With the reason, where the interval beside it seems to say otherwise."""
    puzzling = found.conclusion == "unclear" and excludes_zero(found.difference)
    return found.conclusion + ", as one of several tests" * puzzling


def spread_table(view: StudyView, dataset: str) -> Columns:
    """A row for each searched setting of each cell that was searched more than once."""
    cells = filter(was_searched, view.cells_of(dataset))
    rows = [(cell, name, choice_of(cell, name)) for cell in cells for name in cell.cell.searched]
    rows = [(cell, name, choice) for cell, name, choice in rows if choice.values[1:]]
    if not rows:
        return []
    searched, names, choices = zip(*rows, strict=True)
    typical = [choice.typical for choice in choices]
    return [
        *_places(list(searched)),
        Column("setting", list(map(short_name, names)), False, key=True),
        Column("mean", [f"{own.mean:.3g}" if own else "" for own in typical]),
        Column("95% interval", [f"{t.low:.3g} to {t.high:.3g}" if t else "" for t in typical]),
        Column("choices", list(map(_listed, choices)), False),
    ]


def _listed(choice: Choice) -> str:
    if not choice.typical:
        counted = Counter(map(show, choice.values)).most_common()
        return ", ".join(f"{text} ({count})" for text, count in counted)
    shown = [f"{value:.3g}" for value in np.sort(np.array(choice.values, dtype=float))]
    return f"{shown[0]} to {shown[-1]}" if len(shown) > 6 else ", ".join(shown)


def time_table(view: StudyView, dataset: str) -> Columns:
    """Each method's trials, its sweeps apart. A pack's trials share its time."""
    trials = defaultdict(list)
    for found in view.cells_of(dataset):
        for record in found.records:
            trials[found.cell.method.label].append(record)

    def each(phase: str) -> list[str]:
        taken = ([r.seconds for r in own if r.spec.phase == phase] for own in trials.values())
        return [duration(fmean(seconds)) if seconds else "" for seconds in taken]

    return [
        Column("method", [*trials], False),
        Column("in all", [duration(sum(r.seconds for r in own)) for own in trials.values()]),
        Column("trials", [f"{len(own):,}" for own in trials.values()]),
        Column("a search trial", each("search")),
        Column("a replicate", each("replicate")),
    ]


def _by_size(view: StudyView, dataset: str, sweep: str | None = None) -> list[CellStatus]:
    cells = view.cells_of(dataset, sweep)
    sizes = list(dict.fromkeys(found.cell.axes.get(SIZE) for found in cells))
    return sorted(cells, key=lambda found: sizes.index(found.cell.axes.get(SIZE)))


def _axes(points: list[Values]) -> Columns:
    return [
        Column(
            "per class" if axis == SIZE else short_name(axis),
            [show(at.get(axis, "")) for at in points],
            key=True,
        )
        for axis in dict.fromkeys(axis for point in points for axis in point)
    ]


def _scores(view: StudyView, cells: list[CellStatus]) -> Columns:
    main = view.declared[view.measure]
    scores = [view.score(c, view.measure) for c in cells]
    means = [
        number(main, score.mean) or ("-" if found.state == "done" else found.state)
        for found, score in zip(cells, scores, strict=True)
    ]
    table = [*_places(cells), Column("mean" if view.tested else "best", means)]
    if not view.tested:
        return [
            *table,
            Column("trials", [str(sum(len(s.search) for s in c.splits)) for c in cells]),
        ]
    intervals = [span(main, s) or ("needs splits" if number(main, s.mean) else "") for s in scores]
    replicates = [str(sum(len(s.complete_replicates) for s in found.splits)) for found in cells]
    return [*table, Column("95% interval", intervals), Column("n", replicates)]


def _means(view: StudyView, cells: list[CellStatus], names: list[str]) -> Columns:
    return [
        Column(
            view.declared[name].heading or name, [mean_text(view, found, name) for found in cells]
        )
        for name in dict.fromkeys(names)
        if name != view.measure and view.having(name, cells)
    ]


def mean_text(view: StudyView, found: CellStatus, name: str) -> str:
    mean = number(view.declared[name], view.score(found, name).mean)
    return f"{mean} (no gradient)" if mean and gradient_free(found, name) else mean


def _against_baseline(view: StudyView, cells: list[CellStatus]) -> Columns:
    if not view.declared[view.measure].is_target:
        return []
    texts = defaultdict(list)
    for found in view.comparisons(view.family_in(view.measure)):
        if found.pairs:
            gap = number(found.measure, found.difference.mean, signed=True)
            texts[found.cell.id].append(f"{gap} {found.conclusion}")
    own = [texts[found.cell.id] for found in cells]
    shown = [f"{len(each)} comparisons" if each[1:] else "".join(each) for each in own]
    return [Column(f"against {view.family.baseline}", shown, False)] if any(shown) else []


def _chosen(found: CellStatus) -> str:
    """Where searches chose differently: the range of a number, or each word."""
    parts = []
    for name, short in short_names(found.cell.searched).items():
        values = choice_of(found, name).values
        numbers = ordered(list(filter(is_number, values)))
        if len(numbers) > 1:
            parts.append(f"{short}={show(numbers[0])}..{show(numbers[-1])}")
        elif values:
            parts.append(f"{short}={'|'.join(dict.fromkeys(map(show, values)))}")
    return " ".join(parts)
