"""What a model that ignores its input would score, and which cells do no better."""

from dataclasses import astuple
from statistics import fmean

import numpy as np

from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.ledger.status import CellStatus
from drtstudy.measures.base import Chance
from drtstudy.settings.forms import Value


def chance(view: StudyView, dataset: str, measure: str, size: Value = None) -> Chance | None:
    """On the rows that the study's scores are of, as a mean over its splits.

    Folds are cut from a training sample, by default that of the largest `size`.
    """
    plan = view.plan(dataset)
    found = []
    most = next((cell.cell.fixed.get(SIZE) for cell in view.at_size(dataset, size)), None)
    pool = "test" if view.tested else "train" if plan.protocol.validation == "cv" else "validation"
    folded = pool == "train" and isinstance(most, int)
    for split in range(len(view.header.data[dataset].pools)):
        if not view.ledger.has_pools(dataset, split):
            return None
        labels = view.ledger.pools(dataset, split)[f"{pool}_labels"]
        sizes = np.unique(labels, return_counts=True)[1]
        sizes = sizes.clip(0, most if folded else None).tolist()
        found.append(view.declared[measure].chance(sizes, plan.data.by_class, view.study.measures))
    return found[0] and Chance(fmean(own.rate for own in found if own), found[0].by)


def at_chance(view: StudyView, cell: CellStatus, measure: str, level: Chance | None) -> bool:
    """Whether it has a score that fails to beat a known level, by its whole interval."""
    if not (level and view.has(cell, measure)):
        return False
    sign = view.declared[measure].sign
    return any(sign * end <= sign * level.rate + 1e-9 for end in astuple(view.score(cell, measure)))


def no_better_than_chance(view: StudyView) -> list[str]:
    """The names of such cells. Under a stress that is no surprise, so the clean measure counts."""
    names = []
    for plan in view.study.datasets:
        levels = {n: chance(view, plan.name, view.clean, n) for n in view.sizes(plan.name)}
        for cell in view.cells_of(plan.name):
            if at_chance(view, cell, view.clean, levels.get(cell.cell.axes.get(SIZE))):
                names.append(cell.cell.name)
    return names
