"""A study with every default resolved, and its stored form."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from drtstudy.study.declare import Groups, setting
from drtstudy.study.forms import Space, Value, space_from_json, space_to_json
from drtstudy.study.measures import Target
from drtstudy.study.plugins import Sources

BUILT_IN_SOURCES = (
    *("digits", "wine", "iris", "breast_cancer", "moons", "mnist", "usps", "ionosphere"),
    *("balance_scale", "soybean_small", "soybean_large", "spambase", "yale", "yale64", "lfw"),
)
IN_MEMORY = "python:"  # starts the source of data that was passed as an object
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
        doc="Trainings of each cell's chosen settings in each split, scored on the test pool. "
        "0 explores on validation data alone.",
    )


@dataclass(frozen=True)
class DataOptions:
    source: str = setting(
        None,
        doc="Required: a built-in name, or the path of a table, an array file, or a folder or "
        "archive of images, relative to the study file.",
    )
    split_by: Literal["auto", "row", "class"] = setting(
        "auto",
        doc="With `class`, held-out classes are never trained on. `auto` is `class` when there is "
        "a pairs file, else `row`.",
    )
    group: str | None = setting(
        None,
        doc="The column or array that says which rows belong together. For an image folder, "
        "`folder` means the folders inside each class.",
    )
    pairs: str | None = setting(None, doc="A pairs file with folds, or `view2` for LFW's.")
    validation_fraction: float = setting(
        0.2, above=0, at_most=0.9, doc="Share of the data in the validation pool. Unused with `cv`."
    )
    test_fraction: float = setting(
        0.2,
        above=0,
        at_most=0.9,
        doc="Share of the data in the test pool. Unused when the splits are predefined.",
    )
    label: str | None = setting(
        None,
        doc="The column or array of classes. A column goes by its name, its number from 1, `first` "
        "or `last`. By default, the one that is named like a label or alone looks like one.",
    )
    test: str | None = setting(None, doc="A second file or folder, which is the test pool.")
    split_column: str | None = setting(
        None, doc="The column that puts each row in `train`, `test` or perhaps `validation`."
    )
    ignore: list[str] = setting([], doc="Columns that are not features.")
    keep: list[str] = setting([], doc="Columns that are features, though they look like ids.")
    categorical: list[str] = setting([], doc="Columns whose numbers are codes, not quantities.")
    missing: list[str] = setting([], doc="Further values that mean a gap, such as `-999`.")
    header: int | Literal["auto", "none"] = setting(
        "auto", at_least=1, at_most=10_000, doc="The row that names a table's columns."
    )
    separator: Literal["auto", "comma", "semicolon", "tab", "pipe", "space"] = setting(
        "auto", doc="Between the cells of a text file."
    )
    decimal: Literal["auto", "point", "comma"] = setting(
        "auto", doc="Settles what `1.234` and `1,234` mean, where no other number does."
    )
    encoding: str = setting("auto", doc="Of a text file, such as `cp1250` or `shift_jis`.")
    sheet: str | None = setting(None, doc="Of a workbook that holds several tables.")
    array: str | None = setting(None, doc="The array of rows in an `.npz` or `.mat` file.")
    image: str | None = setting(None, doc="A table's column of image paths, relative to it.")
    image_size: list[int] = setting(
        [],
        at_least=1,
        at_most=4096,
        doc="`[height, width]`, or one side of a square. By default the images' median size, "
        "scaled down to at most 64 pixels a side.",
    )
    colour: Literal["auto", "grey", "rgb"] = setting(
        "auto", doc="Of image files. `auto` is `grey` if all of them are."
    )
    backbone: str | None = setting(
        None,
        doc="A Hugging Face image model, by name or folder, whose features replace the pixels.",
    )
    backbone_revision: str | None = setting(
        None, doc="Its commit, tag or branch on the Hub. By default, the newest."
    )

    @property
    def by_class(self) -> bool:
        return self.split_by == "class" or self.pairs is not None


@dataclass(frozen=True)
class ProtocolOptions:
    splits: int | Literal["auto", "predefined"] = setting(
        "auto",
        at_least=1,
        at_most=1000,
        doc="Random splits, each with a search of its own; with a pairs file, its first so many "
        "folds. `predefined` is the data's own test set or folds. `auto` is that if there are "
        "any, else 1.",
    )
    validation: Literal["holdout", "cv"] = setting(
        "holdout",
        doc="Settings are chosen on a validation pool, or on folds of the training sample.",
    )
    folds: int = setting(5, at_least=2, at_most=100, doc="Folds of `cv`.")


@dataclass(frozen=True)
class SearchOptions:
    trials: int = setting(
        20,
        at_least=0,
        at_most=MAX_TRIALS,
        doc="Trials for each cell that has something to search. With 0, a cell takes the "
        "settings of its first trial without running it.",
    )
    metric: list[Target] = setting(
        ["knn_accuracy"],
        doc="The validation measure to optimise, or several for a Pareto search. The first cannot "
        "be the gap or the distortion.",
    )
    tolerance: float = setting(
        0.01,
        at_least=0,
        at_most=1,
        doc="With several measures: how much of the first may be given up for the others.",
    )
    startup: int = setting(
        8, at_least=1, doc="Results that a cell needs before TPE takes over from random proposals."
    )
    batch: int = setting(
        4,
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


@dataclass(frozen=True)
class CompareOptions:
    baseline: str | None = setting(
        None, doc="The method that the others are compared with. By default, the first."
    )
    methods: list[str] = setting([], doc="The methods compared with it. By default, all others.")
    metric: Target | None = setting(
        None, doc="The test measure that is compared. By default, the search's first."
    )


@dataclass(frozen=True)
class MeasureOptions:
    pairs: int = setting(
        6000,
        at_least=4,
        at_most=10**6,
        doc="Most pairs drawn from a pool, half of them same-class.",
    )
    far: float = setting(0.01, above=0, at_most=1, doc="The false accept rate of `tar_at_far`.")
    noise: float = setting(
        1.0,
        at_least=0,
        doc="Length of the noise of `perturbed_accuracy`, in median distances between a training "
        "row and its nearest neighbour.",
    )
    kappa: int = setting(7, at_least=1, doc="Neighbours per row for the distortion and for γ.")
    rows: int = setting(
        4000,
        at_least=2,
        doc="Most rows of a pool that the hinge losses, the distortion and the theorem look at.",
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
class Method:
    """Complete in itself, so that reading a stored study needs no declaration and no plug-in."""

    label: str
    objective: str
    space: Space  # every setting that can apply to its trials, each after the one it depends on
    conditions: dict[str, list[Value]]  # the setting that one depends on, then its enabling values
    given: list[str]  # the settings that are not defaults
    overrides: list[str]  # the shared ones that it sets for itself
    code: dict[str, Sources]  # of its plug-ins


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
    methods: list[Method]
    sweeps: list[Sweep]
    given: list[str]  # the options that are not defaults, by dotted name

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {
            key: [asdict(e) | {"space": space_to_json(e.space)} for e in getattr(self, key)]
            for key in ("methods", "sweeps")
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "DatasetPlan":
        parts = {key: group(**stored[key]) for key, (_, group) in DATASET_GROUPS.items()}
        for key, kind in (("methods", Method), ("sweeps", Sweep)):
            parts[key] = [kind(**e | {"space": space_from_json(e["space"])}) for e in stored[key]]
        return cls(**stored | parts)


@dataclass(frozen=True)
class Study:
    options: StudyOptions
    search: SearchOptions
    measures: MeasureOptions
    resources: ResourceOptions
    tracking: TrackingOptions
    datasets: list[DatasetPlan]
    given: list[str]
    runtime_env: dict[str, Any] = field(default_factory=dict)  # Ray's
    compare: CompareOptions = field(default_factory=CompareOptions)

    @property
    def labels(self) -> list[str]:
        """Of the methods, which every data set shares."""
        return [method.label for method in self.datasets[0].methods]

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self) | {"datasets": [plan.to_json() for plan in self.datasets]}
        del stored["runtime_env"]  # its variables and package addresses may hold secrets
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Study":
        parts = {key: group(**stored.get(key, {})) for key, (_, group) in STUDY_GROUPS.items()}
        parts["datasets"] = [DatasetPlan.from_json(plan) for plan in stored["datasets"]]
        return cls(**stored | parts)
