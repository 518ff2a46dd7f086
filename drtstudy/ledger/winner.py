"""Which cell to take away from a study. Only validation measures enter."""

from dataclasses import dataclass
from statistics import fmean

from drtstudy.errors import InputError
from drtstudy.ledger.header import Header
from drtstudy.ledger.records import Record
from drtstudy.ledger.standing import CellStanding, Standing
from drtstudy.study.cells import Cell
from drtstudy.study.document import advice
from drtstudy.study.measures import MEASURES


@dataclass(frozen=True)
class Winner:
    cell: Cell
    record: Record  # its first replicate or, without replicates, the first split's best trial
    metric: str
    scores: dict[str, float]  # the mean validation score of each candidate, best first
    passed_over: list[str]  # candidates that lack a result in some split


def pick_winner(
    header: Header, cells: list[CellStanding], method: str | None, dataset: str | None
) -> Winner:
    """The best mean over all splits and replicates. `method` is a method's label or a cell's name.

    Its first split stands for it: to take its best would be to pick by luck.
    """
    candidates, metric = _candidates(header, cells, method, dataset), header.study.search.metric[0]
    means = {}
    for found in (found for found in candidates if found.state == "done"):
        values = [
            [r.measures[key] for r in _counted(split) if (key := f"val_{metric}") in r.measures]
            for split in found.splits
        ]
        if all(values):
            means[found.cell.name] = fmean(map(fmean, values))
    # Of equals, the one that learned nothing: the others have not beaten it.
    ranked = sorted(
        (found for found in candidates if found.cell.name in means),
        key=lambda c: (
            -round(MEASURES[metric].sign * means[c.cell.name], 12),
            c.cell.method.objective != "raw",
        ),
    )
    if not ranked:
        raise InputError(
            f"No cell {f'of {method} ' if method else ''}has a validation score in every split. "
            "`drtstudy status` shows what is missing."
        )
    return Winner(
        ranked[0].cell,
        _counted(ranked[0].splits[0])[0],
        metric,
        {found.cell.name: means[found.cell.name] for found in ranked},
        [c.cell.name for c in candidates if c.cell.name not in means and not c.skipped],
    )


def _counted(split: Standing) -> list[Record]:
    return split.complete_replicates or ([split.best] if split.best else [])


def _candidates(
    header: Header, cells: list[CellStanding], method: str | None, dataset: str | None
) -> list[CellStanding]:
    names = [plan.name for plan in header.study.datasets]
    if dataset is not None and dataset not in names:
        raise InputError(f"The study has no data set {dataset}. {advice(dataset, names)}")
    found = [c for c in cells if not c.cell.sweep and dataset in (None, c.cell.dataset)]
    if method is not None:
        labels = list(dict.fromkeys(c.cell.method.label for c in found))
        found = [
            c
            for c in found
            if method in (c.cell.method.label, c.cell.name, c.cell.name.removeprefix(c.cell.prefix))
        ]
        if not found:
            raise InputError(f"The study has no method {method}. {advice(method, labels)}")
    if len({c.cell.dataset for c in found}) > 1:
        raise InputError(
            f"The study has several data sets. Choose one (--dataset) of: {', '.join(names)}."
        )
    return found
