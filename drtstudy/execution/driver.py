"""Runs a study in its folder, or continues it."""

import dataclasses
import logging
import os
import re
from collections.abc import Callable
from typing import Protocol

from drtstudy.data.splits import Split
from drtstudy.errors import DrtStudyError, InputError
from drtstudy.execution import tracking
from drtstudy.execution.faults import FaultWatch
from drtstudy.execution.preparation import pool_arrays, prepare
from drtstudy.execution.request import Request
from drtstudy.execution.schedule import Schedule
from drtstudy.ledger.folder import Ledger, holds_study, locked
from drtstudy.ledger.records import Outcome, Record
from drtstudy.ledger.standing import Standing

log = logging.getLogger("drtstudy")


class Observer(Protocol):
    def begin(self, ledger: Ledger, standings: list[Standing]) -> None: ...

    def advance(self, record: Record, standings: list[Standing]) -> None: ...

    def end(self) -> None: ...


def run_study(
    request: Request,
    observer: Observer,
    address: str | None = None,
    tracking_uri: str | None = None,
    in_process: bool = False,
) -> Ledger:
    if in_process and address:
        raise InputError("--in-process runs without Ray, so it cannot go with --address.")
    address = None if in_process else address or os.environ.get("RAY_ADDRESS") or "local"
    uri = _tracking_uri(tracking_uri or request.study.tracking.uri)
    # Bad data must not leave a folder behind, and a stored study is read only under its lock.
    fresh = None if holds_study(request.folder) else prepare(request)
    with locked(request.folder):
        ledger, split = fresh if fresh and not holds_study(request.folder) else prepare(request)
        _open_folder(ledger, split, uri)
        _run(ledger, split, observer, address, uri)
    return ledger


def _tracking_uri(given: str | None) -> str | None:
    uri = given or os.environ.get("MLFLOW_TRACKING_URI") or None
    if uri and re.split("[:+]", uri)[0] not in tracking.SCHEMES:
        raise InputError(
            f"The tracking URI {tracking.without_credentials(uri)} is not a server or database. "
            "Write http://HOST:PORT or sqlite:///FILE, or leave it out."
        )
    return uri


def _open_folder(ledger: Ledger, split: Split, uri: str | None) -> None:
    for key in ledger.header.retry:
        ledger.forget(key)
    study = ledger.header.study
    stored = dataclasses.replace(study.tracking, uri=uri and tracking.without_credentials(uri))
    ledger.save_header(study=dataclasses.replace(study, tracking=stored), retry=[])
    ledger.save_pools(study.data.name, 0, pool_arrays(split))


def _run(
    ledger: Ledger, split: Split, observer: Observer, address: str | None, uri: str | None
) -> None:
    # MLflow, Ray and torch are slow to import, so each waits until it is certain to be needed.
    from drtstudy.execution.mirroring import BackgroundMirror

    schedule = Schedule(ledger.header.study, ledger.records)
    standings = schedule.standings.values()  # a live view
    watch = FaultWatch(standings)

    def finish(outcome: Outcome) -> None:
        ledger.add(outcome)
        schedule.finished(outcome.record.spec)
        mirror.add(outcome.record)
        observer.advance(outcome.record, list(standings))
        watch.note(outcome.record)
        if watch.tripped:
            ledger.save_header(stopped=watch.cause(), retry=watch.spoiled())
            raise DrtStudyError(
                f"Stopped early: {watch.cause()}\n"
                f"`drtstudy status {ledger.folder}` lists the failures."
            )

    observer.begin(ledger, list(standings))
    interrupted = False
    try:
        backlog = [record for standing in standings for record in standing.records]
        mirror = BackgroundMirror(ledger, uri, backlog)
        try:
            if schedule.remaining:
                _execute(schedule, split, address, finish)
        except KeyboardInterrupt:
            interrupted = True
            raise
        finally:
            observer.end()
            mirror.close(standings, hurry=interrupted)
    finally:
        observer.end()


def _execute(
    schedule: Schedule, split: Split, address: str | None, finish: Callable[[Outcome], None]
) -> None:
    if address is None:
        from drtstudy.execution.in_process import run_in_process

        run_in_process(schedule, split, finish)
    else:
        from drtstudy.execution.tuning import run_on_ray

        run_on_ray(schedule, split, address, finish)
    if schedule.remaining:
        raise DrtStudyError(
            f"Ray ended with {schedule.remaining} trials left. Run the same command to continue."
        )
