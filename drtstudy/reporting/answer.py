"""The short answer, which ends `run` and `fit` and opens the report.

It says less than the verdict, and never more.
"""

from collections import defaultdict
from collections.abc import Iterator

from drtstudy.analysis.comparisons import Comparison, against_best
from drtstudy.analysis.picks import (
    accurate_and_robust,
    has_pick,
    pick,
    pick_row,
    rivals_of,
    with_its_peers,
)
from drtstudy.analysis.robustness import gradient_free
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.display.formatting import (
    cell_name,
    counts,
    enumerated,
    gap,
    number,
    points,
    pool_name,
    title,
    with_interval,
)
from drtstudy.display.stresses import stress_in_words, stressed_title
from drtstudy.ledger.status import CellStatus
from drtstudy.ledger.winner import ranked
from drtstudy.reporting import verdict
from drtstudy.reporting.certainty import nearest_comparisons, why_unclear
from drtstudy.reporting.labelling import on_new_labels
from drtstudy.study.targets import is_stress

PICK = "Pick"
HOW_SURE = "How sure"
TRADE_OFF = "Trade-off"
ALSO = "Also"
_ONE_SEARCH = "Another search could reverse that, and `search.repeats` would tell."
_OPTIMISTIC = "The best of a search is optimistic. Set `replicates` above 0 for a test score."
_NO_STRESS = "Unknown, since the study has no `stress` to test robustness with."
# Of the pick, against the baseline.
_CONCLUSIONS = {
    "better": "It is reliably better than {other}: {gap}.",
    "worse": "On the test rows it is reliably worse than {other}: {gap}.",
    "ahead": "Its chosen settings are ahead of {other}: {gap}.",
    "behind": "On the test rows its chosen settings are behind {other}: {gap}.",
    "equal": "It gave the same results as {other}.",
    "equivalent": "It is equivalent to {other}, within {margin}.",
    "level": "Its chosen settings are level with {other}, within {margin}.",
    "unclear": "Its difference from {other}, is {gap}. {doubt}",
    "untested": "It could not be tested against {other}.",
}


def answer(view: StudyView, dataset: str | None = None) -> dict[str, str]:
    """Paragraphs by their headings, for one data set or, by default, for the whole study."""
    names = verdict.scored_datasets(view, dataset)
    lacking = verdict.why_no_pick(view, names)
    if lacking:
        return {PICK: lacking}
    if view.several_datasets and not dataset:
        parts = _across(view, names)
    else:
        parts = _within(view, names[0])
    texts = {heading: " ".join(filter(None, sentences)) for heading, sentences in parts.items()}
    return {heading: text for heading, text in texts.items() if text}


def _within(view: StudyView, dataset: str) -> dict[str, list[str]]:
    best = pick(view, dataset)
    size = best.cell.axes.get(SIZE)
    rivals = rivals_of(view, best)
    where = f" with {verdict.per_class(size)}" if view.sizes(dataset)[1:] else ""
    picked = f"{verdict.opening(view)} picks {cell_name(best.cell)}{where}."
    worth = [words.format("here") + "." for words, _, _ in verdict.worth_of(view, dataset, size)]
    return {
        PICK: [picked, *_score(view, best)],
        HOW_SURE: list(_how_sure(view, best, rivals)),
        TRADE_OFF: list(_trade_off(view, best)),
        ALSO: [*worth, on_new_labels(view, briefly=True)],
    }


def _score(view: StudyView, best: CellStatus) -> Iterator[str]:
    metric = view.declared[view.family.metric]
    if not view.has(best, metric.name):
        yield f"It has no {title(metric)} to show."
        return
    the = "The"
    what = title(metric)
    if is_stress(view.study, metric.name):
        the = f"Under {stress_in_words(view, best.cell.dataset, metric.name)}, the"
        what = stressed_title(view, metric.name)
    own = view.score(best, metric.name)
    choosing = pick_row(view, best.cell.dataset)
    if choosing and view.has(choosing, metric.name):
        expected = with_interval(metric, view.score(choosing, metric.name), "95% interval ")
        yield f"{the} {what} to expect on new data is {expected}."
        alone = number(metric, own.mean)
        if alone != number(metric, view.score(choosing, metric.name).mean):
            yield (
                "That is the score when each split picks for itself. "
                f"Of {cell_name(best.cell)} alone it is {alone}{'%' * metric.share}."
            )
    else:
        yield f"{the} {pool_name(view)} {what} is {with_interval(metric, own, '95% interval ')}."
    yield from verdict.against_chance(view, best)


