"""Writes settings.md from the declarations in drtstudy.study. `make docs` runs it."""

from pathlib import Path

from drtstudy.study.declare import Setting, settings_of
from drtstudy.study.forms import show
from drtstudy.study.objectives import OBJECTIVES, SHARED
from drtstudy.study.parse import OPTIONS
from drtstudy.study.values import describe_type

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
# Settings

Every key of a [study file](study-file.md). `make docs` writes this page from the code.

A setting with a search range is searched over it unless the file says otherwise. Its default is
then what the first trial takes."""


def table(settings: dict[str, Setting], searched: bool = True) -> str:
    rows = [["Key", "Takes", "Default", "Search range", "Meaning"], ["---"] * 5]
    for name, s in settings.items():
        condition = " Only when `{}` is `{}`.".format(*s.when) if s.when else ""
        default = "" if s.default is None else f"`{show(s.default)}`"
        search = f"`{s.search}`" if s.search else ""
        rows.append([f"`{name}`", describe_type(s), default, search, s.doc + condition])
    return "\n".join(f"| {' | '.join(row if searched else row[:3] + row[4:])} |" for row in rows)


def page() -> str:
    parts = [INTRODUCTION, "## Options", "These take one value.", table(OPTIONS, searched=False)]
    parts += ["## Shared by the methods", table(SHARED)]
    for name, group in OBJECTIVES.items():
        if own := settings_of(group):
            parts += [f"## Under a `{name}` method", table(own)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
