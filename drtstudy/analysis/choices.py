"""What a cell's independent searches chose, and how far they agree."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import special

from drtstudy.analysis.intervals import LEVEL, Interval
from drtstudy.analysis.view import StudyView
from drtstudy.ledger.status import CellStatus
from drtstudy.reporting.tables import Column, Table, places
from drtstudy.settings.forms import Range, Value, show
from drtstudy.study.catalogue import short_name


@dataclass(frozen=True)
class Choice:
    """Of one setting, by each search of each split."""

    values: list[Value]
    typical: Interval | None  # for a range: their mean, on the range's own scale


def choice_of(found: CellStatus, name: str) -> Choice:
    values = [own[name] for status in found.splits for own in status.choices if name in own]
    if not values or not isinstance(form := found.cell.space[name], Range):
        return Choice(values, None)
    there, back = (np.log, np.exp) if form.log else (np.positive, np.positive)
    at, half = there(np.array(values, dtype=float)), np.nan
    if values[1:]:
        half = special.stdtrit(len(at) - 1, (1 + LEVEL) / 2) * at.std(ddof=1) / len(at) ** 0.5
    ends = np.clip(back(at.mean() + np.array([0, -half, half])), form.low, form.high)
    return Choice(values, Interval(*ends.tolist()))


def spread_table(view: StudyView, dataset: str) -> Table:
    """A row for each searched setting of each cell that was searched more than once."""
    rows = [
        (found, name, choice)
        for found in view.cells_of(dataset)
        for name in found.cell.searched
        if any(status.budget for status in found.splits)
        and (choice := choice_of(found, name)).values[1:]
    ]
    if not rows:
        return []
    cells, names, choices = zip(*rows, strict=True)
    typical = [choice.typical for choice in choices]
    return [
        *places(list(cells)),
        Column("setting", list(map(short_name, names)), False, key=True),
        Column("mean", [f"{own.mean:.3g}" if own else "" for own in typical]),
        Column("95% interval", [f"{t.low:.3g} to {t.high:.3g}" if t else "" for t in typical]),
        Column("choices", list(map(_listed, choices)), False),
    ]


def _listed(choice: Choice) -> str:
    if choice.typical:
        ordered = np.sort(np.array(choice.values, dtype=float))
        shown = (f"{value:.3g}" for value in (ordered[[0, -1]] if ordered[6:].size else ordered))
        return (" to " if ordered[6:].size else ", ").join(shown)
    return ", ".join(f"{text} ({n})" for text, n in Counter(map(show, choice.values)).most_common())
