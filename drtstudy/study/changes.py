"""What may change in a study file between two runs on one folder."""

import dataclasses
import shlex
from collections.abc import Collection, Hashable
from typing import Any

from drtstudy.errors import InputError
from drtstudy.methods import method_class
from drtstudy.settings.data import CHECKED_BY_CONTENT
from drtstudy.settings.declare import Groups, build_groups, values_of_groups
from drtstudy.settings.forms import Fixed, Form, Grid, Space, Value, listed_values, show
from drtstudy.settings.shared import SHARED
from drtstudy.study.cells import cells_of, search_budget
from drtstudy.study.extras import StressPlan, extra_of
from drtstudy.study.family import family_of
from drtstudy.study.plan import DATASET_GROUPS, STUDY_GROUPS, DatasetPlan, MethodPlan, Study
from drtstudy.study.targets import front_size, only_votes, robustness_measure

_FOR_ONE_RUN = ("resources.", "tracking.", "compare.", "budget")
# Stored results hold under any value of these. The data and its pools are compared apart.
_FREE = {"name", "replicates", "search.trials", "search.tolerance", "search.front", "splits"}
_FREE |= {"first_replicates", "search.repeats", "data.source", "data.in_report"} | {
    f"data.{key}" for key in CHECKED_BY_CONTENT
}


class _Conflict(Exception):
    """Its arguments say what changed, and which method that concerns, if only one."""


def _changed(field: str, before: object, after: object, method: str | None = None) -> _Conflict:
    return _Conflict(f"{field} = {show(before)}, but it is now {show(after)}", method)


def continue_study(
    stored: Study, known: list[DatasetPlan], new: Study, folder: str, redo: Collection[str] = ()
) -> Study:
    """The study to run when `new` is run on a folder that holds `stored`.

    `known` has every data set and method that the folder ever ran. What no file set keeps its
    stored value, whatever the package's default is by now. Raises InputError, naming the field,
    if a change would invalidate stored results of a method that is not in `redo`.
    """
    conflicts: dict[str | None, str] = {}
    while None not in conflicts:  # go on past each method's conflict, to name them all at once
        try:
            study = _continue(stored, known, new, {*redo, *filter(None, conflicts)})
        except _Conflict as conflict:
            conflicts[conflict.args[1]] = conflict.args[0]
            continue
        if not conflicts:
            return study
        flags = " ".join(f"--redo {shlex.quote(str(label))}" for label in conflicts)
        raise InputError(
            f"{folder} holds this study with {next(iter(conflicts.values()))}, so the trials of "
            f"{', '.join(map(str, conflicts))} are stale. Add {flags} to run them afresh, "
            "change it back, or choose a new folder with --out."
        )
    raise InputError(
        f"{folder} holds this study with {conflicts[None]}, which would invalidate its results. "
        "Change it back, or choose a new folder with --out."
    )


def _continue(stored: Study, known: list[DatasetPlan], new: Study, redo: set[str]) -> Study:
    earlier = {plan.name: plan for plan in known}
    if len(stored.datasets) == len(new.datasets) == 1 and new.datasets[0].name not in earlier:
        raise _changed("data.source", stored.datasets[0].data.source, new.datasets[0].data.source)
    datasets = [
        _continue_dataset(earlier[plan.name], plan, redo) if plan.name in earlier else plan
        for plan in new.datasets
    ]
    stored = _with_accuracy(stored, known, new)
    return dataclasses.replace(new, datasets=datasets, **_options(STUDY_GROUPS, stored, new))


def _with_accuracy(stored: Study, known: list[DatasetPlan], new: Study) -> Study:
    """Where every method so far has voted, a search for knn_accuracy was one for accuracy."""
    renamed = ["accuracy" if name == "knn_accuracy" else name for name in stored.search.metric]
    if not all(map(only_votes, known)) or new.search.metric != renamed:
        return stored
    return dataclasses.replace(stored, search=dataclasses.replace(stored.search, metric=renamed))


def remember(known: list[DatasetPlan], study: Study) -> list[DatasetPlan]:
    """`known` brought up to date. What the study has dropped stays, in case it comes back."""
    plans = {plan.name: plan for plan in known}
    for plan in study.datasets:
        before = plans[plan.name].methods if plan.name in plans else []
        methods = {method.label: method for method in (*before, *plan.methods)}
        plans[plan.name] = dataclasses.replace(plan, methods=list(methods.values()), sweeps=[])
    return list(plans.values())


