"""From a study's grid axes to its cells, and from a cell to the description of one trial."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal, TypedDict

from drtstudy.methods import Method, method_class
from drtstudy.methods.config import TrialConfig
from drtstudy.seeds import digest, seed_for
from drtstudy.settings.forms import (
    Choices,
    Fixed,
    Form,
    Grid,
    Range,
    Searched,
    Space,
    Value,
    Values,
    listed_values,
    show,
)
from drtstudy.settings.shared import CLASS_NAMES, FINE_TUNING, LABEL_NOISE, SAMPLING
from drtstudy.study.catalogue import short_names
from drtstudy.study.plan import DatasetPlan, MethodPlan, Study, Sweep
from drtstudy.user_code import Sources

Phase = Literal["search", "replicate", "sweep", "front"]


class Candidate(TypedDict):
    """A cell that an ensemble may take as a member, with the settings that it has chosen."""

    method: str
    objective: str
    cell_id: str
    settings: Values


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
    # With pruning: after each share of its steps, the validation score that it needs to go on.
    rungs: list[float] = field(default_factory=list)
    cutoffs: list[float | None] = field(default_factory=list)
    repeat: int = 0  # of a search trial: which of its cell's searches it belongs to
    provisional: bool = False  # a replicate of an early round, which is dropped after a later one
    members: list[Candidate] = field(default_factory=list)  # of an ensemble

    @property
    def config(self) -> TrialConfig:
        return TrialConfig.of(self.objective, self.settings)

    @cached_property
    def key(self) -> str:
        """Names the trial in the ledger.

        A replicate's name includes its settings, so that it stops counting when others win.
        """
        if self.phase == "search":
            return search_key(self.cell_id, self.split, self.number, self.repeat)
        marks = [*self.members, *["provisional"] * self.provisional]
        name = digest(self.cell_id, self.split, self.settings, *marks)
        return f"{self.phase}-{name}-{self.number}"

    @property
    def member_specs(self) -> list["TrialSpec"]:
        """They have its seed, its training size and its labels."""
        return [
            replace(self, members=[], **member | {"settings": member["settings"] | self.settings})
            for member in self.members
        ]

    def without_label_noise(self) -> "TrialSpec":
        """The noise is a test of the method, and no part of it."""
        if not self.config.label_noise:
            return self
        return replace(self, settings=self.settings | {LABEL_NOISE: 0.0})


@dataclass(frozen=True)
class ScoringSpec(TrialSpec):
    """A finished trial that is to get the scores of some further stresses and measures."""

    extras: list[str] = field(default_factory=list)  # their names
    measures: dict[str, float] = field(default_factory=dict)  # of its record, as are the facts
    facts: dict[str, float] = field(default_factory=dict)
    packs: bool = False  # as when it first ran, so that a new fit rounds in the same way
    model: dict[str, bytes] = field(default_factory=dict, repr=False)  # its files, if it kept one


def search_key(cell_id: str, split: int, number: int, repeat: int = 0) -> str:
    return f"search-{_search_name(cell_id, split, repeat)}-{number}"


@lru_cache(maxsize=1024)  # every trial that ends looks up all of its search's keys
def _search_name(cell_id: str, split: int, repeat: int) -> str:
    return digest(cell_id, split, None, *of_repeat(repeat))


def of_repeat(repeat: int) -> list[str]:
    """What a search adds to its names and seeds. The first is that of a study without repeats."""
    return [f"repeat {repeat}"] if repeat else []


@dataclass(frozen=True)
class Cell:
    """One method on one data set at one point of the grid axes, or a sweep point from that."""

    dataset: str
    method: MethodPlan
    axes: Values
    space: Space  # without grids
    prefix: str  # of its name, in a study of several data sets
    stored: dict[str, dict[str, str]] = field(compare=False, repr=False)  # its data set's `cells`
    sweep: str | None = None
    source: "Cell | None" = None  # for a sweep point: whose chosen settings it freezes

    @cached_property
    def id(self) -> str:
        """A folder keeps the one that the cell began with, whatever release opens it."""
        return self.stored[self.key]["id"] if self.key in self.stored else self.definition

    @property
    def key(self) -> str:
        """What tells it from the other cells of its data set."""
        return f"{self.label} {self.axes}"

    @cached_property
    def definition(self) -> str:
        """A hash of all that its trials depend on, and not of which settings are on axes."""
        origin = self.source.definition if self.source else self.dataset
        forms = {name: vars(form) for name, form in self.space.items() if name not in self.implied}
        own = self.method.objective, forms, self.code, *self.method.portfolio
        return digest(origin, self.label, *own)

    @property
    def label(self) -> str:
        return self.sweep or self.method.label

    @property
    def code(self) -> dict[str, Sources]:
        """Of the plug-ins that it uses, or of its estimator."""
        if method_class(self.method.objective).classifies:
            return self.method.code
        named = [self.method.objective, *listed_values(self.space.get("network.kind", Fixed(None)))]
        return {name: sources for name, sources in self.method.code.items() if name in named}

    @cached_property
    def name(self) -> str:
        axes = (
            f"{short}={show(self.axes[name])}" for name, short in short_names(self.axes).items()
        )
        return self.prefix + " ".join([self.label, *axes])

    @property
    def fixed(self) -> Values:
        return {name: form.value for name, form in self.space.items() if isinstance(form, Fixed)}

    @property
    def fine_tunes(self) -> bool:
        return self.space.get("network.kind") == Fixed("backbone")

    @property
    def takes_class_names(self) -> bool:
        return True in listed_values(self.space.get(CLASS_NAMES, Fixed(False)))

    @property
    def mixes(self) -> bool:
        return method_class(self.method.objective).mixes

    @property
    def conditions(self) -> str:
        """Cells that have the same are trained on the same labels."""
        return repr((self.dataset, self.space["train_per_class"], self.sampling, self.label_noise))

    @property
    def sampling(self) -> str:
        return str(self.fixed.get(SAMPLING, "per_class"))

    def may_join(self, ensemble: "Cell") -> bool:
        """A fine-tuned backbone cannot, since the members share one."""
        apart = self.sweep or self.mixes or self.fine_tunes
        same_rows = self.takes_class_names == ensemble.takes_class_names
        return not apart and same_rows and self.conditions == ensemble.conditions

    @property
    def label_noise(self) -> float:
        share = self.fixed.get(LABEL_NOISE)
        return share if isinstance(share, float) else 0.0

    @cached_property
    def implied(self) -> Values:
        """Those of its method's implied settings that it has at that value."""
        implied = self.method.implied.items()
        return {name: value for name, value in implied if self.space.get(name) == Fixed(value)}

    @cached_property
    def searched(self) -> list[str]:
        return [name for name, form in self.space.items() if isinstance(form, Range | Choices)]

    def resolve(self, pick: Callable[[str, Searched], Value]) -> Values:
        """A value for each setting that applies, asking `pick` for the searched ones.

        The implied ones are left out, as the keys of the stored replicates leave them out.
        """
        values: Values = {}
        for name, form in self.space.items():
            when = self.method.conditions.get(name)
            if when and (when[0] not in values or values[str(when[0])] not in when[1:]):
                continue
            assert not isinstance(form, Grid)
            values[name] = form.value if isinstance(form, Fixed) else pick(name, form)
        return {name: value for name, value in values.items() if name not in self.implied}

    def start(self, number: int = 0, split: int | None = None) -> Values:
        """The settings of one of its `known_starts`, which lie within the searched ranges."""
        return self.frozen_from(self.known_starts(split)[number])

    def known_starts(self, split: int | None = None) -> list[Values]:
        """The first trials, which are not proposed: its portfolio, or else its defaults.

        Before those comes what an earlier version chose in that split, whose test rows had no say.
        """
        earlier = [] if split is None else self.method.earlier[split : split + 1]
        usual = self.method.portfolio or [{}]
        new = [
            own for own in earlier if own and self.frozen_from(own) != self.frozen_from(usual[0])
        ]
        return new + usual

    def frozen_from(self, chosen: Values) -> Values:
        """A sweep point's settings: its own values, and the source's choice for the rest."""
        return self.resolve(lambda name, form: chosen.get(name, form.start))

    def variants(self) -> list[Method]:
        """Its method as it starts, and under each choice of its own that the search could make."""
        objective = self.method.objective
        kind = method_class(objective)
        choices = [
            {name: value}
            for name in kind.own_settings()
            if isinstance(form := self.space.get(name), Choices)
            for value in form.choices
        ]
        return [kind.of(objective, self.frozen_from(choice)) for choice in ({}, *choices)]

    def trial(
        self, split: int, phase: Phase, number: int, settings: Values, seed: int, repeat: int = 0
    ) -> TrialSpec:
        return TrialSpec(
            self.dataset,
            self.method.label,
            self.method.objective,
            self.id,
            split,
            phase,
            number,
            settings,
            trial_seed(seed, split, phase, number, repeat),
            repeat=repeat,
        )


