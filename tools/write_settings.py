"""Writes settings.md from the declarations in drtstudy.study. `make docs` runs it."""

from pathlib import Path

from drtstudy.methods import METHODS
from drtstudy.settings.declare import Setting
from drtstudy.settings.forms import show
from drtstudy.settings.shared import SHARED
from drtstudy.study.parse import DATASET_OPTIONS, STUDY_OPTIONS
from drtstudy.study.values import describe_type

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
INTRODUCTION = """\
# Settings

Every key of a [study file](study-file.md). `make docs` writes this page from the code.

A setting with a search range is searched over it unless the file says otherwise. Its default is
then what the first trial takes."""


def table(settings: dict[str, Setting], searched: bool = True) -> str:
    rows = [["Key", "Takes", "Default", "Search range", "Meaning"], ["---"] * 5]
    for name, s in settings.items():
        condition = f" Only when `{s.when[0]}` is `{'` or `'.join(s.when[1:])}`." if s.when else ""
        default = "" if s.default in (None, []) else f"`{show(s.default)}`"
        search = f"`{s.search}`" if s.search else ""
        rows.append([f"`{name}`", describe_type(s), default, search, s.doc + condition])
    return "\n".join(f"| {' | '.join(row if searched else row[:3] + row[4:])} |" for row in rows)


def page() -> str:
    parts = [INTRODUCTION, "## Of the study", "These take one value.", table(STUDY_OPTIONS, False)]
    parts += ["## Of a data set", "These too take one value.", table(DATASET_OPTIONS, False)]
    parts += ["## Shared by the methods", table(SHARED)]
    for name, method in METHODS.items():
        if own := method.own_settings():
            parts += [f"## Under `{name}`", table(own)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
