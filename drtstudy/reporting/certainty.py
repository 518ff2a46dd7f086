"""The part of a verdict that says how the methods compare with the baseline, and how surely."""

import math
import re
from collections.abc import Iterator

from drtstudy.analysis.comparisons import Comparison
from drtstudy.analysis.paired import ALPHA
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.display.formatting import (
    cell_name,
    counts,
    enumerated,
    excludes_zero,
    gap,
    number,
    points,
)
from drtstudy.ledger.status import CellStatus
from drtstudy.study.family import Family

ONE_SEARCH = (
    "That holds only for the settings that one search chose. To compare the methods, repeat the "
    "search, with `search.repeats` and `replicates` of 5 or more."
)
# How each conclusion is said of the other methods, in the order in which they are told.
_OF_OTHERS = {
    "better": "{all} {are} better than {baseline}, by {gaps}.",
    "worse": "{all} {are} worse than {baseline}, by {gaps}.",
    "ahead": "{all} {are} ahead of {baseline}, by {gaps}.",
    "behind": "{all} {are} behind {baseline}, by {gaps}.",
    "equal": "{all} gave the same results as {baseline}.",
    "equivalent": "{all} {are} equivalent to {baseline}, within {margin}.",
    "level": "{all} {are} level with {baseline}, within {margin}.",
    "unclear": "The data cannot separate {any} from {baseline}.",
    "untested": "{all} cannot be tested against {baseline} without {needs}.",
}


def certainty(view: StudyView, best: CellStatus, rivals: list[CellStatus], family: Family) -> str:
    found = nearest_comparisons(view, best, rivals, family)
    if not found:
        return "There is no paired comparison at this point of the study."
    own = [c for c in found if c.cell is best.cell and c.conclusion not in ("equal", "untested")]
    others = [comparison for comparison in found if comparison not in own]
    tests = len(view.comparisons(family))
    sentences = [
        *(_of_the_pick(each, tests) for each in own),
        *_of_the_others(others, family.baseline),
    ]
    if family != view.family:
        sentences[0] = f"Under that stress, {re.sub('^The data', 'the data', sentences[0])}"
    if any(c.one_search and c.conclusion in ("ahead", "behind", "level") for c in found):
        sentences.append(ONE_SEARCH)
    unclear = [c for c in (*own, *others) if c.conclusion == "unclear"]
    if any(c.difference.p < ALPHA for c in unclear if c not in own):
        sentences.append(f"The study makes {tests} such tests, so each needs more evidence.")
    unclear = [c for c in unclear if c.difference.sources]
    if unclear and family == view.family:
        closest = max(unclear, key=lambda c: (c in own, -c.difference.p))
        sentences.append(_what_would_settle(closest))
    return " ".join(sentences)


def nearest_comparisons(
    view: StudyView, best: CellStatus, rivals: list[CellStatus], family: Family
) -> list[Comparison]:
    """For each method, the comparison nearest to the pick: of it, against it, or of the leaders."""
    chosen = best.cell
    leading = {cell.cell.id for cell in (best, *rivals)}

    def distance(found: Comparison) -> list[bool]:
        sides = found.cell.id, found.baseline.id
        return [chosen.id not in sides, *(side not in leading for side in sides)]

    nearest: dict[str, Comparison] = {}
    for found in sorted(view.comparisons(family, chosen.dataset), key=distance):
        if found.cell.axes.get(SIZE) == chosen.axes.get(SIZE):
            nearest.setdefault(found.cell.method.label, found)
    return [nearest[method] for method in family.methods if method in nearest]


def why_unclear(found: Comparison, tests: int) -> str:
    """It follows the difference and its interval, which does not allow for the other `tests`."""
    if excludes_zero(found.difference):
        return f"That could still be chance: of {tests} comparisons, one may stand out by luck."
    if math.isnan(found.difference.low):
        return "That could be chance."
    return "That could be chance, since the interval includes 0."


def _of_the_pick(found: Comparison, tests: int) -> str:
    conclusion = found.conclusion
    meaning = f"It is reliably {conclusion}{_but_small([found])}."
    if conclusion == "unclear":
        meaning = why_unclear(found, tests)
    elif conclusion in ("equivalent", "level"):
        meaning = f"The two are {conclusion}, within {points(found.measure, found.margin)}."
    elif conclusion in ("ahead", "behind"):
        meaning = f"Its chosen settings are {conclusion}{_but_small([found])}."
    return f"{_side(found)} differs from {found.baseline.method.label} by {gap(found)}. {meaning}"


def _of_the_others(found: list[Comparison], baseline: str) -> Iterator[str]:
    for conclusion, sentence in _OF_OTHERS.items():
        group = [comparison for comparison in found if comparison.conclusion == conclusion]
        if not group:
            continue
        measure = group[0].measure
        names = list(map(_side, group))
        gaps = enumerated([number(measure, abs(c.difference.mean)) for c in group])
        needs = "several splits" if all(c.pairs for c in group) else "results on both sides"
        yield sentence.format(
            all=enumerated(names),
            any=enumerated(names, "or"),
            are="are" if group[1:] else "is",
            baseline=baseline,
            gaps=gaps + " points" * measure.share + _but_small(group),
            margin=points(measure, group[0].margin),
            needs=needs if all(c.comparable for c in group) else "gradients for the attack",
        )


def _what_would_settle(found: Comparison) -> str:
    pair = f"{_side(found)} against {found.baseline.method.label}"
    needed = found.needs
    if needed:
        data = " That takes more data." * any(name.endswith("rows") for name in needed)
        return f"About {counts(needed)} would settle {pair}.{data}"
    instead = "" if found.margin else " With compare.margin, they could be found equivalent."
    return f"No study of a practical size would settle {pair}.{instead}"


def _but_small(found: list[Comparison]) -> str:
    return ", but by less than the margin" * all(each.within_margin for each in found)


def _side(found: Comparison) -> str:
    return cell_name(found.cell, found.axes, " at ")