def telling_changes(old: Study, new: Study) -> list[str]:
    """The changes by which someone who has seen test scores could steer a study's outcome."""
    old = _with_accuracy(old, old.datasets, new)
    before = _cell_names(old)
    kept = [cell for cell in cells_of(new) if cell.id in before and cell.searched]
    was = family_of(old)
    now = family_of(new)
    values: dict[str, tuple[Any, Any]] = {
        "search.tolerance": (old.search.tolerance, new.search.tolerance),
        "search.front": (front_size(old), front_size(new)),
        "replicates": (old.options.replicates, new.options.replicates),
        "first_replicates": (old.options.first_replicates, new.options.first_replicates),
        "search.repeats": (old.repeats, new.repeats),
        "compare.margin": (old.compare.margin, new.compare.margin),
        "compare.baseline": (was.baseline, now.baseline),
        "compare.metric": (was.metric, now.metric),
    }
    if old.compare.stress or old.datasets[0].stresses:
        values["compare.stress"] = robustness_measure(old), robustness_measure(new)
    if old.compare.methods != new.compare.methods:
        values["compare.methods"] = show(list(was.methods)), show(list(now.methods))
    if any(search_budget(old, cell) != search_budget(new, cell) for cell in kept):
        values["search.trials"] = old.search.trials, new.search.trials
    splits = {plan.name: plan.protocol.splits for plan in old.datasets}
    for plan in new.datasets:
        if plan.name in splits:
            values[f"splits of {plan.name}"] = splits[plan.name], plan.protocol.splits
    changes = [f"{name} went from {a} to {b}" for name, (a, b) in values.items() if a != b]
    return changes + _edits(before, _cell_names(new)) + _edits(_extra_names(old), _extra_names(new))


def _cell_names(study: Study) -> dict[Hashable, str]:
    return {cell.id: cell.sweep or cell.name for cell in cells_of(study)}


def _extra_names(study: Study) -> dict[Hashable, str]:
    return {
        (plan.name, name, extra.signature): (
            f"the {'stress' if isinstance(extra, StressPlan) else 'measure'} {name}"
        )
        for plan in study.datasets
        for name, extra in plan.extras.items()
    }


def _edits(before: dict[Hashable, str], after: dict[Hashable, str]) -> list[str]:
    """Both name what a study has, by something that changes with its definition."""
    added = [name for key, name in after.items() if key not in before]
    removed = [name for key, name in before.items() if key not in after]
    groups = {
        "added": [name for name in added if name not in removed],
        "changed": [name for name in added if name in removed],
        "removed": [name for name in removed if name not in added],
    }
    return [f"{verb} {', '.join(dict.fromkeys(names))}" for verb, names in groups.items() if names]


def check_searched_extras(known: list[DatasetPlan], study: Study, folder: str) -> None:
    """Any other stress or measure can change, since the models are simply scored again."""
    earlier = {plan.name: plan.extras for plan in known}
    for plan in (plan for plan in study.datasets if plan.name in earlier):
        for name in plan.extras.keys() & map(extra_of, study.search.metric):
            if earlier[plan.name][name].search_signature != plan.extras[name].search_signature:
                raise InputError(
                    f"{folder} holds a search for {name} as it was defined before, and the change "
                    "would invalidate its results. Change it back, give the new version another "
                    "name, or choose a new folder with --out."
                )


def _options(groups: Groups, old: Any, new: Any) -> dict[str, Any]:
    before, after = values_of_groups(groups, old), values_of_groups(groups, new)
    for name in (name for name in after if not name.startswith(_FOR_ONE_RUN)):
        undecided = (name, before[name], after[name]) == ("data.split_by", "class", "auto")
        if name not in (*old.given, *new.given) or undecided:
            after[name] = before[name]
        if name not in _FREE and after[name] != before[name]:
            raise _changed(name, before[name], after[name])
    return build_groups(groups, after)


