"""What a model that ignores its input would score, and which cells do no better."""

from statistics import fmean

import numpy as np

from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.display.formatting import number
from drtstudy.ledger.status import CellStatus
from drtstudy.measures.base import Chance
from drtstudy.settings.forms import Value


def chance(view: StudyView, dataset: str, measure: str, size: Value = None) -> Chance | None:
    """On the rows that the study's scores are of, as a mean over its splits.

    Folds are cut from a training sample, by default that of the largest `size`.
    """
    plan, found = view.plan(dataset), []
    most = next((cell.cell.fixed.get(SIZE) for cell in view.at_size(dataset, size)), None)
    folded = not view.tested and plan.protocol.validation == "cv" and isinstance(most, int)
    held_out = "train" if plan.protocol.validation == "cv" else "validation"
    for split in range(len(view.header.data[dataset].pools)):
        if not view.ledger.has_pools(dataset, split):
            return None
        labels = view.ledger.pools(dataset, split)[f"{'test' if view.tested else held_out}_labels"]
        sizes = np.unique(labels, return_counts=True)[1]
        sizes = sizes.clip(0, most if folded else None).tolist()
        found.append(view.declared[measure].chance(sizes, plan.data.by_class, view.study.measures))
    return found[0] and Chance(fmean(own.rate for own in found if own), found[0].by)


def beats(view: StudyView, cell: CellStatus, measure: str, rate: float) -> bool:
    """By its whole interval, if it has one."""
    score, sign = view.score(cell, measure), view.declared[measure].sign
    return bool(
        np.nanmin(sign * np.array([score.mean, score.low, score.high])) > sign * rate + 1e-9
    )


def chance_in_words(view: StudyView, dataset: str, measure: str) -> str:
    if not (found := chance(view, dataset, measure)):
        return ""
    return f"{found.by.capitalize()} scores {number(view.declared[measure], found.rate)}%."


def no_better_than_chance(view: StudyView) -> list[str]:
    """The names of such cells. Under a stress that is no surprise, so the clean measure counts."""
    names = []
    for plan in (plan for plan in view.study.datasets if view.ledger.has_pools(plan.name, 0)):
        levels = {n: chance(view, plan.name, view.clean, n) for n in view.sizes(plan.name)}
        for cell in (cell for cell in view.cells_of(plan.name) if view.has(cell, view.clean)):
            found = levels.get(cell.cell.axes.get(SIZE))
            if found and not beats(view, cell, view.clean, found.rate):
                names.append(cell.cell.name)
    return names