def _how_sure(view: StudyView, best: CellStatus, rivals: list[CellStatus]) -> Iterator[str]:
    if not view.tested:
        yield _OPTIMISTIC
        return
    if not view.has(best, view.family.metric):
        return
    if not rivals:
        yield "No other method has a result to compare it with."
        return
    found = nearest_comparisons(view, best, rivals, view.family)
    own = next((each for each in found if each.cell is best.cell), None)
    against_it = [each for each in found if each.baseline.id == best.cell.id]
    said = []
    if own:
        said.append(own)
        yield _against_the_baseline(view, own)
    elif against_it:
        said += against_it
        yield _as_the_baseline(against_it)
    runner_up = ranked(view.header, rivals)[0]
    if not any(runner_up.cell.id in (each.cell.id, each.baseline.id) for each in said):
        # The study did not declare this comparison, so it is one of all possible pairs.
        others = against_best(view.ledger, rivals, best, view.family.metric)
        said.append(others[rivals.index(runner_up)])
        yield _of_the_runner_up(said[-1])
    if any(each.conclusion in ("ahead", "behind", "level") for each in said):
        yield _ONE_SEARCH
    elif own and own.needs:
        yield f"About {counts(own.needs)} would settle it against {cell_name(own.baseline)}."


def _against_the_baseline(view: StudyView, found: Comparison) -> str:
    sentence = _CONCLUSIONS[found.conclusion].format(
        other=f"the baseline, {cell_name(found.baseline)}",
        gap=gap(found),
        margin=points(found.measure, found.margin),
        doubt=why_unclear(found, len(view.comparisons())),
    )
    small = found.separated and found.within_margin
    return sentence + " That is less than the margin that matters." * small


def _as_the_baseline(found: list[Comparison]) -> str:
    """Where the pick is what the others are compared with."""

    def named(*conclusions: str) -> list[str]:
        return [cell_name(each.cell) for each in found if each.conclusion in conclusions]

    sentences = {
        "On the test rows it is reliably worse than {}.": named("better"),
        "On the test rows its chosen settings are behind {}.": named("ahead"),
        "It is reliably better than {}.": named("worse"),
        "Its chosen settings are ahead of {}.": named("behind"),
        "The data cannot separate it from {}.": named("unclear"),
        "It is within the margin of {}.": named("equivalent", "level"),
        "It gave the same results as {}.": named("equal"),
        "It could not be tested against {}.": named("untested"),
    }
    said = (words.format(_few(names)) for words, names in sentences.items() if names)
    return " ".join(["It is the baseline.", *said])


def _few(names: list[str]) -> str:
    return f"{len(names)} other methods" if len(names) > 3 else enumerated(names)


def _of_the_runner_up(found: Comparison) -> str:
    """`found` is the runner-up's score minus the pick's."""
    other = f"the runner-up, {cell_name(found.cell)}"
    return {
        "better": f"On the test rows it is reliably worse than {other}.",
        "ahead": f"On the test rows its chosen settings are behind {other}.",
        "worse": f"It is reliably better than {other}.",
        "behind": f"Its chosen settings are ahead of {other}.",
        "equal": f"It gave the same results as {other}.",
        "equivalent": f"It is equivalent to {other}.",
        "level": f"Its chosen settings are level with {other}.",
        "unclear": f"The data cannot separate it from {other}.",
        "untested": f"It could not be tested against {other}.",
    }[found.conclusion]


