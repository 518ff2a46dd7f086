"""A study with every default resolved, and its stored form."""

from dataclasses import asdict, dataclass, field
from pathlib import PurePath
from typing import Any, Literal

from drtstudy.study.declare import setting
from drtstudy.study.forms import Space, space_from_json, space_to_json

BUILT_IN_SOURCES = ("digits", "wine", "iris", "breast_cancer", "mnist")
MAX_TRIALS = 100_000


@dataclass(frozen=True)
class StudyOptions:
    name: str = setting(
        None, doc="Names the output folder and the MLflow experiment. By default, the file's name."
    )
    seed: int = setting(0, at_least=0, doc="Every random draw derives from it.")
    replicates: int = setting(
        10,
        at_least=0,
        at_most=MAX_TRIALS,
        doc="Trainings of each cell's chosen settings on fresh samples, scored on the test pool. "
        "0 explores on validation data alone.",
    )
    validation: Literal["holdout"] = setting(
        "holdout", doc="Settings are chosen on a validation pool that no trial trains on."
    )


@dataclass(frozen=True)
class DataOptions:
    source: str = setting(
        None,
        doc=f"Required: {', '.join(f'`{name}`' for name in BUILT_IN_SOURCES)}, or the path of "
        "an `.npz` file, relative to the study file.",
    )
    validation_fraction: float = setting(
        0.2, above=0, at_most=0.9, doc="Share of each class in the validation pool."
    )
    test_fraction: float = setting(
        0.2,
        above=0,
        at_most=0.9,
        doc="Share of each class in the test pool. Unused when the source has its own test set.",
    )

    @property
    def name(self) -> str:
        return PurePath(self.source).stem


@dataclass(frozen=True)
class SearchOptions:
    trials: int = setting(
        20,
        at_least=0,
        at_most=MAX_TRIALS,
        doc="Trials for each cell that has something to search. With 0, a cell takes the "
        "settings of its first trial without running it.",
    )
    metric: Literal["knn_accuracy", "balanced_accuracy"] = setting(
        "knn_accuracy", doc="The validation measure that the search maximises."
    )
    startup: int = setting(
        8, at_least=1, doc="Results that a cell needs before TPE takes over from random proposals."
    )
    batch: int = setting(
        4,
        at_least=1,
        doc="Trials of a cell that are proposed together, and so can run at once. Raise it when "
        "workers outnumber cells × batch.",
    )


@dataclass(frozen=True)
class ResourceOptions:
    cpu: int = setting(1, at_least=1, doc="CPUs, and so threads, per trial.")
    gpu: float | Literal["auto"] = setting(
        "auto",
        at_least=0,
        at_most=1,
        doc="GPU share per trial. `auto` is 0.25 where there are GPUs, and otherwise 0.",
    )
    workers: int | Literal["auto"] = setting(
        "auto", at_least=1, doc="Most trials at once. `auto` is as many as fit."
    )


@dataclass(frozen=True)
class TrackingOptions:
    uri: str | None = setting(
        None, doc="An MLflow tracking URI. By default, `mlflow.db` in the output folder."
    )
    experiment: str | None = setting(None, doc="MLflow experiment. By default, the study's name.")


OPTION_SECTIONS: dict[str, type] = {
    "data": DataOptions,
    "search": SearchOptions,
    "resources": ResourceOptions,
    "tracking": TrackingOptions,
}


@dataclass(frozen=True)
class Method:
    label: str
    objective: str
    space: Space  # every setting that can apply to its trials
    given: list[str] = field(default_factory=list)  # the settings that are not defaults
    overrides: list[str] = field(default_factory=list)  # shared ones it sets for itself


@dataclass(frozen=True)
class Sweep:
    label: str
    method: str
    space: Space  # fixed values and grids that replace the method's chosen settings


@dataclass(frozen=True)
class Study:
    options: StudyOptions
    data: DataOptions
    search: SearchOptions
    resources: ResourceOptions
    tracking: TrackingOptions
    methods: list[Method]
    sweeps: list[Sweep]
    given: list[str]  # the options that are not defaults, by dotted name

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self)
        for key in ("methods", "sweeps"):
            stored[key] = [
                asdict(entry) | {"space": space_to_json(entry.space)}
                for entry in getattr(self, key)
            ]
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Study":
        def entries(key: str, kind: type) -> list[Any]:
            return [kind(**e | {"space": space_from_json(e["space"])}) for e in stored[key]]

        return cls(
            options=StudyOptions(**stored["options"]),
            methods=entries("methods", Method),
            sweeps=entries("sweeps", Sweep),
            given=stored["given"],
            **{key: kind(**stored[key]) for key, kind in OPTION_SECTIONS.items()},
        )
