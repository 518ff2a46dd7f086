"""A study as its tables, verdict and plots all see it. What is slow is computed once."""

import math
from collections.abc import Iterable
from functools import cached_property

from drtstudy.analysis.comparisons import Comparison, against_baseline, against_clean_labels
from drtstudy.analysis.intervals import Interval
from drtstudy.analysis.outcomes import Outcomes
from drtstudy.analysis.robustness import unstressed
from drtstudy.analysis.summary import cell_measures, score_in
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.standing import last_whole_round
from drtstudy.ledger.status import CellStatus, by_cell, statuses
from drtstudy.messages import did_you_mean
from drtstudy.settings.forms import Grid, Value
from drtstudy.study.extras import spelled
from drtstudy.study.family import Family, family_of
from drtstudy.study.plan import DatasetPlan, Sweep
from drtstudy.study.rounds import Round
from drtstudy.study.targets import is_stress, robustness_measure

SIZE = "train_per_class"
PAPER_LOSSES = ("empirical_loss", "generalization_error")
# The paper's losses are in units of t. Of all settings, only these leave t as it is.
_KEEP_T = {"lambda", "kappa", "gamma", "gamma_quantile", "neighbourhood"}


class StudyView:
    """While the study is unfinished, it shows the last round that has ended, if there is one."""

    def __init__(self, ledger: Ledger, measure: str | None = None, whole: bool = False) -> None:
        """`measure` is the one to show first. With `whole`, it shows all trials that have ended."""
        self.ledger = ledger
        self.header = ledger.header
        self.statuses = statuses(self.header, ledger.records)
        self.cells = by_cell(self.header, self.statuses)
        self.remaining = sum(cell.remaining for cell in self.cells)
        self.complete = all(cell.state in ("done", "skipped") for cell in self.cells)
        smaller = (
            None if whole or not self.remaining else last_whole_round(self.header, ledger.records)
        )
        self.round: Round | None = None  # if it shows only that
        if smaller and (measure is None or measure in smaller.study.scored_by):
            self.round = smaller.reached
            self.header = smaller
            self.statuses = statuses(smaller, ledger.records)
            self.cells = by_cell(smaller, self.statuses)
        self.study = study = self.header.study
        self.records = [record for cell in self.cells for record in cell.records]
        self.several_datasets = len(study.datasets) > 1
        self.tested = study.options.replicates > 0
        self.pool = "test" if self.tested else "val"
        self.labels = study.labels
        self.declared = study.scored_by
        self.family = family_of(study)
        self.target = study.search.metric[0]  # the measure that picks
        self.measure = measure or self.family.metric
        self._compared = [cell for cell in self.cells if cell.splits and self.tested]
        self._measures: dict[tuple[str, int | None], dict[str, float]] = {}
        self._comparisons: dict[Family, list[Comparison]] = {}

    def plan(self, dataset: str | None) -> DatasetPlan:
        """The first, if none is named."""
        plans = {plan.name: plan for plan in self.study.datasets}
        if dataset is not None and dataset not in plans:
            raise InputError(f"The study has no data set {dataset}. {did_you_mean(dataset, plans)}")
        return self.study.datasets[0] if dataset is None else plans[dataset]

    def checked(self, measure: str | None) -> str:
        """The study's own, if none is named."""
        measure = spelled(measure or self.measure)
        if measure not in self.declared:
            raise InputError(f"{measure} is not a measure. {did_you_mean(measure, self.declared)}")
        return measure

    def robustness(self, dataset: str | None) -> str | None:
        """The measure on that side of the trade-off, if the data set has a stress."""
        return robustness_measure(self.study, dataset)

    @property
    def clean(self) -> str:
        """The measure on the other side: the one shown first, unless that is itself a stress."""
        names = (self.measure, self.study.shown_metric, *self.study.search.metric, "accuracy")
        return next(name for name in names if not is_stress(self.study, name))

    @property
    def accuracy(self) -> str:
        """The balanced one, if that is what the study shows."""
        return "balanced_accuracy" if self.clean == "balanced_accuracy" else "accuracy"

    def measures(self, cell: CellStatus) -> dict[str, float]:
        key = cell.cell.id, cell.point
        if key not in self._measures:
            self._measures[key] = cell_measures(self.ledger, cell.splits, self.measure)
        return self._measures[key]

    def score(self, cell: CellStatus, measure: str) -> Interval:
        """On the test pool or, in a study without replicates, on validation. NaN where absent."""
        return score_in(self.measures(cell), f"{self.pool}_{measure}")

    def has(self, cell: CellStatus, measure: str) -> bool:
        return f"{self.pool}_{measure}" in self.measures(cell)

    def having(self, measure: str, cells: Iterable[CellStatus]) -> list[CellStatus]:
        return [cell for cell in cells if self.has(cell, measure)]

    def lost(self, cell: CellStatus, stress: str) -> float:
        """The accuracy that a stress costs."""
        before = self.score(cell, unstressed(self.declared[stress]))
        return before.mean - self.score(cell, stress).mean

    def outcomes(self, cell: CellStatus) -> list[Outcomes]:
        """Of each split that has a complete replicate."""
        groups = (status.complete_replicates for status in cell.splits)
        return [Outcomes(self.ledger, records) for records in groups if records]

    def used(self, name: str) -> list[str]:
        """The values that one entry of the trials' environment took."""
        return sorted({r.environment[name] for r in self.records if name in r.environment})

    def family_in(self, metric: str | None) -> Family:
        return family_of(self.study, metric=metric)

    def comparisons(
        self, family: Family | None = None, dataset: str | None = None
    ) -> list[Comparison]:
        """By default those of the study's own family, on all data sets."""
        family = family or self.family
        if family not in self._comparisons:
            self._comparisons[family] = against_baseline(self.ledger, self._compared, family)
        return [c for c in self._comparisons[family] if dataset in (None, c.cell.dataset)]

    def label_noise_costs(self, dataset: str | None = None) -> list[Comparison]:
        """By default on all data sets."""
        return [c for c in self._label_noise_costs if dataset in (None, c.cell.dataset)]

    @cached_property
    def _label_noise_costs(self) -> list[Comparison]:
        return against_clean_labels(self.ledger, self._compared, self.measure)

    def cells_of(self, dataset: str | None, sweep: str | None = None) -> list[CellStatus]:
        name = self.plan(dataset).name
        return [c for c in self.cells if c.cell.dataset == name and c.cell.sweep == sweep]

    def sweep_points(
        self, dataset: str | None, sweep: Sweep, sources: list[CellStatus]
    ) -> list[CellStatus]:
        """Those that freeze the settings of one of these cells."""
        frozen = {found.cell.id for found in sources}
        points = self.cells_of(dataset, sweep.label)
        return [c for c in points if c.cell.source and c.cell.source.id in frozen]

    def scored(self, dataset: str | None) -> list[CellStatus]:
        """The cells with a validation score, sweep points apart."""
        return [cell for cell in self.cells_of(dataset) if not math.isinf(self.merit(cell))]

    def merit(self, cell: CellStatus, measure: str | None = None) -> float:
        """The mean validation score, signed so that more is better. Every choice goes by it."""
        measure = measure or self.target
        found = self.measures(cell).get(f"val_{measure}")
        return -math.inf if found is None else self.declared[measure].sign * found

    def sizes(self, dataset: str | None) -> list[Value]:
        """The values of the training size's grid that have a result, the largest last."""
        found = dict.fromkeys(cell.cell.axes.get(SIZE) for cell in self.scored(dataset))
        return sorted(found, key=lambda n: n if isinstance(n, int) else math.inf)

    def at_size(self, dataset: str | None, size: Value = None) -> list[CellStatus]:
        """By default, at the largest."""
        sizes = self.sizes(dataset)
        if size is not None and size not in sizes:
            raise InputError(f"train_per_class has no grid value {size} with a result.")
        wanted = sizes[-1:] if size is None else [size]
        return [cell for cell in self.scored(dataset) if cell.cell.axes.get(SIZE) in wanted]

    def leaders(self, cells: Iterable[CellStatus]) -> list[CellStatus]:
        """Of these cells, each method's best on validation, in the order of the methods."""
        best: dict[str, CellStatus] = {}
        # A tie goes to the earlier. Wrong labels win only by luck.
        for cell in sorted(cells, key=lambda c: (c.cell.label_noise, -self.merit(c))):
            best.setdefault(cell.cell.method.label, cell)
        return [best[label] for label in self.labels if label in best]

    def leaders_at(self, dataset: str | None, size: Value = None) -> list[CellStatus]:
        return self.leaders(self.at_size(dataset, size))

    def named(self, name: str) -> CellStatus:
        """A cell by its name, or a method's best cell at the largest size of the first data set."""
        found = {c.cell.method.label: c for c in self.leaders_at(None)}
        found |= {cell.cell.name: cell for cell in self.cells}
        if name not in found:
            raise InputError(f"The study has no cell {name}. {did_you_mean(name, found)}")
        return found[name]


class BaseResults:
    """All that the plots and the report need of `drtstudy.Results`, which extends it."""

    def __init__(self, ledger: Ledger) -> None:
        self.view = StudyView(ledger)


def swept(sweep: Sweep) -> list[str]:
    """The settings that vary along a sweep."""
    return [name for name, form in sweep.space.items() if isinstance(form, Grid)]


def shares_thresholds(sweep: Sweep) -> bool:
    """Whether R_emp and R − R_emp can be compared along it."""
    return _KEEP_T.issuperset(swept(sweep))
