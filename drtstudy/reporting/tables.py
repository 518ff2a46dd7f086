"""The tables that people read, the same in the terminal, the report, Markdown and LaTeX."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from drtstudy.analysis.comparisons import Comparison
from drtstudy.analysis.fronts import front_points, is_chosen
from drtstudy.analysis.robustness import gradient_free, levels
from drtstudy.analysis.view import SIZE, StudyView, shares_thresholds
from drtstudy.display.formatting import counts, duration, number, p_value, span
from drtstudy.ledger.status import CellStatus
from drtstudy.settings.forms import Values, show
from drtstudy.study.catalogue import short_name, short_names
from drtstudy.study.extras import StressPlan
from drtstudy.study.family import family_of
from drtstudy.study.plan import Sweep


@dataclass(frozen=True)
class Column:
    heading: str
    texts: list[str]
    numeric: bool = True
    key: bool = False  # it tells a method's rows apart


Table = list[Column]


def beside(view: StudyView, dataset: str | None = None) -> list[str]:
    """The other side of the trade-off: what the search also aimed at, or the measure's own pair."""
    plan, robust = view.plan(dataset), view.robustness(dataset)
    others = [view.clean, robust] if robust else []
    others += view.study.search.metric[1:]
    if view.declared[view.measure].on_pairs and not (plan.stresses or view.study.search.metric[1:]):
        others = ["generalization_gap"]
    if "copies" in view.header.data[plan.name].pools[0]:
        others.append("copies_accuracy")
    others += [own.name for own in plan.own_measures]
    return [name for name in dict.fromkeys(others) if name != view.measure]


def results_table(view: StudyView, dataset: str, settings: bool = True) -> Table:
    cells = _by_size(view.cells_of(dataset))
    table = _scores(view, cells) + _against_baseline(view, cells)
    table += _means(view, cells, beside(view, dataset))
    if view.tested:
        searched = view.study.search.metric[0]
        scores = [view.measures(found).get(f"val_{searched}") for found in cells]
        table.append(Column("validation", [number(view.declared[searched], s) for s in scores]))
    return table + (_settings(cells) if settings else [])


def settings_table(view: StudyView, dataset: str) -> Table:
    cells = [found for found in _by_size(view.cells_of(dataset)) if _chosen(found)]
    return places(cells) + _settings(cells) if cells else []


def _settings(cells: list[CellStatus]) -> Table:
    searched = any(found.cell.searched for found in cells)
    return [Column("chosen settings", list(map(_chosen, cells)), False)] if searched else []


def places(cells: list[CellStatus]) -> Table:
    methods = Column("method", [found.cell.method.label for found in cells], False)
    return [methods, *_axes([found.cell.axes for found in cells])]


def sweep_table(view: StudyView, dataset: str, sweep: Sweep) -> Table:
    cells = _by_size(view.cells_of(dataset, sweep.label))
    paper = ["empirical_loss", "generalization_error"] if shares_thresholds(sweep) else []
    return _scores(view, cells) + _means(view, cells, [*beside(view, dataset), *paper])


def stress_table(view: StudyView, dataset: str, stresses: list[StressPlan]) -> Table:
    cells = _by_size(view.cells_of(dataset))
    names = [m.name for s in stresses for proven in (False, True) for m in levels(s, proven)]
    return places(cells) + _means(view, cells, names)


def front_table(view: StudyView, dataset: str) -> Table:
    """Empty if no front has replicates."""
    cells = _by_size(view.cells_of(dataset)) if view.tested else []
    pairs = [(point, found) for found in cells for point in front_points(found)]
    if not (points := [point for point, _ in pairs]):
        return []
    names = [f"{point.point}{' (chosen)' * is_chosen(point, found)}" for point, found in pairs]
    table = _scores(view, points)
    table.insert(len(places(points)), Column("point", names, False, key=True))
    return table + _means(view, points, beside(view, dataset)) + _settings(points)


def label_noise_table(found: list[Comparison]) -> Table:
    names = Column("method", [c.cell.sweep or c.cell.method.label for c in found], False)
    table = (column for column in comparison_table(found) if column.heading != "baseline")
    return [names if column.heading == "method" else column for column in table]


