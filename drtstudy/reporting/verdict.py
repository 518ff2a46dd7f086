"""A study's answer with its reasons: which method, how sure, and at what cost.

Validation scores pick the method. Test scores only say how well that pick did.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from drtstudy.analysis.chance import at_chance, chance
from drtstudy.analysis.comparisons import Comparison, paired
from drtstudy.analysis.paired import ALPHA
from drtstudy.analysis.picks import (
    accurate_and_robust,
    pick,
    pick_row,
    rivals_of,
    times_picked,
    well_attacked,
    with_its_peers,
    worth_of_coverage,
    worth_of_learning,
    worth_of_unlabelled,
)
from drtstudy.analysis.robustness import gradient_free, unstressed
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.display.formatting import (
    cell_name,
    enumerated,
    gap,
    points,
    pool_name,
    title,
    with_interval,
)
from drtstudy.display.stresses import stress_in_words
from drtstudy.ledger.status import CellStatus
from drtstudy.ledger.winner import NO_PICK_YET, unfinished_leader
from drtstudy.measures.base import LARGEST_CLASS
from drtstudy.reporting.captions import chance_line
from drtstudy.reporting.certainty import certainty
from drtstudy.reporting.labelling import on_more_labels, on_new_labels
from drtstudy.settings.forms import Value, show
from drtstudy.study.family import Family

MOST_NAMED = 3  # data sets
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
_WORTH = {
    "better": "Metric learning is worth it {}",
    "worse": "Metric learning is not worth it {}",
    "no gain": "Metric learning is not worth it {}, as far as the data shows",
    "unclear": "The data cannot tell whether metric learning is worth it {}",
    "one search": "One search cannot tell whether metric learning is worth it {}",
}
_HELP = {
    "better": "The unlabelled rows help {}",
    "worse": "The unlabelled rows do not help {}",
    "no gain": "The unlabelled rows do not help {}, as far as the data shows",
    "unclear": "The data cannot tell whether the unlabelled rows help {}",
    "one search": "One search cannot tell whether the unlabelled rows help {}",
}
_COVERAGE = {
    "better": "Choosing the labels for coverage helps {}",
    "worse": "Choosing the labels for coverage does not help {}",
    "no gain": "Choosing the labels for coverage does not help {}, as far as the data shows",
    "unclear": "The data cannot tell whether choosing the labels for coverage helps {}",
    "one search": "One search cannot tell whether choosing the labels for coverage helps {}",
}
# What judges each, its answers in words, and the pronoun for what is in question.
_QUESTIONS = (
    (worth_of_learning, _WORTH, "it"),
    (worth_of_unlabelled, _HELP, "them"),
    (worth_of_coverage, _COVERAGE, "it"),
)


def verdict(view: StudyView, dataset: str | None = None) -> list[str]:
    """In paragraphs, for one data set or, by default, for the whole study."""
    names = scored_datasets(view, dataset)
    lacking = why_no_pick(view, names)
    if lacking:
        return [lacking]
    return list(filter(None, _across(view, names) if names[1:] else _within(view, names[0])))


def scored_datasets(view: StudyView, dataset: str | None) -> list[str]:
    names = [dataset] if dataset else [plan.name for plan in view.study.datasets]
    return [name for name in names if view.scored(name)]


def why_no_pick(view: StudyView, datasets: list[str]) -> str:
    """Empty if each of these has one."""
    for name in datasets:
        leader = unfinished_leader(view.header, view.cells_of(name))
        if leader:
            return NO_PICK_YET.format(leader.cell.name)
    return "" if datasets else "No method has a result yet."


def opening(view: StudyView) -> str:
    return "So far, with the study unfinished, validation" if view.remaining else "Validation"


def _within(view: StudyView, dataset: str) -> list[str]:
    best = pick(view, dataset)
    name = cell_name(best.cell)
    size = best.cell.axes.get(SIZE)
    sizes = view.sizes(dataset)
    rivals = rivals_of(view, best)
    where = f" with {per_class(size)}" if sizes[1:] else ""
    where += f" on {dataset}" if view.several_datasets else ""
    first = [f"{opening(view)} picks {name}{where}.", *_its_score(view, best)]
    choosing = pick_row(view, dataset)
    if choosing and view.has(choosing, view.family.metric):
        first += _of_the_choosing(view, choosing, best)
    tied = [cell_name(c.cell) for c in rivals if abs(view.merit(c) - view.merit(best)) < 1e-12]
    if tied:
        first.append(f"On validation, {name} is tied with {enumerated(tied)}.")
    if best.failed_replicates:
        first.append(f"{best.failed_replicates} of the replicates of {name} failed.")
    if best.state == "failed":
        first.append(f"In some split, {name} has no result.")
    paragraphs = [" ".join(first), on_new_labels(view)]
    if view.has(best, view.family.metric):
        if view.tested:
            paragraphs.append(certainty(view, best, rivals, view.family))
            paragraphs += [_worth(*found) for found in worth_of(view, dataset, size)]
        paragraphs += _robustness(view, best, rivals)
    elsewhere = []
    for each in reversed(sizes):
        other = pick(view, dataset, each)
        if cell_name(other.cell) != name and other.state == "done":
            elsewhere.append(f"With {per_class(each)}, validation picks {cell_name(other.cell)}.")
    return [*paragraphs, " ".join(elsewhere), on_more_labels(view, dataset)]


def _its_score(view: StudyView, best: CellStatus) -> Iterator[str]:
    metric = view.declared[view.family.metric]
    if not view.has(best, metric.name):
        yield f"It has no {title(metric)} to show."
        return
    score = view.score(best, metric.name)
    value = with_interval(metric, score, "95% interval ")
    yield f"Its {pool_name(view)} {title(metric)} is {value}."
    if not view.tested:
        yield "That is the best of a search, and so optimistic."
    level = chance(view, best.cell.dataset, metric.name)
    if level:
        yield chance_line(metric, level)
        yield from against_chance(view, best)[1:]
    if not view.tested:
        yield "With `replicates` above 0, the methods are compared on test data."


def against_chance(view: StudyView, best: CellStatus) -> list[str]:
    """What chance scores, and that the pick is no better. Empty if it is."""
    metric = view.declared[view.family.metric]
    level = chance(view, best.cell.dataset, metric.name)
    if not (level and at_chance(view, best, metric.name, level)):
        return []
    ahead = metric.sign * (view.score(best, metric.name).mean - level.rate) > 1e-9
    sentences = [
        chance_line(metric, level),
        f"So {cell_name(best.cell)} does not {'clearly ' * ahead}beat that.",
    ]
    even = 1 / len(view.header.data[best.cell.dataset].classes)
    if level.by == LARGEST_CLASS and level.rate > 1.5 * even:
        sentences.append("With classes this unequal, set search.metric to balanced_brier.")
    return sentences


def _of_the_choosing(view: StudyView, choosing: CellStatus, best: CellStatus) -> list[str]:
    if times_picked(choosing.splits, best.cell) == len(choosing.splits):
        return []
    metric = view.family.metric
    expected = with_interval(view.declared[metric], view.score(choosing, metric))
    return [f"On new data, expect {expected}, which is the score when each split picks for itself."]


def worth_of(view: StudyView, dataset: str, size: Value) -> Iterator[tuple[str, str, Comparison]]:
    """For each question that the study can take up: its answer, its pronoun and its test."""
    for judge, words, pronoun in _QUESTIONS:
        worth = judge(view, view.at_size(dataset, size))
        if worth:
            yield words[worth[0]], pronoun, worth[1]


def _worth(answer: str, it: str, found: Comparison) -> str:
    one = cell_name(found.cell)
    other = cell_name(found.baseline)
    sides = f"On validation, the best with {it} is {one}, and the best without {it} is {other}."
    if found.splits > 1:
        sides = (
            f"Each split picks its best with {it} and without {it}, most often {one} and {other}."
        )
    difference = f"With {it}, the test {title(found.measure)} changes by {gap(found)}."
    return f"{answer.format('here')}. {sides} {difference}"


def _robustness(view: StudyView, best: CellStatus, rivals: list[CellStatus]) -> list[str]:
    stress = view.robustness(best.cell.dataset)
    if not stress:
        return []
    own = ""
    if view.has(best, stress):
        own = _under_stress(view, best, stress)
        if view.tested and rivals and stress != view.family.metric:
            own += f" {certainty(view, best, rivals, view.family_in(stress))}"
    return [own, _other_pick(view, with_its_peers(view, best, stress), stress)]


def _under_stress(view: StudyView, best: CellStatus, stress: str) -> str:
    name = cell_name(best.cell)
    shown = view.clean if stress == view.family.metric else stress  # the opening gave the other
    measure = view.declared[shown]
    score = with_interval(measure, view.score(best, shown))
    if shown != stress:
        sentence = f"Without stress, the {title(measure)} of {name} is {score}."
        return sentence if view.has(best, shown) else ""
    meaning = f"The stress {stress} is {stress_in_words(view, best.cell.dataset, stress)}."
    doubt = ", by an attack without gradients" * gradient_free(best, stress)
    return f"{meaning} The {title(measure)} is {score} for {name}{doubt}."


def among(cells: list[CellStatus], stress: str) -> str:
    """Narrows a sentence to those of `cells` that were compared under the stress."""
    some_left_out = len(well_attacked(cells, stress)) < len(cells)
    return " among the methods that can be attacked well" * some_left_out


def _other_pick(view: StudyView, cells: list[CellStatus], stress: str) -> str:
    """Whether validation finds the same one of `cells` the most accurate and the most robust."""
    picks = accurate_and_robust(view, cells, stress)
    if not picks:
        return ""
    accurate, robust = (cell_name(found.cell) for found in picks)
    lead = f"On validation{among(cells, stress)}"
    if accurate == robust:
        return f"{lead}, {robust} scores highest both without stress and under {stress}."
    split = f"{lead}, {accurate} scores highest without stress, but {robust} under {stress}."
    if not view.tested:
        return split
    gain, cost = (paired(view.ledger, picks[1], picks[0], name) for name in (stress, view.clean))
    confirmed = gain.measure.sign * gain.difference.mean > 0 and gain.difference.p < ALPHA
    doubt = ""
    if not confirmed:
        doubt = " That does not confirm a lead."
    elif gain.one_search:
        doubt = " That does not confirm a lead, since another search could reverse it."
    return (
        f"{split} On the test rows, {robust} differs from {accurate} by {gap(gain)} under that "
        f"stress.{doubt} Without the stress, the difference is {gap(cost)}."
    )


def _across(view: StudyView, names: list[str]) -> list[str]:
    picks = {name: pick(view, name) for name in names}
    counted = _counted(view, view.family) or "There is no paired comparison on test data."
    first = " ".join(filter(None, [picks_across(view, picks), counted, idle_picks(view, picks)]))
    return [first, *worth_across(view, names), *_losses(view, picks)]


def picks_across(view: StudyView, picks: dict[str, CellStatus]) -> str:
    wins = defaultdict(list)
    for name, best in picks.items():
        wins[best.cell.method.label].append(name)
    commonest = sorted(wins.items(), key=lambda item: -len(item[1]))
    return f"{opening(view)} picks {on_datasets(view, dict(commonest))}."


def on_datasets(view: StudyView, places: dict[str, list[str]]) -> str:
    """Each phrase, and the data sets on which it holds. A few are named, and more are counted."""
    total = len(view.study.datasets)
    if total <= MOST_NAMED:
        return ", and ".join(f"{words} on {enumerated(names)}" for words, names in places.items())
    shares = enumerated([f"{words} on {len(names)}" for words, names in places.items()])
    return f"{shares} of the {total} data sets"


def idle_picks(view: StudyView, picks: dict[str, CellStatus]) -> str:
    clean = view.clean
    idle = [n for n, best in picks.items() if at_chance(view, best, clean, chance(view, n, clean))]
    return f"On {enumerated(idle)}, the pick does not clearly beat chance." if idle else ""


def worth_across(view: StudyView, names: list[str]) -> Iterator[str]:
    for judge, answers, _ in _QUESTIONS:
        places = defaultdict(list)
        for name in names:
            worth = judge(view, view.at_size(name))
            if worth:
                places[worth[0]].append(name)
        yield " ".join(
            words.format(f"on {enumerated(places[answer])}") + "."
            for answer, words in answers.items()
            if places[answer]
        )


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
        losses = {c.cell.dataset: view.lost(c, stress) for c in view.having(stress, picks.values())}
        if losses:
            worst = max(losses, key=losses.__getitem__)
            clean = view.declared[unstressed(view.declared[stress])]
            lost = f"{points(clean, max(losses[worst], 0))} of {title(clean)}"
            yield f"The stress {stress} costs those picks up to {lost}, on {worst}."
        if stress != view.family.metric:
            yield _counted(view, view.family_in(stress))


def per_class(size: Value) -> str:
    return "all the labels" if size == "all" else f"{show(size)} labels per class"
