"""A study with every default resolved, and its stored form."""

import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

from drtstudy.measures import MEASURES
from drtstudy.measures.base import Measure
from drtstudy.measures.retired import RETIRED
from drtstudy.settings.data import DataOptions, MeasureOptions, ProtocolOptions
from drtstudy.settings.declare import Groups, setting
from drtstudy.settings.forms import Space, Value, Values, space_from_json
from drtstudy.study.extras import Extra, MeasurePlan, StressPlan
from drtstudy.user_code import Sources

MAX_TRIALS = 100_000


@dataclass(frozen=True)
class StudyOptions:
    name: str = setting(
        None, doc="Names the output folder and the MLflow experiment. By default, the file's name."
    )
    goal: Literal["classify", "identify"] = setting(
        "classify",
        doc="`identify` picks the model that best enrols new classes and rejects strangers, and "
        "exports it with every class enrolled.",
    )
    seed: int = setting(0, at_least=0, doc="Every random draw derives from it.")
    replicates: int = setting(
        10,
        at_least=0,
        at_most=MAX_TRIALS,
        doc="How often each cell's chosen settings are trained in each split and scored on the "
        "test pool. With 0, the study uses validation data alone.",
    )
    first_replicates: int | Literal["all"] = setting(
        "all",
        at_least=1,
        at_most=MAX_TRIALS,
        doc="The replicates that every cell gets, and at least one for each search. The others go "
        "only to the cells that validation does not find clearly behind.",
    )
    budget: str | None = setting(
        None,
        doc="The time that one run may take, as in `90s`, `2m` or `1h30m`. A bare number is "
        "seconds. The run ends with the last round that fits, and the next run goes on from there.",
    )


@dataclass(frozen=True)
class SearchOptions:
    trials: int = setting(
        12,
        at_least=0,
        at_most=MAX_TRIALS,
        doc="Trials for each cell that has something to search. With 0, a cell takes the "
        "settings of its first trial without running it.",
    )
    repeats: int = setting(
        5,
        at_least=1,
        at_most=1000,
        doc="Independent searches for each cell and split, which share its replicates. Intervals "
        "then cover the luck of the search. No more are run than there are replicates.",
    )
    metric: list[str] = setting(
        ["accuracy"],
        doc="The validation measure to optimise, or several for a Pareto search. A stress is named "
        "with its size, as in `attack/0.25`. The first cannot be the gap or the distortion.",
    )
    tolerance: float = setting(
        0.01,
        at_least=0,
        at_most=1,
        doc="With several measures: how much of the first may be given up for the others.",
    )
    front: int | Literal["auto"] = setting(
        "auto",
        at_least=1,
        at_most=100,
        doc="With several measures: how many points of each Pareto front get replicates, the "
        "chosen one among them. `auto` is 4 if a stress or a measure of your own is searched, "
        "else 1.",
    )
    startup: int = setting(
        6,
        at_least=1,
        doc="Trials before Optuna's TPE takes over. They come from the `portfolio`, or else "
        "all but the first are random.",
    )
    batch: int = setting(
        3,
        at_least=1,
        at_most=1000,
        doc="Trials of a cell that are proposed together, and so can run at once. Raise it when "
        "workers outnumber cells × batch.",
    )
    prune: bool = setting(
        False, doc="Ends a network's search trial early if it is behind its cell's earlier ones."
    )
    prune_at: list[float] = setting(
        [0.15, 0.3, 0.5],
        above=0,
        at_most=0.95,
        doc="With `prune`: the shares of its steps after which a trial is judged.",
    )
    prune_keep: float = setting(
        0.25,
        above=0,
        at_most=1,
        doc="With `prune`: a trial goes on if it would be in this best share of the earlier "
        "trials that got as far.",
    )

    @property
    def opening(self) -> int:
        """The trials of the batches that wait for no result."""
        if self.prune:  # the second batch needs the first one's cutoffs
            return self.batch
        return math.ceil(self.startup / self.batch) * self.batch


@dataclass(frozen=True)
class CompareOptions:
    baseline: str | None = setting(
        None, doc="The method that the others are compared with. By default, the first."
    )
    methods: list[str] = setting([], doc="The methods compared with it. By default, all others.")
    metric: str | None = setting(
        None,
        doc="The test measure that is compared. By default, the search's first, or for a Brier "
        "score the accuracy.",
    )
    stress: str | None = setting(
        None,
        doc="The stress, with its size, that stands for robustness in the verdict and the report. "
        "By default it is the one searched, or else the middle size of the first attack or stress.",
    )
    margin: float | None = setting(
        None,
        above=0,
        at_most=0.5,
        doc="The largest difference that does not matter to you, as in 0.01 for one point. It "
        "allows the conclusion `equivalent`.",
    )


@dataclass(frozen=True)
class ResourceOptions:
    cpu: int = setting(1, at_least=1, doc="CPUs, and so threads, per trial.")
    gpu: float | Literal["auto"] = setting(
        "auto",
        at_least=0,
        at_most=1,
        doc="GPU share for each trial or pack that trains a network. `auto` is 0.25 where there "
        "are GPUs, but leaves small networks to the CPUs.",
    )
    workers: int | Literal["auto"] = setting(
        "auto", at_least=1, doc="Most trials or packs at once. `auto` is as many as fit."
    )
    pack: int | Literal["auto"] = setting(
        "auto",
        at_least=0,
        at_most=4096,
        doc="Most trials that a worker trains as one computation. `auto` goes by their size. "
        "0 keeps every network to the plain training loop, which rounds differently.",
    )
    wait: bool = setting(
        False,
        doc="On a cluster that autoscales: wait for a node that can take a trial, where the "
        "request would otherwise be refused.",
    )
    time_limit: float | None = setting(
        None,
        above=0,
        at_most=10**7,
        doc="Seconds after which a trial is ended and counts as failed. Not under `--in-process`.",
    )


