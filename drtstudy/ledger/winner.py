"""Which cell to take away from a study. Only validation measures enter."""

import math
from dataclasses import dataclass
from statistics import fmean

from drtstudy.errors import InputError
from drtstudy.ledger.header import Header
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import CellStatus, SplitStatus
from drtstudy.messages import did_you_mean, listed
from drtstudy.methods import method_class
from drtstudy.study.cells import Cell

NO_PICK_YET = (
    "There is no pick yet: {} has the best validation score so far, but has not finished. Run the "
    "study again to continue it."
)


@dataclass(frozen=True)
class Winner:
    cell: Cell
    record: Record  # its first replicate or, without replicates, the first split's best trial
    metric: str
    scores: dict[str, float]  # the mean validation score of each candidate, in their rank
    passed_over: list[str]  # candidates that lack a result in some split
    failed: int  # of its replicates, which its score leaves out


def pick_winner(
    header: Header, cells: list[CellStatus], method: str | None, dataset: str | None
) -> Winner:
    """The best mean over all splits and replicates. `method` is a method's label or a cell's name.

    Its first split stands for it: to take its best would be to pick by luck.
    """
    candidates, metric = _candidates(header, cells, method, dataset), header.study.search.metric[0]
    if leader := unfinished_leader(header, candidates):
        if method:
            raise InputError(f"{leader.cell.name} has not finished. Run the study again.")
        done = dict.fromkeys(c.cell.method.label for c in candidates if c.state == "done")
        other = f" Or name a method that has finished (--method): {listed(done)}." if done else ""
        raise InputError(NO_PICK_YET.format(leader.cell.name) + other)
    whole = [found for found in candidates if found.state == "done"]
    means = {c.cell.name: mean for c in whole if (mean := mean_validation(header, c)) is not None}
    best = ranked(header, [found for found in whole if found.cell.name in means])
    if not best:
        raise InputError(
            f"No cell {f'of {method} ' if method else ''}has a validation score in every split. "
            "`drtstudy status` shows what is missing."
        )
    return Winner(
        best[0].cell,
        _counted(best[0].splits[0])[0],
        metric,
        {found.cell.name: means[found.cell.name] for found in best},
        [c.cell.name for c in candidates if c.cell.name not in means and not c.skipped],
        best[0].failed_replicates,
    )


def unfinished_leader(header: Header, cells: list[CellStatus]) -> CellStatus | None:
    """The best so far, if it has trials left. To pick another would be to pick by speed."""
    started = [found for found in cells if mean_validation(header, found) is not None]
    leader = next(iter(ranked(header, started)), None)
    return leader if leader and leader.remaining else None


def mean_validation(header: Header, found: CellStatus) -> float | None:
    """Of the searched measure. Each split that has it weighs the same."""
    key = f"val_{header.study.search.metric[0]}"
    values = [[r.measures[key] for r in _counted(s) if key in r.measures] for s in found.splits]
    return fmean(map(fmean, filter(None, values))) if any(values) else None


def ranked(header: Header, cells: list[CellStatus]) -> list[CellStatus]:
    """Cells that have a validation score, the best first. The verdict and export go by it."""
    sign = header.study.scored_by[header.study.search.metric[0]].sign

    def rank(found: CellStatus) -> tuple[bool, float, float, float, bool, bool, bool]:
        size = found.cell.axes.get("train_per_class")
        method = method_class(found.cell.method.objective)
        return (
            found.state == "failed",
            -size if isinstance(size, int) else -math.inf,  # fewer labels win only by luck
            found.cell.label_noise,  # and so do wrong ones
            -round(sign * (mean_validation(header, found) or 0), 12),
            method.mixes,  # of equals, the simplest
            method.learns,
            not method.classifies,
        )

    return sorted(cells, key=rank)


def _counted(split: SplitStatus) -> list[Record]:
    return split.complete_replicates or ([split.best] if split.best else [])


def _candidates(
    header: Header, cells: list[CellStatus], method: str | None, dataset: str | None
) -> list[CellStatus]:
    names = [plan.name for plan in header.study.datasets]
    if dataset is not None and dataset not in names:
        raise InputError(f"The study has no data set {dataset}. {did_you_mean(dataset, names)}")
    found = [c for c in cells if not c.cell.sweep and dataset in (None, c.cell.dataset)]
    if method is not None:
        labels = list(dict.fromkeys(c.cell.method.label for c in found))
        found = [
            c
            for c in found
            if method in (c.cell.method.label, c.cell.name, c.cell.name.removeprefix(c.cell.prefix))
        ]
        if not found:
            raise InputError(f"The study has no method {method}. {did_you_mean(method, labels)}")
    if len({c.cell.dataset for c in found}) > 1:
        raise InputError(
            f"The study has several data sets. Choose one (--dataset) of: {', '.join(names)}."
        )
    return found
