"""The part of a verdict that says how the methods compare with the baseline, and how surely."""

import re
from collections import defaultdict
from collections.abc import Iterator

from drtstudy.analysis.comparisons import Comparison
from drtstudy.analysis.paired import ALPHA
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.display.formatting import at_point, counts, enumerated, number
from drtstudy.ledger.status import CellStatus
from drtstudy.reporting.stress_verdict import gap
from drtstudy.study.family import Family

ONE_SEARCH = (
    "That holds only for the settings that one search chose. To compare the methods, repeat the "
    "search, with `search.repeats` and `replicates` of 5 or more."
)
_LINKS = {
    "better": " than",
    "worse": " than",
    "ahead": " of",
    "behind": "",
    "equivalent": " to",
    "level": " with",
}


def certainty(view: StudyView, best: CellStatus, rivals: list[CellStatus], family: Family) -> str:
    if not (found := _nearest(view, best, rivals, family)):
        return "There is no paired comparison at this point of the study."
    own = [c for c in found if c.cell is best.cell and c.conclusion not in ("equal", "untested")]
    others = [comparison for comparison in found if comparison not in own]
    sentences = [*map(_of_the_pick, own), *_of_the_others(others, family.baseline)]
    if family != view.family:
        sentences[0] = f"Under that stress, {re.sub('^The data', 'the data', sentences[0])}"
    if any(c.one_search and c.conclusion in ("ahead", "behind", "level") for c in found):
        sentences.append(ONE_SEARCH)
    unclear = [c for c in (*own, *others) if c.conclusion == "unclear"]
    if any(c.difference.p < ALPHA for c in unclear):
        count = len(view.comparisons(family))
        sentences.append(f"The study makes {count} such tests, so each needs more evidence.")
    if (unclear := [c for c in unclear if c.difference.sources]) and family == view.family:
        closest = max(unclear, key=lambda c: (c in own, -c.difference.p))
        sentences.append(_what_would_settle(closest))
    return " ".join(sentences)


def _nearest(
    view: StudyView, best: CellStatus, rivals: list[CellStatus], family: Family
) -> list[Comparison]:
    """For each method, the comparison nearest to the pick: of it, against it, or of the leaders."""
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
    return found


def _of_the_pick(found: Comparison) -> str:
    meaning = {
        "unclear": "That could be chance.",
        "equivalent": f"The two are equivalent, within {_margin(found)}.",
        "level": f"The two are level, within {_margin(found)}.",
        "ahead": f"Its chosen settings are ahead{_but_small([found])}.",
        "behind": f"Its chosen settings are behind{_but_small([found])}.",
    }.get(found.conclusion, f"It is reliably {found.conclusion}{_but_small([found])}.")
    return f"{_side(found)} differs from {found.baseline.method.label} by {gap(found)}. {meaning}"


def _of_the_others(found: list[Comparison], baseline: str) -> Iterator[str]:
    groups: dict[str, list[Comparison]] = defaultdict(list)
    for comparison in found:
        groups[comparison.conclusion].append(comparison)

    def names(conclusion: str, last: str = "and") -> str:
        return enumerated([_side(comparison) for comparison in groups[conclusion]], last)

    def are(conclusion: str) -> str:
        return f"{names(conclusion)} {'are' if groups[conclusion][1:] else 'is'} {conclusion}"

    for conclusion in filter(groups.get, ("better", "worse", "ahead", "behind")):
        group = groups[conclusion]
        gaps = enumerated([number(c.measure, abs(c.difference.mean)) for c in group])
        unit = " points" * group[0].measure.share
        by = f"by {gaps}{unit}{_but_small(group)}"
        yield f"{are(conclusion)}{_LINKS[conclusion]} {baseline}, {by}."
    if groups["equal"]:
        yield f"{names('equal')} gave the same results as {baseline}."
    for conclusion in filter(groups.get, ("equivalent", "level")):
        margin = _margin(groups[conclusion][0])
        yield f"{are(conclusion)}{_LINKS[conclusion]} {baseline}, within {margin}."
    if groups["unclear"]:
        yield f"The data cannot separate {names('unclear', 'or')} from {baseline}."
    if group := groups["untested"]:
        needs = "several splits" if all(c.pairs for c in group) else "results on both sides"
        needs = needs if all(c.comparable for c in group) else "gradients for the attack"
        yield f"{names('untested')} cannot be tested against {baseline} without {needs}."


def _what_would_settle(found: Comparison) -> str:
    pair = f"{_side(found)} against {found.baseline.method.label}"
    if needed := found.needs:
        data = " That takes more data." * any(name.endswith("rows") for name in needed)
        return f"About {counts(needed)} would settle {pair}.{data}"
    instead = "" if found.margin else " With compare.margin, they could be found equivalent."
    return f"No study of a practical size would settle {pair}.{instead}"


def _but_small(found: list[Comparison]) -> str:
    return ", but by less than the margin" * all(each.within_margin for each in found)


def _margin(found: Comparison) -> str:
    return number(found.measure, found.margin) + " points" * found.measure.share


def _side(found: Comparison) -> str:
    point = at_point("", found.axes)
    return found.cell.method.label + (f" at{point}" if point else "")