def comparison_table(found: list[Comparison]) -> Table:
    points = [c.axes for c in found]
    datasets = [Column("data set", [c.cell.dataset for c in found], False)]
    needs = [counts(c.needs) or "no practical size" * (c.conclusion == "unclear") for c in found]
    gaps = [(c.measure, c.difference) for c in found]
    return [
        *(datasets if len(set(datasets[0].texts)) > 1 else []),
        Column("method", [c.cell.method.label for c in found], False),
        Column("baseline", [c.baseline.method.label for c in found], False),
        *_axes(points),
        Column("difference", [number(m, d.mean, signed=True) for m, d in gaps]),
        Column("95% interval", [span(m, d.low, d.high, signed=True) for m, d in gaps]),
        Column("pairs", [_pairs(comparison) for comparison in found]),
        Column("adjusted p", [p_value(c.p_adjusted) for c in found]),
        Column("conclusion", [c.conclusion for c in found], False),
        *([Column("would be settled by", needs, False)] if any(needs) else []),
    ]


def time_table(view: StudyView, dataset: str) -> Table:
    """Each method's trials, its sweeps apart. A pack's trials share its time."""
    cells = [found for found in view.cells_of(dataset) if found.records]
    trials = {
        label: [r for found in cells if found.cell.method.label == label for r in found.records]
        for label in dict.fromkeys(found.cell.method.label for found in cells)
    }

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


def _pairs(found: Comparison) -> str:
    return f"{found.pairs}" + (f" ({found.unpaired} failed)" if found.unpaired else "")


def _by_size(cells: list[CellStatus]) -> list[CellStatus]:
    sizes = list(dict.fromkeys(found.cell.axes.get(SIZE) for found in cells))
    return sorted(cells, key=lambda found: sizes.index(found.cell.axes.get(SIZE)))


def _axes(points: list[Values]) -> Table:
    return [
        Column(
            "per class" if axis == SIZE else short_name(axis),
            [show(at.get(axis, "")) for at in points],
            key=True,
        )
        for axis in dict.fromkeys(axis for point in points for axis in point)
    ]


def _scores(view: StudyView, cells: list[CellStatus]) -> Table:
    main, scores = view.declared[view.measure], [view.score(c, view.measure) for c in cells]
    means = [
        number(main, score.mean) or ("-" if found.state == "done" else found.state)
        for found, score in zip(cells, scores, strict=True)
    ]
    table = [*places(cells), Column("mean" if view.tested else "best", means)]
    if not view.tested:
        return [
            *table,
            Column("trials", [str(sum(len(s.search) for s in c.splits)) for c in cells]),
        ]
    intervals = [
        span(main, s.low, s.high) or ("needs splits" if number(main, s.mean) else "")
        for s in scores
    ]
    counts = [str(sum(len(s.complete_replicates) for s in found.splits)) for found in cells]
    return [*table, Column("95% interval", intervals), Column("n", counts)]


def _means(view: StudyView, cells: list[CellStatus], names: list[str]) -> Table:
    return [
        Column(view.declared[name].heading or name, [_mean(view, found, name) for found in cells])
        for name in dict.fromkeys(names)
        if name != view.measure and any(view.has(found, name) for found in cells)
    ]


def _mean(view: StudyView, found: CellStatus, name: str) -> str:
    mean = number(view.declared[name], view.score(found, name).mean)
    return f"{mean} (no gradient)" if mean and gradient_free(found, name) else mean


def _against_baseline(view: StudyView, cells: list[CellStatus]) -> Table:
    if not view.declared[view.measure].is_target:
        return []
    family, texts = family_of(view.study, metric=view.measure), defaultdict(list)
    for found in (found for found in view.comparisons(family) if found.pairs):
        gap = number(found.measure, found.difference.mean, signed=True)
        texts[found.cell.id].append(f"{gap} {found.conclusion}")
    own = [texts[found.cell.id] for found in cells]
    shown = [f"{len(each)} comparisons" if each[1:] else "".join(each) for each in own]
    return [Column(f"against {family.baseline}", shown, False)] if any(shown) else []


def _chosen(found: CellStatus) -> str:
    """Where searches chose differently: the range of a number, or each word."""
    chosen: list[Values] = [own for status in found.splits for own in status.choices]
    parts = []
    for name, short in short_names(found.cell.searched).items():
        values = [settings[name] for settings in chosen if name in settings]
        numbers = sorted(
            {v for v in values if isinstance(v, int | float) and not isinstance(v, bool)}
        )
        if len(numbers) > 1:
            parts.append(f"{short}={show(numbers[0])}..{show(numbers[-1])}")
        elif values:
            parts.append(f"{short}={'|'.join(dict.fromkeys(map(show, values)))}")
    return " ".join(parts)