def trial_seed(study_seed: int, split: int, phase: Phase, number: int, repeat: int = 0) -> int:
    """No method, cell or setting enters it: that is what pairs the methods."""
    which = "search" if phase == "search" else number
    return seed_for(study_seed, "trial", split, which, *of_repeat(repeat))


def cells_of(study: Study) -> list[Cell]:
    """For each data set, every cell in the order of the study file, then every sweep point."""
    found = []
    for plan in study.datasets:
        prefix = f"{plan.name}: " if len(study.datasets) > 1 else ""
        found += cells_in(plan, prefix)
    return found


def cells_in(plan: DatasetPlan, prefix: str = "") -> list[Cell]:
    cells = [
        Cell(plan.name, method, axes, space, prefix, plan.cells)
        for method in plan.methods
        for axes, space in _points(method, method.space, method.given)
    ]
    return cells + [point for sweep in plan.sweeps for point in _sweep_points(sweep, cells)]


def with_cell_ids(plan: DatasetPlan, known: list[DatasetPlan]) -> DatasetPlan:
    """A cell takes the id of a known one that was defined alike, even under another key."""
    stored = next((earlier.cells for earlier in known if earlier.name == plan.name), {})
    ids = {entry["definition"]: entry["id"] for entry in stored.values()}
    own = {
        cell.key: {"id": ids.get(cell.definition, cell.definition), "definition": cell.definition}
        for cell in cells_in(plan)
    }
    return replace(plan, cells=stored | own)