@dataclass(frozen=True)
class TrackingOptions:
    uri: str | None = setting(
        None, doc="An MLflow tracking URI. By default, `mlflow.db` in the output folder."
    )
    experiment: str | None = setting(None, doc="MLflow experiment. By default, the study's name.")
    examples: bool = setting(
        False,
        doc="Whether a tracking URI also gets the training rows that models hold, the pictures of "
        "embeddings, and the rows that the report shows. Without them, a vote of neighbours or "
        "an SVM cannot predict there.",
    )
    backbone_weights: bool = setting(
        False, doc="Whether MLflow also gets the models that fine-tune a backbone, which are large."
    )
    search_runs: int = setting(
        2000,
        at_least=0,
        doc="The most search trials that get an MLflow run each. In a study with more, each "
        "cell's run holds its search as a table.",
    )


STUDY_GROUPS: Groups = {
    "options": ("", StudyOptions),
    "search": ("search", SearchOptions),
    "compare": ("compare", CompareOptions),
    "measures": ("measures", MeasureOptions),
    "resources": ("resources", ResourceOptions),
    "tracking": ("tracking", TrackingOptions),
}
DATASET_GROUPS: Groups = {
    "data": ("data", DataOptions),
    "protocol": ("", ProtocolOptions),
}


@dataclass(frozen=True)
class MethodPlan:
    """Complete in itself, so that reading a stored study needs no declaration and no plug-in."""

    label: str
    objective: str
    space: Space  # every setting that can apply to its trials, each after the one it depends on
    conditions: dict[str, list[Value]]  # the setting that one depends on, then its enabling values
    given: list[str]  # the settings that are not defaults
    overrides: list[str]  # the shared ones that it sets for itself
    code: dict[str, Sources]  # of its plug-ins
    # The settings that came after its first trials, each at the value with which those ran.
    implied: Values = field(default_factory=dict)
    portfolio: list[Values] = field(default_factory=list)  # searched settings of its first trials
    # Those that an earlier version chose, by split. They come before the portfolio.
    earlier: list[Values] = field(default_factory=list)


@dataclass(frozen=True)
class Sweep:
    label: str
    method: str
    space: Space  # fixed values and grids that replace the method's chosen settings


@dataclass(frozen=True)
class DatasetPlan:
    name: str
    data: DataOptions
    protocol: ProtocolOptions
    methods: list[MethodPlan]
    sweeps: list[Sweep]
    given: list[str]  # the options that are not defaults, by dotted name
    stresses: list[StressPlan] = field(default_factory=list)
    own_measures: list[MeasurePlan] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)  # measures that only its stored trials have
    # The `id` and the `definition` of each cell that it has had, by the cell's key.
    cells: dict[str, dict[str, str]] = field(default_factory=dict)

    @cached_property
    def extras(self) -> dict[str, Extra]:
        both: list[Extra] = [*self.stresses, *self.own_measures]
        return {extra.name: extra for extra in both}

    @cached_property
    def scored_by(self) -> dict[str, Measure]:
        """The built-in measures, and then its own."""
        own = {n: m for extra in self.extras.values() for n, m in extra.measures().items()}
        return MEASURES | {name: RETIRED[name] for name in self.retired} | own

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "DatasetPlan":
        parts = {key: group(**stored[key]) for key, (_, group) in DATASET_GROUPS.items()}
        for key, kind in (("methods", MethodPlan), ("sweeps", Sweep)):
            parts[key] = [kind(**e | {"space": space_from_json(e["space"])}) for e in stored[key]]
        for key, extra in (("stresses", StressPlan), ("own_measures", MeasurePlan)):
            parts[key] = [extra(**entry) for entry in stored[key]]
        return cls(**stored | parts)


@dataclass(frozen=True)
class Study:
    options: StudyOptions
    search: SearchOptions
    compare: CompareOptions
    measures: MeasureOptions
    resources: ResourceOptions
    tracking: TrackingOptions
    datasets: list[DatasetPlan]
    given: list[str]
    runtime_env: dict[str, Any] = field(default_factory=dict)  # Ray's
    provisional: bool = False  # it is an early round of a larger study

    @property
    def labels(self) -> list[str]:
        """Of the methods, which every data set shares."""
        return [method.label for method in self.datasets[0].methods]

    @property
    def identifies(self) -> bool:
        return self.options.goal == "identify"

    @property
    def repeats(self) -> int:
        """The searches of a cell in one split. Replicate n takes the choice of n mod this."""
        return max(1, min(self.search.repeats, self.options.replicates))

    @property
    def first_replicates(self) -> int:
        first, most = self.options.first_replicates, self.options.replicates
        return most if first == "all" else min(max(first, self.repeats), most)

    @property
    def shown_metric(self) -> str:
        """The first searched measure, or the one that it stands for."""
        first = self.search.metric[0]
        return MEASURES[first].stands_for or first if first in MEASURES else first

    @cached_property
    def scored_by(self) -> dict[str, Measure]:
        """The measures of all its data sets, in the order of the results' columns."""
        return {name: own for plan in self.datasets for name, own in plan.scored_by.items()}

    def dataset(self, name: str) -> DatasetPlan:
        return next(plan for plan in self.datasets if plan.name == name)

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self)
        del stored["runtime_env"]  # its variables and package addresses may hold secrets
        del stored["provisional"]
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Study":
        parts = {key: group(**stored[key]) for key, (_, group) in STUDY_GROUPS.items()}
        parts["datasets"] = [DatasetPlan.from_json(plan) for plan in stored["datasets"]]
        return cls(**stored | parts)
