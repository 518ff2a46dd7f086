"""Checks a study file and resolves its defaults."""

import copy
import dataclasses
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from drtstudy.datasets import LOADERS
from drtstudy.settings.declare import build_groups, is_reference, settings_of_groups
from drtstudy.settings.forms import Choices, Grid, Space
from drtstudy.settings.shared import RULE, SHARED
from drtstudy.study import document
from drtstudy.study.catalogue import Catalogue
from drtstudy.study.cells import cells_of
from drtstudy.study.data_options import check_data_options, name_of
from drtstudy.study.defaults import Defaults, fill_in
from drtstudy.study.document import Node
from drtstudy.study.durations import EXAMPLES, seconds_in
from drtstudy.study.extras import MeasurePlan, StressPlan, spelled
from drtstudy.study.extras_reader import read_stresses, take_own_measures
from drtstudy.study.family import family_of
from drtstudy.study.keys import Given, check_label, gather
from drtstudy.study.method_reader import MethodReader
from drtstudy.study.overrides import apply_override, expand_shorthands
from drtstudy.study.plan import DATASET_GROUPS, STUDY_GROUPS, DatasetPlan, SearchOptions, Study
from drtstudy.study.portfolios import with_portfolio
from drtstudy.study.runtime_env import read_runtime_env
from drtstudy.study.targets import is_stress, target_problem
from drtstudy.study.values import read_form, read_value

MAX_CELLS = 10_000

StudySource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]

STUDY_OPTIONS = settings_of_groups(STUDY_GROUPS)
DATASET_OPTIONS = settings_of_groups(DATASET_GROUPS)


@dataclasses.dataclass(frozen=True)
class StudyFile:
    """A study as its user wrote it, with each `--set` applied."""

    root: Node
    path: Path | None  # absent for a dict


def read_study(source: StudySource, overrides: Iterable[str] = ()) -> Study:
    """Read a study from a file or a dict, apply each `a.b=value`, and check it.

    It touches no data, so stand-ins take the place of the defaults that depend on that.
    """
    return resolve(read_study_file(source, overrides))


def read_study_file(source: StudySource, overrides: Iterable[str] = ()) -> StudyFile:
    path = None if isinstance(source, Mapping) else Path(source)
    root = document.read_file(path) if path else document.from_python(source)
    expand_shorthands(root)
    for assignment in overrides:
        apply_override(root, assignment)
        expand_shorthands(root)
    return StudyFile(root, path)


def resolve(file: StudyFile, defaults: Sequence[Defaults] | None = None) -> Study:
    """With the `defaults` of each data set. It imports any plug-in that the study names."""
    root, path = copy.deepcopy(file.root), file.path or Path("study")
    fill_in(root, defaults)
    reader = MethodReader(root, Catalogue(path.parent))
    listed = root.section("datasets").entries()
    # A plug-in network brings settings of its own, so it is loaded before keys are checked.
    kinds = {id(owner): reader.network_kinds(owner) for owner in (root, *listed.values())}
    plugged = {kind for named in kinds.values() for kind in named or [] if is_reference(kind)}
    extra = [name for kind in sorted(plugged) for name in reader.catalogue.network_settings(kind)]
    per_dataset = [*DATASET_OPTIONS, *SHARED, *extra]

    own_measures = take_own_measures(root.section("measures"), reader.catalogue)
    besides = ("methods", "sweeps", "stress", "datasets", "runtime_env")
    given = gather(root, [*STUDY_OPTIONS, *per_dataset], besides)
    options = _study_options(given)
    targets = [*options.get("search.metric", []), options.get("compare.metric")]
    balanced = not {"balanced_accuracy", "balanced_brier"}.isdisjoint(targets)
    if listed and "data.source" in given:
        raise given["data.source"].error("cannot go with datasets, each of which has its own.")
    datasets: list[DatasetPlan] = []
    sections: list[tuple[str | None, Node]] = [*listed.items()] or [(None, root)]
    for name, node in sections:
        own = given if name is None else given | gather(node, per_dataset, ("stress",))
        for key in own.keys() & SHARED.keys() - {*extra}:  # checked even if no method uses it
            read_form(own[key], SHARED[key])
        network = kinds[id(node)] or kinds[id(root)] or [str(SHARED["network.kind"].default)]
        plan = _read_dataset(name, node, own, reader, network)
        stresses = _read_stresses(root, node, reader.catalogue, balanced, own_measures, datasets)
        plan = dataclasses.replace(plan, stresses=stresses, own_measures=own_measures)
        datasets.append(_to_identify(plan, own) if options.get("goal") == "identify" else plan)
    reader.refuse_unused()

    default_name = path.stem if file.path else datasets[0].name
    groups = build_groups(STUDY_GROUPS, {"name": default_name} | options)
    runtime_env = read_runtime_env(root.section("runtime_env"), path.parent)
    stated = _stated(options, given)
    study = Study(**groups, datasets=datasets, given=stated, runtime_env=runtime_env)
    if "name" in given:
        check_label(study.options.name, given["name"])
    if study.options.budget and not seconds_in(study.options.budget):
        raise given["budget"].error(
            f"is {given['budget'].describe()}. Write a time, as in {EXAMPLES}."
        )
    _check_targets(study, given)
    _check_pruning(study.search, given)
    for key, problem in family_of(study).problems(study):
        raise given[f"compare.{key}"].error(problem)
    _check_cells(root, study)
    return study


def _stated(names: Iterable[str], given: Given) -> list[str]:
    return [name for name in names if name not in given or not given[name].default]


