"""The part of a verdict that says how the pick fares under stress, and who fares better."""

from functools import partial

from drtstudy.analysis.comparisons import Comparison, paired
from drtstudy.analysis.paired import ALPHA
from drtstudy.analysis.robustness import gradient_free, size_in_words
from drtstudy.analysis.view import StudyView
from drtstudy.display.formatting import cell_name, number, span, title
from drtstudy.ledger.status import CellStatus


def under_stress(view: StudyView, best: CellStatus, stress: str) -> str:
    clean = view.clean
    if not view.has(best, stress):
        return ""
    measure = view.declared[stress]
    if stress == view.family.metric:  # which the opening sentence gave
        before = f"Without stress, the {title(view.declared[clean])} of {cell_name(best)} is"
        return f"{before} {_score(view, best, clean)}." if view.has(best, clean) else ""
    size = size_in_words(view.header, best.cell.dataset, measure)
    return (
        f"The {title(measure)}{size and f' ({size})'} is {_score(view, best, stress)} for "
        f"{cell_name(best)}{', by an attack without gradients' * gradient_free(best, stress)}."
    )


def other_pick(view: StudyView, best: CellStatus, cells: list[CellStatus], stress: str) -> str:
    """Whether validation finds the same one of `cells` the most accurate and the most robust."""
    clean = view.clean
    doubtful = partial(gradient_free, measure=stress, validation=True)
    cells = [best, *(c for c in cells if c is not best and not doubtful(c))]
    if not cells[1:] or doubtful(best):
        return ""
    if not all(f"val_{name}" in view.measures(c) for c in cells for name in (stress, clean)):
        return ""
    accurate, robust = (
        max(cells, key=lambda c: view.declared[name].sign * view.measures(c)[f"val_{name}"])
        for name in (clean, stress)
    )
    if accurate is robust:
        return (
            f"On validation, {cell_name(robust)} scores highest both without stress and under "
            f"{stress}."
        )
    opening = (
        f"On validation, {cell_name(accurate)} scores highest without stress, but "
        f"{cell_name(robust)} under {stress}"
    )
    if not view.tested:
        return f"{opening}."
    gain, cost = (paired(view.ledger, robust, accurate, name) for name in (stress, clean))
    confirmed = gain.measure.sign * gain.difference.mean > 0 and gain.difference.p < ALPHA
    doubt = "" if confirmed and not gain.one_search else " That does not confirm a lead."
    return (
        f"{opening}. On the test rows, {cell_name(robust)} differs from {cell_name(accurate)} by "
        f"{gap(gain)} under that stress.{doubt} Without the stress, the difference is {gap(cost)}."
    )


def gap(comparison: Comparison) -> str:
    measure, found = comparison.measure, comparison.difference
    interval = span(measure, found.low, found.high, signed=True)
    amount = number(measure, found.mean, signed=True) + " points" * measure.share
    return amount + (interval and f" ({interval})")


def _score(view: StudyView, cell: CellStatus, name: str) -> str:
    measure, score = view.declared[name], view.score(cell, name)
    interval = span(measure, score.low, score.high)
    return number(measure, score.mean) + "%" * measure.share + (interval and f" ({interval})")
