"""`drtstudy enrol`."""

import logging
import shlex
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from drtstudy.cli.console import messages_shown
from drtstudy.cli.init import with_flag_hint
from drtstudy.cli.models import can_identify, read_new, strangers_line
from drtstudy.errors import InputError
from drtstudy.inputs.examples import read_examples
from drtstudy.messages import listed
from drtstudy.models.description import USUAL_FAR
from drtstudy.models.enrolment import enrolled, folders_of, what_stays
from drtstudy.models.fitted import Model
from drtstudy.models.labels import label_names
from drtstudy.models.saving import check_free
from drtstudy.settings.data import FOR_NEW_FILES
from drtstudy.study.data_options import read_data_options


@dataclass(frozen=True)
class Change:
    data: Path | None
    replace: bool
    remove: list[str]
    strangers: Path | None
    label: str | None
    overrides: list[str]


def write_enrolled(model: Model, change: Change, to: Path, onnx: bool) -> None:
    check_free(to)
    with messages_shown(logging.INFO):
        model = _changed(model, change)
        model.save(to, onnx)
    examples = len(model.gallery)
    print(f"{examples:,} examples of {len(model.classes):,} classes: {listed(model.classes, 8)}.")
    if change.remove or change.replace:
        print(what_stays(model))
    print(strangers_line(model))
    folder = shlex.quote(str(to))
    flag = f"--far {USUAL_FAR}" if can_identify(model) else "--details"
    print(f"\nWrote {folder}. Next: drtstudy predict {folder} DATA {flag}", file=sys.stderr)


def _changed(model: Model, change: Change) -> Model:
    rows = model.reader.read([])
    labels: tuple[list[str], str | None] = [], None
    general = [each for each in change.overrides if not each.startswith("data.class_level")]
    if change.data:
        flags, keys = {"label": change.label} if change.label else {}, ("label", "class_level")
        options = read_data_options(flags, change.overrides, (*FOR_NEW_FILES, *keys))
        try:
            rows, y = read_examples(change.data, model.reader, options, general != change.overrides)
        except InputError as error:
            raise with_flag_hint(error) from None
        for note in rows.remarks:
            print(f"{change.data}: {note}", file=sys.stderr)
        names, kind = label_names(y)
        labels = names, None if y.dtype == object else kind
        numbered = [f"{change.data.name}:{row}" for row in range(len(rows.x))]
        rows = replace(rows, names=rows.names or numbered)
    strangers = None
    if change.strangers:
        strangers = read_new(model, change.strangers, general)
        earlier = set() if change.replace else {*map(str, model.classes)} - {*change.remove}
        if known := {*labels[0], *earlier} & {*folders_of(strangers)}:
            raise InputError(
                f"{change.strangers} has folders of enrolled classes: {listed(sorted(known))}. "
                "As strangers they would turn members away, so take them out."
            )
    return enrolled(model, rows, labels, change.replace, strangers, change.remove)
