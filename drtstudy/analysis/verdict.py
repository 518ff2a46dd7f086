"""A study's answer in a few sentences: which method, how sure, and at what cost.

Validation scores pick the method. Test scores only say how well that pick did.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from drtstudy.analysis.comparisons import Comparison
from drtstudy.analysis.formatting import at_point, cell_name, enumerated, number, span, title
from drtstudy.analysis.paired import ALPHA
from drtstudy.analysis.stress_verdict import other_pick, under_stress
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.analysis.worth import worth, worth_across
from drtstudy.ledger.status import CellStatus
from drtstudy.ledger.winner import ranked
from drtstudy.settings.forms import Value, show
from drtstudy.study.family import Family, family_of
from drtstudy.study.targets import UNDER_NOISE

_COUNTED = {
    "better": "the other method is better",
    "worse": "the baseline is better",
    "unclear": "the data cannot separate the two",
    "equal": "the results are identical",
    "untested": "no test was possible",
}


def verdict(view: StudyView, dataset: str | None = None) -> list[str]:
    """In paragraphs, for one data set or, by default, for the whole study."""
    names = [dataset] if dataset else [plan.name for plan in view.study.datasets]
    names = [name for name in names if view.scored(name)]
    if not names:
        return ["No method has a result yet."]
    sentences = _across(view, names) if names[1:] else _within(view, names[0])
    unfinished = any(cell.remaining for cell in view.cells)
    opening = "So far, with the study unfinished, validation" if unfinished else "Validation"
    return [f"{opening} picks {' '.join(sentences[:2])}", *filter(None, sentences[2:])]


def pick(view: StudyView, dataset: str, size: Value = None) -> CellStatus:
    return ranked(
        view.header, view.scored(dataset) if size is None else view.at_size(dataset, size)
    )[0]


def _within(view: StudyView, dataset: str) -> list[str]:
    best, metric, sizes = (
        pick(view, dataset),
        view.declared[view.family.metric],
        view.sizes(dataset),
    )
    size = best.cell.axes.get(SIZE)
    leaders = view.leaders(view.at_size(dataset, size))
    rivals = [cell for cell in leaders if cell.cell.method.label != best.cell.method.label]
    where = f" with {_per_class(size)}" if sizes[1:] else ""
    others = [
        f"{cell_name(other)} with {show(each)}"
        for each in reversed(sizes)
        if cell_name(other := pick(view, dataset, each)) != cell_name(best)
        and other.state != "failed"
    ]
    where += f" (but {enumerated(others)})" if others else ""
    where += f" on {dataset}" if view.study.datasets[1:] else ""
    remarks = [f"tied with {enumerated(tied)}"] if (tied := _tied(view, best, rivals)) else []
    remarks += [f"though {n} of its replicates failed"] if (n := best.failed_replicates) else []
    remarks += ["though it has no result in some split"] if best.state == "failed" else []
    opening = ", ".join([f"{cell_name(best)}{where}", *remarks])
    if not view.has(best, metric.name):
        return [f"{opening}.", f"It has no {title(metric)} to show."]
    score, unit = view.score(best, metric.name), "%" if metric.share else ""
    value = f"{number(metric, score.mean)}{unit}"
    if not view.tested:
        return [
            f"{opening}, at {value} {title(metric)}.",
            "That is the best of a search, and so optimistic: with `replicates` above 0, the "
            "methods are compared on test data.",
            *_robustness(view, best, rivals),
        ]
    interval = span(metric, score.low, score.high)
    value += f" (95% interval {interval})" if interval else ""
    return [
        f"{opening}; its test {title(metric)} is {value}.",
        _certainty(view, best, rivals, view.family),
        worth(view, leaders),
        *_robustness(view, best, rivals),
    ]


def _certainty(view: StudyView, best: CellStatus, rivals: list[CellStatus], family: Family) -> str:
    # For each method, the comparison nearest to the pick: of it, against it, or of the leaders.
    leading, chosen, found = {cell.cell.id for cell in (best, *rivals)}, best.cell, []
    near = [c for c in view.comparisons(family) if c.cell.dataset == chosen.dataset]
    near = [c for c in near if c.cell.axes.get(SIZE) == chosen.axes.get(SIZE)]
    for method in family.methods:
        own = [c for c in near if c.cell.method.label == method]
        own.sort(
            key=lambda c: (
                chosen.id not in (c.cell.id, c.baseline.id),
                c.cell.id not in leading,
                c.baseline.id not in leading,
            )
        )
        found += own[:1]
    if not found:
        return "There is no paired comparison at this point of the study."
    baseline, metric = family.baseline, view.declared[family.metric]
    unit = " points" if metric.share else ""
    own = [
        c for c in found if c.cell is best.cell and c.conclusion in ("better", "worse", "unclear")
    ]
    groups: dict[str, list[Comparison]] = defaultdict(list)
    for comparison in (comparison for comparison in found if comparison not in own):
        groups[comparison.conclusion].append(comparison)

    def names(conclusion: str, last: str = "and") -> str:
        return enumerated([_side(comparison) for comparison in groups[conclusion]], last)

    clauses = []
    for pair in own:
        gap = pair.difference
        meaning = (
            "the data cannot separate from chance"
            if pair.conclusion == "unclear"
            else f"is reliably {pair.conclusion}"
        )
        clauses.append(
            f"{_side(pair)} differs by {number(metric, gap.mean, True)}{unit} "
            f"({span(metric, gap.low, gap.high, True)}), which {meaning}"
        )
    for conclusion in filter(groups.get, ("better", "worse")):
        gaps = [number(metric, abs(c.difference.mean)) for c in groups[conclusion]]
        verb = "are" if gaps[1:] else "is"
        clauses.append(f"{names(conclusion)} {verb} {conclusion} by {enumerated(gaps)}{unit}")
    if groups["equal"]:
        clauses.append(f"{names('equal')} gave identical results")
    if groups["unclear"]:
        clauses.append(f"the data cannot separate {names('unclear', 'or')} from {baseline}")
    if groups["untested"]:
        paired = all(comparison.pairs for comparison in groups["untested"])
        needs = "several splits" if paired else f"results of both it and {baseline}"
        if not all(comparison.comparable for comparison in groups["untested"]):
            needs = "gradients for the attack"
        clauses.append(f"a test of {names('untested', 'or')} needs {needs}")
    lost = any(c.conclusion == "unclear" and c.difference.p < ALPHA for c in found)
    allowing = f" and allowing for {len(view.comparisons(family))} tests" if lost else ""
    where = "" if family == view.family else " under that stress"
    return f"Paired against {baseline}{where}{allowing}, {'; '.join(clauses)}."


def _robustness(view: StudyView, best: CellStatus, rivals: list[CellStatus]) -> list[str]:
    if not view.plan(best.cell.dataset).stresses:
        return [_under_noise(view, best, rivals)]
    family = family_of(view.study, metric=view.robustness(best.cell.dataset))
    tested = view.tested and rivals and family != view.family and view.has(best, family.metric)
    certainty = _certainty(view, best, rivals, family) if tested else ""
    return [f"{under_stress(view, best)} {certainty}".strip(), other_pick(view, best, rivals)]


def _under_noise(view: StudyView, best: CellStatus, rivals: list[CellStatus]) -> str:
    noisy, measure = UNDER_NOISE, view.declared[UNDER_NOISE]
    if not view.has(best, noisy):
        return ""
    clean, left = (view.score(best, name).mean for name in (view.accuracy, noisy))
    before, after = (f"{number(measure, value)}%" for value in (clean, left))
    change = f"{'rises' if left > clean else 'falls'} from {before} to {after}"
    change = f"stays at {after}" if before == after else change
    what = f"the {title(view.declared[view.accuracy])} of {cell_name(best)}"
    own = f"Under input noise, {what} {change}{_bounds(view, best)}"
    others = [(view.score(c, noisy).mean, c) for c in rivals if view.has(c, noisy)]
    if not others:
        return f"{own}."
    most, sturdiest = max(others, key=lambda pair: pair[0])
    if most > left:
        kept = f"{number(measure, most)}%{_bounds(view, sturdiest)}"
        return f"{own}, while {cell_name(sturdiest)} keeps {kept}."
    return f"{own}, and no other method's pick keeps more."


def _bounds(view: StudyView, cell: CellStatus) -> str:
    score = view.score(cell, UNDER_NOISE)
    interval = span(view.declared[UNDER_NOISE], score.low, score.high)
    return interval and f" ({interval})"


def _across(view: StudyView, names: list[str]) -> list[str]:
    picks = {name: pick(view, name) for name in names}
    wins = Counter(best.cell.method.label for best in picks.values())
    shares = enumerated([f"{label} on {count}" for label, count in wins.most_common()])
    return [
        f"{shares} of the {len(names)} data sets.",
        _counted(view, view.family) or "There is no paired comparison on test data.",
        worth_across(view, names),
        *_losses(view, picks),
    ]


def _counted(view: StudyView, family: Family) -> str:
    counts = Counter(
        c.conclusion for c in view.comparisons(family) if c.pairs or family == view.family
    )
    parts = [f"{words} in {counts[key]}" for key, words in _COUNTED.items() if counts[key]]
    where = "" if family == view.family else f" under {family.metric}"
    tests = f"{counts.total()} paired comparisons against {family.baseline}{where}"
    return f"Of {tests}, {enumerated(parts)}." if counts else ""


def _losses(view: StudyView, picks: dict[str, CellStatus]) -> Iterator[str]:
    for stress in dict.fromkeys(map(view.robustness, picks)):
        measure = view.declared[stress]
        clean = view.declared["balanced_accuracy" if measure.per_class else view.accuracy]
        losses = {
            name: view.score(best, clean.name).mean - view.score(best, stress).mean
            for name, best in picks.items()
            if view.has(best, stress)
        }
        if worst := max(losses, key=losses.__getitem__, default=None):
            cause = "Input noise" if stress == UNDER_NOISE else f"The stress {stress}"
            lost = f"{number(measure, max(losses[worst], 0))} points of {title(clean)}"
            yield f"{cause} costs those picks up to {lost}, on {worst}."
        if stress not in (UNDER_NOISE, view.family.metric):
            yield _counted(view, family_of(view.study, metric=stress))


def _side(found: Comparison) -> str:
    point = at_point("", found.axes)
    return found.cell.method.label + (f" at{point}" if point else "")


def _per_class(size: Value) -> str:
    return "all the labels" if size == "all" else f"{show(size)} labels per class"


def _tied(view: StudyView, best: CellStatus, rivals: list[CellStatus]) -> list[str]:
    return [cell_name(cell) for cell in rivals if abs(view.merit(cell) - view.merit(best)) < 1e-12]
