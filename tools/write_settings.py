"""Writes settings.md from the settings' declarations. `make docs` runs it."""

from pathlib import Path

from drtstudy.measures.stresses import STRESSES
from drtstudy.methods import METHODS
from drtstudy.methods.rival import ESTIMATOR, Rival
from drtstudy.settings.declare import Setting
from drtstudy.settings.forms import show
from drtstudy.settings.shared import SELF_TRAINING, SELF_TRAINING_SETTINGS, SHARED
from drtstudy.study.extras_reader import stress_settings
from drtstudy.study.parse import DATASET_OPTIONS, STUDY_OPTIONS
from drtstudy.study.values import describe_type
from drtstudy.workflows.recommendations import BY_THE_DATA

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
INTRODUCTION = """\
# Settings

This page lists every key of a [study file](study-file.md), and the [glossary](glossary.md) explains
the terms. A dotted key is written inside its section, so `search.trials` is `search: {trials: 20}`.

A setting that has a search range is searched over it, unless the study file says otherwise. The
first trial of the search then takes its default, unless a
[portfolio](study-file.md#where-a-search-begins) gives another value.
`make docs` writes this page from the code."""
OF_THE_STUDY = "These stand at the top level of the file. Each takes one value."
OF_A_DATA_SET = (
    "These stand at the top level, or under an entry of `datasets`. Each takes one value."
)
SHARED_BY_THE_METHODS = """\
These stand at the top level or under an entry of `datasets`, and hold for every method that can use
them. Each may be fixed, put on a grid or searched. A method may also have its own `preprocess`,
`network`, `training` and `evaluate`. The sections below list the settings that belong to one
[method](methods.md), which are written under its entry in `methods`."""
OF_SELF_TRAINING = (
    "A method has these once its entry names [`self_training`](unlabelled.md#self-training)."
)
STRESS = """\
This section stands at the top level, or under an entry of `datasets`. A [stress](robustness.md) is
named after its kind, or has a name of your own with `kind` under it. Every kind but a shifted test
set needs a `size`."""


def enabling(setting: Setting) -> str:
    if setting.when[0] == SELF_TRAINING:
        return "above 0"
    return " or ".join(f"`{value}`" for value in setting.when[1:])


def table(settings: dict[str, Setting], searched: bool = True) -> str:
    rows = [["Key", "Takes", "Default", "Search range", "Meaning"], ["---"] * 5]
    for name, s in settings.items():
        condition = f" Only when `{s.when[0]}` is {enabling(s)}." if s.when else ""
        default = "" if s.default in (None, []) else f"`{show(s.default)}`"
        default = "[By the data](study-file.md#defaults)" if name in BY_THE_DATA else default
        search = f"`{s.search}`" if s.search else ""
        rows.append([f"`{name}`", describe_type(s), default, search, s.doc + condition])
    return "\n".join(f"| {' | '.join(row if searched else row[:3] + row[4:])} |" for row in rows)


def stresses() -> dict[str, Setting]:
    return {
        f"stress.{'NAME' if kind == 'data' else kind}.{name}": setting
        for kind in STRESSES
        for name, setting in stress_settings(kind).items()
    }


def page() -> str:
    parts = [INTRODUCTION, "## Of the study", OF_THE_STUDY, table(STUDY_OPTIONS, False)]
    parts += ["## Of a data set", OF_A_DATA_SET, table(DATASET_OPTIONS, False)]
    parts += ["## Shared by the methods", SHARED_BY_THE_METHODS, table(SHARED)]
    parts += ["## Under any method that learns", OF_SELF_TRAINING, table(SELF_TRAINING_SETTINGS)]
    for name, method in (METHODS | {ESTIMATOR: Rival}).items():
        if own := method.own_settings():
            parts += [f"## Under `{name}`", table(own)]
    parts += ["## Under `stress`", STRESS, table(stresses(), False)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