def search_budget(study: Study, cell: Cell) -> int:
    """The trials of each of its searches."""
    if cell.sweep or cell.mixes:
        return 0
    trials = study.search.trials if cell.searched else 0
    # Without replicates, one trial is still needed for the cell to have a validation score.
    return trials or int(study.options.replicates == 0)


def applicable(method: MethodPlan, space: Space) -> Space:
    """`space` without the settings whose condition it can never meet."""
    kept: Space = {}
    for name, form in space.items():
        when = method.conditions.get(name)
        other = kept.get(str(when[0])) if when else None
        if not when or (other and any(value in when[1:] for value in listed_values(other))):
            kept[name] = form
    return kept


def _points(method: MethodPlan, space: Space, given: list[str]) -> Iterator[tuple[Values, Space]]:
    grids = {name: form.grid for name, form in space.items() if isinstance(form, Grid)}
    seen = set()
    for values in itertools.product(*grids.values()):
        point = dict(zip(grids, values, strict=True))
        fixed = applicable(method, space | {name: Fixed(v) for name, v in point.items()})
        if fixed.get("t_init") == Fixed("fixed") and "t_pos_scale" in fixed.keys() - given:
            fixed["t_pos_scale"] = Fixed(1.0)  # a threshold given as a number means that number
        if fixed.get("network.kind") == Fixed("backbone"):
            for name in FINE_TUNING.keys() & fixed.keys():
                fixed[name] = _for_fine_tuning(fixed[name], FINE_TUNING[name], name in given)
        axes = {name: value for name, value in point.items() if name in fixed}
        if repr(axes) not in seen:  # points that differ only in an axis that does not apply
            seen.add(repr(axes))
            yield axes, fixed


def _for_fine_tuning(form: Form, default: Form, given: bool) -> Form:
    if not given:
        return default
    first = default.start if isinstance(default, Range) else listed_values(default)[0]
    return form.starting_near(first) if isinstance(form, Range | Choices) else form


def _sweep_points(sweep: Sweep, cells: list[Cell]) -> Iterator[Cell]:
    for source in (cell for cell in cells if cell.method.label == sweep.method):
        method, short = source.method, short_names(source.axes)
        # An axis of the method that the sweep replaces still says which cell was frozen.
        inherited = {
            f"from_{short[n]}" if n in sweep.space else n: v for n, v in source.axes.items()
        }
        space = method.space | {name: Fixed(v) for name, v in source.axes.items()} | sweep.space
        for axes, fixed in _points(method, space, [*method.given, *sweep.space]):
            if axes or not any(isinstance(form, Grid) for form in sweep.space.values()):
                yield replace(
                    source, axes=inherited | axes, space=fixed, sweep=sweep.label, source=source
                )


def planned_trials(study: Study, cell: Cell) -> int:
    """In one split, without those of a front."""
    return study.repeats * search_budget(study, cell) + study.options.replicates


def cells_behind(study: Study, cell: Cell, spec: TrialSpec) -> list[Cell]:
    """The trial's own, and those of an ensemble's members."""
    members = {member["cell_id"] for member in spec.members}
    return [cell, *(other for other in cells_of(study) if other.id in members)]
