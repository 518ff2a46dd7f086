"""A study as the user asked for it. Light to import, so that a mistake is reported at once."""

import os
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from drtstudy.errors import InputError
from drtstudy.messages import did_you_mean, quoted
from drtstudy.study.durations import EXAMPLES, seconds_in
from drtstudy.study.objects import set_aside
from drtstudy.study.parse import StudyFile, StudySource, read_study_file, resolve
from drtstudy.study.plan import Study
from drtstudy.study.sizes import check_study_size

_JOB_FOLDER = re.compile("/session_[^/]+/runtime_resources/")


@dataclass(frozen=True)
class Request:
    """A checked study file, where its relative paths start, and where its results go."""

    file: StudyFile
    study: Study  # with stand-ins for the defaults that its data decides
    origin: str
    base: Path
    folder: Path
    redo: list[str]  # methods whose stored trials are to be dropped
    objects: Mapping[str, object] = field(default_factory=dict)  # data passed from Python
    began: float = field(default_factory=time.monotonic)  # from when its budget counts
    address: str | None = None  # Ray's. Without one, all the work is done in this process


def read_request(
    source: StudySource,
    out: Path | None,
    overrides: Iterable[str],
    redo: Iterable[str] = (),
    budget: str | float | timedelta | None = None,
    address: str | None = None,
) -> Request:
    began = time.monotonic()
    if budget is not None:
        text = str(budget.total_seconds() if isinstance(budget, timedelta) else budget)
        if not seconds_in(text):
            raise InputError(f"The budget is {quoted(text)}. Write a time, as in {EXAMPLES}.")
        overrides = [*overrides, f"budget={text}"]
    source, objects = set_aside(source)
    file = read_study_file(source, overrides)
    study = resolve(file)
    redo, labels = list(dict.fromkeys(redo)), study.labels
    for label in (label for label in redo if label not in labels):
        raise InputError(
            f"--redo {label}: the study has no such method. {did_you_mean(label, labels)}"
        )
    origin = "study" if isinstance(source, Mapping) else str(Path(source))
    check_study_size(origin, study)
    # The name is text, not a path: it must not climb out of runs/.
    name = re.sub(r"^\.|[/\\:]", "_", study.options.name).encode()[:200].decode(errors="ignore")
    folder = _lasting_folder(out, name)
    return Request(file, study, origin, Path(origin).parent, folder, redo, objects, began, address)


def ray_address(given: str | None, in_process: bool = False) -> str | None:
    if in_process and given:
        raise InputError("--in-process runs without Ray, so it cannot go with --address.")
    return None if in_process else given or os.environ.get("RAY_ADDRESS") or "local"


def _lasting_folder(out: Path | None, name: str) -> Path:
    """A submitted job starts in Ray's copy of its files, which Ray deletes some time after it."""
    folder = out or Path("runs", name)
    if not _JOB_FOLDER.search(os.path.realpath(folder)):
        return folder
    if out is None:
        return Path.home() / "drtstudy-runs" / name
    raise InputError(
        f"--out {out} lies in this Ray job's temporary folder, which Ray deletes. "
        "Give an absolute path on storage that outlives the job."
    )
