"""A study's answer in a few sentences: which method, how sure, and at what cost.

Validation scores pick the method. Test scores only say how well that pick did.
"""

from collections import Counter
from collections.abc import Iterator

from drtstudy.analysis.chance import beats, chance, chance_in_words
from drtstudy.analysis.summary import cell_measures
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.display.formatting import cell_name, enumerated, number, span, title
from drtstudy.ledger.status import CellStatus
from drtstudy.ledger.winner import NO_PICK_YET, ranked, unfinished_leader
from drtstudy.measures.base import LARGEST_CLASS
from drtstudy.reporting.certainty import certainty
from drtstudy.reporting.stress_verdict import other_pick, under_stress
from drtstudy.reporting.worth import worth, worth_across
from drtstudy.settings.forms import Value, show
from drtstudy.study.family import Family, family_of

_COUNTED = {
    "better": "the other method is better",
    "worse": "the baseline is better",
    "ahead": "the settings that one search chose for the other method are ahead",
    "behind": "the settings that one search chose for the other method are behind",
    "equivalent": "the two are equivalent",
    "level": "the settings of one search are level",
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
    for name in names:
        if leader := unfinished_leader(view.header, view.cells_of(name)):
            return [NO_PICK_YET.format(leader.cell.name)]
    paragraphs = _across(view, names) if names[1:] else _within(view, names[0])
    unfinished = any(cell.remaining for cell in view.cells)
    opening = "So far, with the study unfinished, validation" if unfinished else "Validation"
    return [f"{opening} picks {paragraphs[0]}", *filter(None, paragraphs[1:])]


def pick(view: StudyView, dataset: str, size: Value = None) -> CellStatus:
    return ranked(
        view.header, view.scored(dataset) if size is None else view.at_size(dataset, size)
    )[0]


def has_pick(view: StudyView, dataset: str | None) -> bool:
    return bool(view.scored(dataset)) and not unfinished_leader(view.header, view.cells_of(dataset))


def _within(view: StudyView, dataset: str) -> list[str]:
    best, sizes = pick(view, dataset), view.sizes(dataset)
    size, name = best.cell.axes.get(SIZE), cell_name(best)
    leaders = view.leaders(view.at_size(dataset, size))
    rivals = [cell for cell in leaders if cell.cell.method.label != best.cell.method.label]
    where = f" with {_per_class(size)}" if sizes[1:] else ""
    where += f" on {dataset}" if view.study.datasets[1:] else ""
    opening = [f"{name}{where}.", *_its_score(view, best)]
    opening += _picked_in_each_split(view, best)
    if tied := _tied(view, best, rivals):
        opening.append(f"On validation, {name} is tied with {enumerated(tied)}.")
    if failed := best.failed_replicates:
        opening.append(f"{failed} of the replicates of {name} failed.")
    if best.state == "failed":
        opening.append(f"In some split, {name} has no result.")
    elsewhere = [
        f"With {_per_class(each)}, validation picks {cell_name(other)}."
        for each in reversed(sizes)
        if cell_name(other := pick(view, dataset, each)) != name and other.state == "done"
    ]
    if not view.has(best, view.family.metric):
        return [" ".join(opening), " ".join(elsewhere)]
    tests = (
        [certainty(view, best, rivals, view.family), worth(view, leaders)] if view.tested else []
    )
    return [" ".join(opening), *tests, *_robustness(view, best, rivals), " ".join(elsewhere)]


def _its_score(view: StudyView, best: CellStatus) -> Iterator[str]:
    metric = view.declared[view.family.metric]
    if not view.has(best, metric.name):
        yield f"It has no {title(metric)} to show."
        return
    score, pool = view.score(best, metric.name), "test" if view.tested else "validation"
    interval = span(metric, score.low, score.high)
    value = number(metric, score.mean) + "%" * metric.share
    yield f"Its {pool} {title(metric)} is {value}{interval and f' (95% interval {interval})'}."
    if not view.tested:
        yield "That is the best of a search, and so optimistic."
    if level := chance(view, best.cell.dataset, metric.name):
        yield chance_in_words(view, best.cell.dataset, metric.name)
        if not beats(view, best, metric.name, level.rate):
            ahead = metric.sign * (score.mean - level.rate) > 1e-9
            yield f"So {cell_name(best)} does not {'clearly ' * ahead}beat that."
            even = 1 / len(view.header.data[best.cell.dataset].classes)
            if level.by == LARGEST_CLASS and level.rate > 1.5 * even:
                yield "With classes this unequal, set search.metric to balanced_accuracy."
    if not view.tested:
        yield "With `replicates` above 0, the methods are compared on test data."


def _picked_in_each_split(view: StudyView, best: CellStatus) -> list[str]:
    """One split's test rows validate in the others, so they had a say in the overall pick."""
    cells = view.at_size(best.cell.dataset, best.cell.axes.get(SIZE))
    if not (view.tested and best.splits[1:] and all(cell.state == "done" for cell in cells)):
        return []
    picks = [
        ranked(view.header, [CellStatus(status.cell, [status], None) for status in split])[0]
        for split in zip(*(cell.splits for cell in cells), strict=True)
    ]
    metric = view.declared[view.family.metric]
    scores = cell_measures(view.ledger, [found.splits[0] for found in picks])
    key = f"test_{metric.name}"
    if all(found.cell == best.cell for found in picks) or f"{key}_ci_low" not in scores:
        return []
    value = number(metric, scores[key]) + "%" * metric.share
    interval = span(metric, scores[f"{key}_ci_low"], scores[f"{key}_ci_high"])
    return [
        f"On new data, expect {value} ({interval}), which is what picking scores when each split "
        "picks for itself."
    ]


def _robustness(view: StudyView, best: CellStatus, rivals: list[CellStatus]) -> list[str]:
    if not (stress := view.robustness(best.cell.dataset)):
        return []
    family = family_of(view.study, metric=stress)
    tested = view.tested and rivals and family != view.family and view.has(best, stress)
    tests = certainty(view, best, rivals, family) if tested else ""
    own = f"{under_stress(view, best, stress)} {tests}".strip()
    return [own, other_pick(view, best, rivals, stress)]


def _across(view: StudyView, names: list[str]) -> list[str]:
    picks = {name: pick(view, name) for name in names}
    wins = Counter(best.cell.method.label for best in picks.values())
    shares = enumerated([f"{label} on {count}" for label, count in wins.most_common()])
    counted = _counted(view, view.family) or "There is no paired comparison on test data."
    return [
        f"{shares} of the {len(names)} data sets. {counted}{_at_chance(view, picks)}",
        worth_across(view, names),
        *_losses(view, picks),
    ]


def _at_chance(view: StudyView, picks: dict[str, CellStatus]) -> str:
    names = [
        name
        for name, best in picks.items()
        if view.has(best, view.clean)
        and (level := chance(view, name, view.clean))
        and not beats(view, best, view.clean, level.rate)
    ]
    return f" On {enumerated(names)}, the pick does not clearly beat chance." if names else ""


def _counted(view: StudyView, family: Family) -> str:
    counts = Counter(
        c.conclusion for c in view.comparisons(family) if c.pairs or family == view.family
    )
    parts = [f"{words} in {counts[key]}" for key, words in _COUNTED.items() if counts[key]]
    where = "" if family == view.family else f" under {family.metric}"
    tests = f"{counts.total()} paired comparisons against {family.baseline}{where}"
    return f"Of {tests}, {enumerated(parts)}." if counts else ""


def _losses(view: StudyView, picks: dict[str, CellStatus]) -> Iterator[str]:
    for stress in filter(None, dict.fromkeys(map(view.robustness, picks))):
        measure = view.declared[stress]
        clean = view.declared["balanced_accuracy" if measure.per_class else "accuracy"]
        losses = {
            name: view.score(best, clean.name).mean - view.score(best, stress).mean
            for name, best in picks.items()
            if view.has(best, stress)
        }
        if worst := max(losses, key=losses.__getitem__, default=None):
            lost = f"{number(measure, max(losses[worst], 0))} points of {title(clean)}"
            yield f"The stress {stress} costs those picks up to {lost}, on {worst}."
        if stress != view.family.metric:
            yield _counted(view, family_of(view.study, metric=stress))


def _per_class(size: Value) -> str:
    return "all the labels" if size == "all" else f"{show(size)} labels per class"


def _tied(view: StudyView, best: CellStatus, rivals: list[CellStatus]) -> list[str]:
    return [cell_name(cell) for cell in rivals if abs(view.merit(cell) - view.merit(best)) < 1e-12]