def _continue_dataset(old: DatasetPlan, new: DatasetPlan, redo: Collection[str]) -> DatasetPlan:
    earlier = {method.label: method for method in old.methods if method.label not in redo}
    # A method that joins later must get the same shared defaults as the others did.
    defaults = {
        name: form
        for method in old.methods
        for name, form in method.space.items()
        if name in SHARED and name not in (*method.given, *method.overrides)
    }
    methods = []
    for method in new.methods:
        if method.label in earlier:
            methods.append(_continue_method(earlier[method.label], method))
        else:
            unset = method.space.keys() & defaults.keys() - {*method.given, *method.overrides}
            space = {n: defaults[n] if n in unset else form for n, form in method.space.items()}
            methods.append(dataclasses.replace(method, space=space))
    options = _options(DATASET_GROUPS, old, new)
    return dataclasses.replace(new, methods=methods, retired=old.retired, **options)


def _continue_method(old: MethodPlan, new: MethodPlan) -> MethodPlan:
    label = new.label
    if old.objective != new.objective:
        raise _changed(f"methods.{label}.objective", old.objective, new.objective, label)
    for reference in old.code.keys() & new.code.keys():
        if old.code[reference] != new.code[reference]:
            raise _Conflict(f"another version of the source of {reference}", label)
    conditions = {name: _condition(old, new, name) for name in new.space}
    old = _with_added_settings(old, new)
    space: Space = {}
    for name, form in new.space.items():
        stored = old.space.get(name)
        unset = name not in old.given + new.given
        if stored and (unset or _is_same(stored, form, name in old.given)):
            space[name] = stored
        elif (stored is None and _never_applied(old, new, name)) or _still_holds(stored, form):
            space[name] = form
        elif not unset:
            shared = name in SHARED and name not in (*old.overrides, *new.overrides)
            field = name if shared else f"methods.{label}.{name}"
            raise _changed(field, stored or "unset", form, label)
    kept = {name: when for name, when in conditions.items() if when and name in space}
    starts: dict[str, Any] = {"portfolio": old.portfolio, "earlier": old.earlier}
    return dataclasses.replace(new, space=space, conditions=kept, implied=old.implied, **starts)


def _with_added_settings(old: MethodPlan, new: MethodPlan) -> MethodPlan:
    """The stored trials ran at the default of any setting that a later release has added."""
    declared = SHARED | method_class(new.objective).own_settings()
    for name in new.space:
        if name in declared and name not in old.space and not _never_applied(old, new, name):
            default = declared[name].default
            space = old.space | {name: Fixed(default)}
            old = dataclasses.replace(old, space=space, implied=old.implied | {name: default})
    return old


def _condition(old: MethodPlan, new: MethodPlan, name: str) -> list[Value] | None:
    """The stored one, which the stored cells depend on, and any enabling value that they lack."""
    stored, now = old.conditions.get(name), new.conditions.get(name)
    if name not in old.space:
        return now
    if not (stored and now and stored[0] == now[0] and stored[0] in old.space):
        return stored
    known = [*stored[1:], *listed_values(old.space[str(stored[0])])]
    return stored + [value for value in now[1:] if value not in known]


def _never_applied(old: MethodPlan, new: MethodPlan, name: str) -> bool:
    """For a setting that the stored method lacks: whether none of its trials could have used it."""
    if name.startswith("network.") and name not in SHARED and new.code.keys() != old.code.keys():
        return True
    other, *enabling = new.conditions.get(name, [None])
    before = old.space.get(str(other))
    return before is not None and not any(value in enabling for value in listed_values(before))


def _is_same(stored: Form, form: Form, was_given: bool) -> bool:
    """To an estimator, 1 and 1.0 may differ."""
    before = _without_start(stored)
    after = _without_start(form)
    return before == after and (not was_given or repr(before) == repr(after))


def _without_start(form: Form) -> Form:
    """A searched form's first value comes from the package's defaults, not from the file."""
    return form if isinstance(form, Fixed | Grid) else dataclasses.replace(form, start=None)


def _still_holds(stored: Form | None, form: Form) -> bool:
    """A grid may gain or lose values, since each is a cell of its own, if one of them stays."""
    if isinstance(stored, Fixed | Grid) and isinstance(form, Fixed | Grid):
        return any(value in listed_values(form) for value in listed_values(stored))
    return False
