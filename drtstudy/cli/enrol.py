"""`drtstudy enrol`."""

import logging
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drtstudy.cli.console import messages_shown
from drtstudy.cli.init import with_flag_hint
from drtstudy.cli.models import read_new, strangers_line
from drtstudy.errors import InputError
from drtstudy.inputs.examples import read_examples
from drtstudy.messages import listed
from drtstudy.models.description import USUAL_FAR
from drtstudy.models.enrolment import enrolled, label_names
from drtstudy.models.model import Model
from drtstudy.settings.data import FOR_NEW_FILES
from drtstudy.study.data_options import read_data_options
from drtstudy.workflows.saving import check_free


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
        model = _changed(model.remove(change.remove) if change.remove else model, change)
        model.save(to, onnx)
    examples = len(model.decider.gallery.z)
    print(f"{examples:,} examples of {len(model.classes):,} classes: {listed(model.classes, 8)}.")
    print(strangers_line(model))
    folder = shlex.quote(str(to))
    flag = f"--far {USUAL_FAR}" if model.strangers else "--details"
    print(f"\nWrote {folder}. Next: drtstudy predict {folder} DATA {flag}", file=sys.stderr)


def _changed(model: Model, change: Change) -> Model:
    z, files = np.zeros((0, model.description.dim), np.float32), None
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
        z, labels = model.embed_rows(rows.x), (names, None if y.dtype == object else kind)
        files = rows.names or [f"{change.data.name}:{row}" for row in range(len(z))]
    strangers = None
    if change.strangers:
        others = read_new(model, change.strangers, general)
        members = {*labels[0], *([] if change.replace else map(str, model.classes))}
        if known := members & {Path(name).parent.as_posix() for name in others.names or ()}:
            raise InputError(
                f"{change.strangers} has folders of enrolled classes: {listed(sorted(known))}. "
                "As strangers they would turn members away, so take them out."
            )
        strangers = model.embed_rows(others.x)
    return enrolled(model, z, labels, files, change.replace, strangers)
