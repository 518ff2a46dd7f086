"""What may change in a study file between two runs on one folder."""

import dataclasses
from typing import Any

from drtstudy.errors import InputError
from drtstudy.study.declare import build, settings_of
from drtstudy.study.forms import Fixed, Form, Grid, Values, listed_values
from drtstudy.study.objectives import SHARED
from drtstudy.study.plan import OPTION_SECTIONS, Method, Study, StudyOptions

# Stored results would be wrong under another value of these. The data's content is checked apart.
_BINDING = (
    "seed",
    "validation",
    "data.validation_fraction",
    "data.test_fraction",
    "search.metric",
    "search.startup",
    "search.batch",
)
_FOR_ONE_RUN = ("resources", "tracking")


def continue_study(stored: Study, new: Study, folder: str) -> Study:
    """The study to run when `new` is run on a folder that holds `stored`.

    What neither file set keeps its stored value, whatever the package's default is by now.
    Raises InputError, naming the field, if a change would invalidate stored results.
    """

    def refuse(field: str, before: object, after: object) -> InputError:
        return InputError(
            f"{folder} holds this study with {field} = {before}, but it is now {after}, which "
            "would invalidate its results. Change it back, or choose a new folder with --out."
        )

    before, after = _options(stored), _options(new)
    for name in after:
        if name not in (*stored.given, *new.given) and not name.startswith(_FOR_ONE_RUN):
            after[name] = before[name]
        if name in _BINDING and after[name] != before[name]:
            raise refuse(name, before[name], after[name])
    if new.data.name != stored.data.name:
        raise refuse("data.source", stored.data.source, new.data.source)

    earlier = {method.label: method for method in stored.methods}
    methods = []
    for method in new.methods:
        if old := earlier.get(method.label):
            if old.objective != method.objective:
                raise refuse(f"methods.{method.label}.objective", old.objective, method.objective)
            method = _on_stored_defaults(old, method)
            for name, form in method.space.items():
                if not _still_holds(old.space.get(name), form):
                    shared = name in SHARED and name not in (*old.overrides, *method.overrides)
                    field = name if shared else f"methods.{method.label}.{name}"
                    raise refuse(field, old.space.get(name, "unset"), form)
        methods.append(method)
    sections: dict[str, Any] = {k: build(group, after, k) for k, group in OPTION_SECTIONS.items()}
    return dataclasses.replace(new, options=build(StudyOptions, after), methods=methods, **sections)


def _options(study: Study) -> Values:
    groups = {"": study.options} | {section: getattr(study, section) for section in OPTION_SECTIONS}
    return {
        name: getattr(group, setting.attribute)
        for section, group in groups.items()
        for name, setting in settings_of(type(group), section).items()
    }


def _on_stored_defaults(old: Method, new: Method) -> Method:
    space = {}
    for name, form in new.space.items():
        stored = old.space.get(name)
        unset = name not in (*old.given, *new.given)
        if stored and (unset or _without_start(stored) == _without_start(form)):
            space[name] = stored
        elif not unset:
            space[name] = form
    return dataclasses.replace(new, space=space)


def _without_start(form: Form) -> Form:
    """A searched form's first value comes from the package's defaults, not from the file."""
    return form if isinstance(form, Fixed | Grid) else dataclasses.replace(form, start=None)


def _still_holds(stored: Form | None, form: Form) -> bool:
    """A grid may gain or lose values, since each is a cell of its own, if one of them stays."""
    if isinstance(stored, Fixed | Grid) and isinstance(form, Fixed | Grid):
        return any(value in listed_values(form) for value in listed_values(stored))
    return stored == form