def _study_options(given: Given) -> dict[str, Any]:
    options: dict[str, Any] = {
        n: read_value(node, STUDY_OPTIONS[n]) for n, node in given.items() if n in STUDY_OPTIONS
    }
    for key in options.keys() & {"search.metric", "compare.metric", "compare.stress"}:
        named = options[key]
        options[key] = spelled(named) if isinstance(named, str) else [*map(spelled, named)]
    return options


def _read_stresses(
    root: Node,
    owner: Node,
    catalogue: Catalogue,
    balanced: bool,
    own_measures: list[MeasurePlan],
    earlier: list[DatasetPlan],
) -> list[StressPlan]:
    """A data set meets the study's stresses and its own, which replace any of the same name."""
    shared = root.section("stress")
    entries = shared.entries() | owner.section("stress").entries()
    stresses = read_stresses(dataclasses.replace(shared, value=entries), catalogue, balanced)
    kinds = {extra.name: extra.kind for plan in earlier for extra in plan.stresses}
    kinds |= {measure.name: "" for measure in own_measures}
    for stress in (each for each in stresses if kinds.get(each.name, each.kind) != each.kind):
        raise entries[stress.name].error(
            "has the name of a measure, or of another kind of stress, in this study. Rename one."
        )
    return stresses


def _read_dataset(
    name: str | None, node: Node, given: Given, reader: MethodReader, kinds: list[str]
) -> DatasetPlan:
    if name is not None:
        check_label(name, node)
    options = {n: read_value(given[n], s) for n, s in DATASET_OPTIONS.items() if n in given}
    if name in LOADERS:
        options.setdefault("data.source", name)
    if "data.source" not in options:
        raise node.section("data").error("needs a source, as in `data: {source: digits}`.")
    groups = build_groups(DATASET_GROUPS, options)
    data, holdout = groups["data"], groups["protocol"].validation == "holdout"
    check_data_options(data, given, reader.catalogue.folder)
    if data.pairs and data.split_by == "row":
        raise given["data.split_by"].error("is row, but the folds of a pairs file divide by class.")
    if holdout and data.validation_fraction + data.test_fraction >= 1:
        raise node.section("data").error(
            f"leaves nothing to train on: validation_fraction is {data.validation_fraction} "
            f"and test_fraction {data.test_fraction}."
        )
    methods, sweeps = reader.read(given, kinds)
    methods = [with_portfolio(method, groups["protocol"].portfolio) for method in methods]
    name = name or name_of(data.source)
    stated = _stated(options, given)
    return DatasetPlan(name, **groups, methods=methods, sweeps=sweeps, given=stated)


def _to_identify(plan: DatasetPlan, given: Given) -> DatasetPlan:
    if plan.data.split_by == "row":
        raise given["data.split_by"].error(
            "is row, but the goal identify holds out whole classes, to serve as strangers. "
            "Remove one of the two."
        )
    data = dataclasses.replace(plan.data, split_by="class")
    stresses = [dataclasses.replace(stress, admits=True) for stress in plan.stresses]
    return dataclasses.replace(plan, data=data, stresses=stresses)


def _check_targets(study: Study, given: Given) -> None:
    metric, stress = study.search.metric, study.compare.stress
    for name in metric:
        if problem := target_problem(study, name, searched=True):
            raise given["search.metric"].error(problem)
    if stress and (problem := target_problem(study, stress) or _no_stress(study, stress)):
        raise given["compare.stress"].error(problem)
    if "search.front" in given and not metric[1:] and study.search.front not in (1, "auto"):
        raise given["search.front"].error(
            "would have no effect: it applies only when search.metric lists several measures."
        )
    spaces = (method.space for plan in study.datasets for method in plan.methods)
    if metric == ["knn_accuracy"] and any(isinstance(s.get(RULE), Choices) for s in spaces):
        raise given["search.metric"].error(
            f"is knn_accuracy, which cannot see the {RULE} that is searched. Write accuracy."
        )
    if len(set(metric)) < len(metric):
        raise given["search.metric"].error("lists a measure twice.")
    if not study.scored_by[metric[0]].alone:
        raise given["search.metric"].error(
            f"cannot start with {metric[0]}, in which a useless embedding does best. "
            f"Write [accuracy, {metric[0]}] to search both."
        )


def _no_stress(study: Study, measure: str) -> str | None:
    return None if is_stress(study, measure) else f"is {measure}, which is no stress."


def _check_pruning(search: SearchOptions, given: Given) -> None:
    for name in ("search.prune_at", "search.prune_keep"):
        if name in given and "search.prune" not in given:
            raise given[name].error("would have no effect: it applies only when prune is true.")
    if "search.prune_at" in given and search.prune_at != sorted({*search.prune_at}):
        raise given["search.prune_at"].error("must list rising shares, as in [0.2, 0.4].")
    if search.prune and search.metric[1:]:
        raise given["search.prune"].error(
            f"cannot go with several measures: judging by {search.metric[0]} alone would cut off "
            "part of the Pareto front."
        )


def _check_cells(root: Node, study: Study) -> None:
    def points(space: Space) -> int:
        return math.prod(len(form.grid) for form in space.values() if isinstance(form, Grid))

    count = 0
    for plan in study.datasets:
        sizes = {method.label: points(method.space) for method in plan.methods}
        count += sum(sizes.values()) + sum(sizes[s.method] * points(s.space) for s in plan.sweeps)
    if count > MAX_CELLS:
        raise root.error(f"has grids that make {count:,} cells; the limit is {MAX_CELLS:,}.")
    names = set()
    for cell in cells_of(study):
        if cell.name in names:
            raise root.error(f'has two cells called "{cell.name}". Rename a method or a sweep.')
        names.add(cell.name)
