"""From a study's grid axes to its cells, and from a cell to the description of one trial."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from drtstudy.study.forms import (
    Choices,
    Fixed,
    Grid,
    Range,
    Searched,
    Space,
    Value,
    Values,
    listed_values,
    show,
    space_to_json,
)
from drtstudy.study.objectives import settings_for, short_name
from drtstudy.study.plan import Method, Study, Sweep
from drtstudy.study.seeds import digest, seed_for

Phase = Literal["search", "replicate", "sweep"]


@dataclass(frozen=True)
class TrialSpec:
    """All that a trial's result depends on, besides the data, and where it belongs."""

    dataset: str
    method: str
    objective: str
    cell_id: str
    split: int
    phase: Phase
    number: int
    settings: Values
    seed: int

    @cached_property
    def key(self) -> str:
        """Names the trial in the ledger.

        A replicate's name includes its settings, so that it stops counting when others win.
        """
        settings = None if self.phase == "search" else self.settings
        return trial_key(self.cell_id, self.split, self.phase, self.number, settings)


def trial_key(cell_id: str, split: int, phase: Phase, number: int, settings: Values | None) -> str:
    return f"{phase}-{digest(cell_id, split, settings)}-{number}"


@dataclass(frozen=True)
class Cell:
    """One method at one point of the grid axes, or one point of a sweep from such a cell."""

    dataset: str
    method: Method
    axes: Values
    space: Space  # without grids
    sweep: str | None = None
    source: "Cell | None" = None  # for a sweep point: whose chosen settings it freezes
    split: int = 0

    @cached_property
    def id(self) -> str:
        """Independent of the other cells, so a study can grow without renaming this one."""
        origin = self.source.id if self.source else self.dataset
        label = self.sweep or self.method.label
        return digest(origin, label, self.method.objective, space_to_json(self.space))

    @property
    def name(self) -> str:
        axes = (f"{short_name(name)}={show(value)}" for name, value in self.axes.items())
        return " ".join([self.sweep or self.method.label, *axes])

    @property
    def searched(self) -> list[str]:
        return [name for name, form in self.space.items() if isinstance(form, Range | Choices)]

    def settle(self, pick: Callable[[str, Searched], Value]) -> Values:
        """A value for each setting that applies, asking `pick` for the searched ones."""
        declared = settings_for(self.method.objective)
        values: Values = {}
        for name, form in self.space.items():
            when = declared[name].when
            if when is not None and values.get(when[0]) != when[1]:
                continue
            assert not isinstance(form, Grid)
            values[name] = form.value if isinstance(form, Fixed) else pick(name, form)
        return values

    def start(self) -> Values:
        """The settings of the first trial: the defaults, moved into the searched ranges."""
        return self.settle(lambda _, form: form.start)

    def frozen_from(self, chosen: Values) -> Values:
        """A sweep point's settings: its own values, and the source's choice for the rest."""
        return self.settle(lambda name, form: chosen.get(name, form.start))

    def trial(self, phase: Phase, number: int, settings: Values, study_seed: int) -> TrialSpec:
        # No method, cell or setting enters the seed: that is what pairs the methods.
        draw = "search" if phase == "search" else number
        seed = seed_for(study_seed, "trial", self.split, draw)
        label, objective = self.method.label, self.method.objective
        return TrialSpec(
            self.dataset, label, objective, self.id, self.split, phase, number, settings, seed
        )


def cells_of(study: Study) -> list[Cell]:
    """Every cell in the order of the study file, then every sweep point."""
    cells = [
        Cell(study.data.name, method, axes, space)
        for method in study.methods
        for axes, space in _points(method.objective, method.space)
    ]
    return cells + [point for sweep in study.sweeps for point in _sweep_points(sweep, cells)]


def search_budget(study: Study, cell: Cell) -> int:
    if cell.sweep:
        return 0
    trials = study.search.trials if cell.searched else 0
    # Without replicates, one trial is still needed for the cell to have a validation score.
    return trials or int(study.options.replicates == 0)


def applicable(objective: str, space: Space) -> Space:
    """`space` without the settings whose condition it can never meet."""
    declared = settings_for(objective)
    return {
        name: form
        for name, form in space.items()
        if (when := declared[name].when) is None or when[1] in listed_values(space[when[0]])
    }


def _points(objective: str, space: Space) -> Iterator[tuple[Values, Space]]:
    grids = {name: form.grid for name, form in space.items() if isinstance(form, Grid)}
    seen = set()
    for values in itertools.product(*grids.values()):
        point = dict(zip(grids, values, strict=True))
        fixed = applicable(objective, space | {name: Fixed(v) for name, v in point.items()})
        axes = {name: value for name, value in point.items() if name in fixed}
        if repr(axes) not in seen:  # points that differ only in an axis that does not apply
            seen.add(repr(axes))
            yield axes, fixed


def _sweep_points(sweep: Sweep, cells: list[Cell]) -> Iterator[Cell]:
    for source in (cell for cell in cells if cell.method.label == sweep.method):
        method = source.method
        # An axis of the method that the sweep replaces still says which cell was frozen.
        inherited = {
            f"from_{short_name(n)}" if n in sweep.space else n: v for n, v in source.axes.items()
        }
        space = method.space | {name: Fixed(v) for name, v in source.axes.items()} | sweep.space
        for axes, fixed in _points(method.objective, space):
            yield Cell(source.dataset, method, inherited | axes, fixed, sweep.label, source)
