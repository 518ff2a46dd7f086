"""Runs a study in its folder, or continues it."""

import dataclasses
import logging
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from drtstudy.analysis.view import BaseResults
from drtstudy.errors import DrtStudyError, InputError
from drtstudy.ledger.folder import Ledger, holds_study, locked
from drtstudy.ledger.records import GPU_WARNING, Finish, Outcome, Record
from drtstudy.ledger.status import SplitStatus
from drtstudy.messages import without_credentials
from drtstudy.reporting.writing import report_is_current, write_report
from drtstudy.search.faults import FaultWatch
from drtstudy.search.schedule import Schedule
from drtstudy.signals import raise_if_interrupted
from drtstudy.study.cells import ScoringSpec
from drtstudy.tracking import uris
from drtstudy.trial.workspace import Workspace, make_workspace
from drtstudy.workflows.preparation import Prepared, pool_arrays, prepare
from drtstudy.workflows.request import Request

if TYPE_CHECKING:
    from drtstudy.tracking.mirror_thread import MirrorThread

log = logging.getLogger("drtstudy")


class Observer(Protocol):
    def begin(self, ledger: Ledger, statuses: list[SplitStatus]) -> None: ...

    def advance(self, record: Record, statuses: list[SplitStatus]) -> None: ...

    def end(self) -> None: ...


def run_study(
    request: Request,
    observer: Observer,
    address: str | None = None,
    tracking_uri: str | None = None,
    in_process: bool = False,
    report: bool = True,
) -> Ledger:
    if in_process and address:
        raise InputError("--in-process runs without Ray, so it cannot go with --address.")
    address = None if in_process else address or os.environ.get("RAY_ADDRESS") or "local"
    uri = _tracking_uri(tracking_uri or request.study.tracking.uri)
    # Bad data must not leave a folder behind, and a stored study is read only under its lock.
    fresh = None if holds_study(request.folder) else prepare(request)
    with locked(request.folder):
        prepared = fresh if fresh and not holds_study(request.folder) else prepare(request)
        _open_folder(prepared, uri)
        schedule = Schedule(prepared.ledger)
        observer.begin(prepared.ledger, schedule.statuses)
        try:
            _run(prepared, schedule, observer.advance, address, uri, report)
        finally:
            observer.end()
    return prepared.ledger


def _tracking_uri(given: str | None) -> str | None:
    uri = given or os.environ.get("MLFLOW_TRACKING_URI") or None
    if uri:
        uris.usable(uri)
    return uri


def _open_folder(prepared: Prepared, uri: str | None) -> None:
    ledger, study = prepared.ledger, prepared.ledger.header.study
    # Dropped first: after a crash in between, the old study is intact but for missing trials.
    # Later trials go before earlier ones, so that none outlives what it depends on.
    for record in sorted(
        prepared.dropped, key=lambda r: (r.spec.phase == "search", -r.spec.number)
    ):
        ledger.delete(record.spec.key)
    stored = dataclasses.replace(study.tracking, uri=uri and without_credentials(uri))
    ledger.save_header(
        study=dataclasses.replace(study, tracking=stored),
        forgotten=ledger.header.forgotten + [record.id for record in prepared.dropped],
    )
    for name, split_data in prepared.split_datasets.items():
        if split_data.copies:
            ledger.save_copies(name, split_data.copies)
        for number in range(len(split_data.splits)):
            ledger.save_pools(name, number, pool_arrays(split_data, number))


def _run(
    prepared: Prepared,
    schedule: Schedule,
    advance: Callable[[Record, list[SplitStatus]], None],
    address: str | None,
    uri: str | None,
    report: bool,
) -> None:
    ledger, watch = prepared.ledger, FaultWatch(schedule.statuses)
    mirror = start_mirror(ledger, uri, [r for s in schedule.statuses for r in s.records])

    warned: set[str] = set()

    def finish(outcomes: list[Outcome]) -> None:
        outcomes = [outcome for outcome in outcomes if schedule.wants(outcome.record.spec)]
        for outcome in outcomes:
            if isinstance(outcome.record.spec, ScoringSpec):
                _check_scored(outcome.record)
                ledger.add_scores(outcome)
            else:
                ledger.add(outcome)
        schedule.finished(*(outcome.record.spec for outcome in outcomes))
        statuses, tripped = schedule.statuses, False
        for record in (outcome.record for outcome in outcomes):
            mirror.add(ledger.records[record.spec.key])
            advance(record, statuses)
            if (warning := record.environment.get(GPU_WARNING)) and warning not in warned:
                warned.add(warning)
                log.warning("%s.", warning)
            scoring = isinstance(record.spec, ScoringSpec)
            tripped |= not scoring and watch.tripped_by(record, statuses)
        if tripped:
            ledger.save_header(stopped=watch.cause())
            raise DrtStudyError(
                f"Stopped early: {watch.cause()}\n"
                f"`drtstudy status {ledger.folder}` lists the failures."
            )

    interrupted = False
    try:
        raise_if_interrupted()
        if schedule.remaining:
            _execute(
                schedule, make_workspace(schedule.study, prepared.split_datasets), address, finish
            )
        if report and not report_is_current(ledger):
            _write_report(ledger)
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        mirror.close(hurry=interrupted)


def _check_scored(record: Record) -> None:
    """The trial itself is sound, so its failure to be scored is not recorded against it."""
    spec = record.spec
    assert isinstance(spec, ScoringSpec)
    if record.state == "failed":
        raise DrtStudyError(
            f"{spec.method}, {spec.phase} {spec.number}, could not be scored by "
            f"{', '.join(spec.extras)}: {record.cause}\nAll results are kept. Mend or remove that "
            "in the study file, and run the same command again."
        )


def start_mirror(ledger: Ledger, uri: str | None, backlog: list[Record]) -> "MirrorThread":
    # MLflow, Ray and torch are slow to import, so each waits until it is certain to be needed.
    from drtstudy.tracking.mirror_thread import MirrorThread

    return MirrorThread(ledger, uri, backlog)


def _write_report(ledger: Ledger) -> None:
    try:
        write_report(BaseResults(ledger))
    except DrtStudyError:
        raise
    except Exception as error:  # the study is done, and its tables must still be shown
        log.warning("The report could not be written: %r. `drtstudy report` says more.", error)


def _execute(schedule: Schedule, workspace: Workspace, address: str | None, finish: Finish) -> None:
    if address is None:
        if schedule.study.resources.time_limit:
            log.warning("resources.time_limit does not apply under --in-process.")
        from drtstudy.runners.in_process import run_in_process

        run_in_process(schedule, workspace, finish)
    else:
        from drtstudy.runners.ray_tune import run_on_ray

        run_on_ray(schedule, workspace, address, finish)
    if schedule.remaining:
        raise DrtStudyError(
            f"Ray ended with {schedule.remaining} trials left. Run the same command to continue."
        )
