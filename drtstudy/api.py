"""Running a study from Python."""

import json
import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from drtstudy.analysis.results import Results
from drtstudy.cli.console import messages_shown
from drtstudy.cli.progress import ProgressDisplay
from drtstudy.study.parse import StudySource
from drtstudy.workflows.request import read_request
from drtstudy.workflows.run import run_study


def run(
    study: StudySource,
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, object] | Iterable[str] = (),
    redo: Iterable[str] = (),
    address: str | None = None,
    tracking_uri: str | None = None,
    in_process: bool = False,
    progress: bool = True,
    report: bool = True,
) -> Results:
    """Run a study, or continue the one in `out`, and return its results.

    `study` is a study file's path, or its content as a dict. The other arguments are the options
    of `drtstudy run`; `overrides` is its `--set`, as a dict or as `KEY=VALUE` texts.
    Raises InputError for bad input, and
    DrtStudyError if the study has to stop early.
    """
    if isinstance(overrides, Mapping):
        written = {
            key: json.dumps(value, ensure_ascii=False, default=str)
            for key, value in overrides.items()
        }
        overrides = [f"{key}={'' if text == 'null' else text}" for key, text in written.items()]
    overrides, redo = ([given] if isinstance(given, str) else given for given in (overrides, redo))
    with messages_shown(logging.INFO if progress else logging.WARNING):
        request = read_request(study, None if out is None else Path(out), overrides, redo)
        ledger = run_study(
            request, ProgressDisplay(progress), address, tracking_uri, in_process, report
        )
    return Results(ledger)