def _trade_off(view: StudyView, best: CellStatus) -> Iterator[str]:
    dataset = best.cell.dataset
    stress = view.robustness(dataset)
    if not (stress and view.has(best, stress)):
        yield _why_unknown(view)
        return
    shown = view.clean if stress == view.family.metric else stress  # the pick's line has the other
    if view.has(best, shown):
        measure = view.declared[shown]
        score = number(measure, view.score(best, shown).mean) + "%" * measure.share
        if shown == stress:
            under = stress_in_words(view, dataset, stress)
            yield f"Under {under}, its {stressed_title(view, stress)} is {score}."
        else:
            yield f"Without that stress, its {title(measure)} is {score}."
    if gradient_free(best, stress):
        yield "It is hard to attack well, so the figure under attack may be far too high."
    peers = with_its_peers(view, best, stress)
    picks = accurate_and_robust(view, peers, stress)
    if not picks:
        return
    accurate, robust = picks
    among = verdict.among(peers, stress)
    if accurate is not best:
        clean = title(view.declared[view.clean])
        name = cell_name(accurate.cell)
        yield f"Without the stress, {name} has the best validation {clean}{among}."
    if robust is best and stress != view.target:
        yield f"On validation, nothing{among} does better under that stress."
    elif robust is not best:
        lead = f"On validation, {cell_name(robust.cell)} does better under that stress"
        yield lead + _on_test(view, robust, best, stress)


def _on_test(view: StudyView, robust: CellStatus, best: CellStatus, stress: str) -> str:
    if not view.tested:
        return "."
    (gain,) = against_best(view.ledger, [robust], best, stress)
    if gain.conclusion == "better":
        return f", and on the test rows it leads by {points(gain.measure, gain.difference.mean)}."
    if gain.conclusion == "ahead":
        return ", and the test agrees, though only for the settings of one search."
    return ", but the test does not confirm that."


def _why_unknown(view: StudyView) -> str:
    planned = view.ledger.header.study.datasets
    if not any(plan.stresses for plan in planned):
        return _NO_STRESS
    return "Unknown, since the pick has no score under stress" + " yet" * bool(view.remaining) + "."


def _across(view: StudyView, names: list[str]) -> dict[str, list[str]]:
    picks = {name: pick(view, name) for name in names if has_pick(view, name)}
    return {
        PICK: [verdict.picks_across(view, picks), verdict.idle_picks(view, picks)],
        HOW_SURE: [_counted_against_baseline(view, picks) if view.tested else _OPTIMISTIC],
        TRADE_OFF: [_worst_loss(view, picks)],
        ALSO: list(verdict.worth_across(view, names)),
    }


def _counted_against_baseline(view: StudyView, picks: dict[str, CellStatus]) -> str:
    """Of the picks alone, where the verdict counts every comparison."""
    baseline = view.family.baseline
    words = {
        "itself": f"is the baseline, {baseline},",
        "better": f"is reliably better than {baseline}",
        "worse": f"is reliably worse than {baseline}",
        "ahead": f"is ahead of {baseline}, after only one search,",
        "behind": f"is behind {baseline}, after only one search,",
        "equal": f"gave the same results as {baseline}",
        "equivalent": f"is equivalent to {baseline}",
        "level": f"is level with {baseline}, after only one search,",
        "unclear": f"cannot be separated from {baseline}",
        "untested": f"was not tested against {baseline}",
    }
    places = defaultdict(list)  # the data sets, by their conclusion
    on_a_grid = False
    for name, best in picks.items():
        nearest = nearest_comparisons(view, best, rivals_of(view, best), view.family)
        own = next((each for each in nearest if each.cell is best.cell), None)
        if own:
            places[own.conclusion].append(name)
            on_a_grid |= cell_name(own.baseline) != baseline
        else:
            places["itself" if best.cell.method.label == baseline else "untested"].append(name)
    found = verdict.on_datasets(view, {words[key]: places[key] for key in words if key in places})
    grid = f" That is {baseline} at the pick's grid values, and not at its own best." * on_a_grid
    return f"The pick {found}.{grid}"


def _worst_loss(view: StudyView, picks: dict[str, CellStatus]) -> str:
    losses = {}
    for name, best in picks.items():
        stress = view.robustness(name)
        if stress and view.has(best, stress):
            losses[name, stress] = view.lost(best, stress)
    if not losses:
        return _why_unknown(view)
    name, stress = max(losses, key=losses.__getitem__)
    lost = points(view.declared[stress], max(losses[name, stress], 0))
    under = stress_in_words(view, name, stress)
    most = f"The pick loses most on {name}: {lost} of {stressed_title(view, stress)} under {under}."
    doubted = [own for own, its_stress in losses if gradient_free(picks[own], its_stress)]
    if not doubted:
        return most
    return f"{most} On {enumerated(doubted)} it is hard to attack well, and may lose far more."
