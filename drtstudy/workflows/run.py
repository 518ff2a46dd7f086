"""Runs a study in its folder, or continues it."""

import dataclasses
import logging
import os
from contextlib import ExitStack
from typing import Protocol

from drtstudy.analysis.view import BaseResults
from drtstudy.errors import DrtStudyError
from drtstudy.ledger.folder import COVERING_ROWS, REPORT_FILE, Ledger, holds_study, locked
from drtstudy.ledger.records import GPU_WARNING, Outcome, Record
from drtstudy.ledger.standing import has_final_replicates, last_whole_round
from drtstudy.ledger.versions import put_aside, undo_unfinished_move
from drtstudy.messages import without_credentials
from drtstudy.reporting.background import BackgroundReport
from drtstudy.reporting.writing import report_is_current, write_report
from drtstudy.search.faults import FaultWatch
from drtstudy.search.schedule import Schedule
from drtstudy.signals import raise_if_interrupted
from drtstudy.study.cells import ScoringSpec
from drtstudy.study.durations import seconds_in
from drtstudy.study.rounds import Round
from drtstudy.tracking import uris
from drtstudy.tracking.mirror_process import start_mirror
from drtstudy.trial.workspace import make_workspace
from drtstudy.workflows.budget import Budget
from drtstudy.workflows.embedding import backbones_placed
from drtstudy.workflows.examples import keep_examples
from drtstudy.workflows.execution import execute
from drtstudy.workflows.preparation import Prepared, pool_arrays, prepare
from drtstudy.workflows.request import Request
from drtstudy.workflows.versions import Earlier

log = logging.getLogger("drtstudy")


class Observer(Protocol):
    def begin(self, schedule: Schedule) -> None: ...

    def advance(self, record: Record, schedule: Schedule) -> None: ...

    def round_ended(self, ledger: Ledger) -> None: ...

    def end(self) -> None: ...


class Sequel(Protocol):
    """Work that follows the trials within their budget."""

    def begin(self, ledger: Ledger) -> None: ...

    def seconds(self, ledger: Ledger) -> float: ...

    def run(self, ledger: Ledger) -> None: ...


def run_study(
    request: Request,
    observer: Observer,
    tracking_uri: str | None = None,
    report: bool = True,
    fresh: Prepared | None = None,
    sequel: Sequel | None = None,
) -> Ledger:
    """`fresh` is the request as prepared for a new folder, if that has been done."""
    uri = _tracking_uri(tracking_uri or request.study.tracking.uri)
    # Bad data must not leave a folder behind, and a stored study is read only under its lock.
    fresh = None if holds_study(request.folder) else fresh or prepare(request)
    with locked(request.folder):
        undo_unfinished_move(request.folder)
        prepared = fresh if fresh and not holds_study(request.folder) else prepare(request)
        _open_folder(prepared, uri)
        if sequel:
            sequel.begin(prepared.ledger)
        if request.objects or sequel:
            prepared.ledger.in_memory = prepared.split_datasets
        _Run(prepared, request.began, observer, report, sequel).run(request.address, uri)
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
    if prepared.earlier:
        _begin_version(prepared, prepared.earlier)
    stored = dataclasses.replace(study.tracking, uri=uri and without_credentials(uri))
    ledger.save_header(
        study=dataclasses.replace(study, tracking=stored),
        forgotten=ledger.header.forgotten + [record.id for record in prepared.dropped],
    )
    for name, split_data in prepared.split_datasets.items():
        if split_data.copies:
            ledger.save_copies(name, split_data.copies)
        if name in prepared.inventories:
            ledger.save_inventory(name, prepared.inventories[name])
        for number in range(len(split_data.splits)):
            before = ledger.pools(name, number) if ledger.has_pools(name, number) else {}
            samples = {key: rows for key, rows in before.items() if key.startswith(COVERING_ROWS)}
            ledger.save_pools(name, number, samples | pool_arrays(split_data, number))


def _begin_version(prepared: Prepared, earlier: Earlier) -> None:
    """All that it takes over is written before its header, which completes the change."""
    ledger = prepared.ledger
    header = ledger.header
    name = earlier.name
    assert header.succession
    split_data = prepared.split_datasets[name]
    predicted, succession = earlier.predictions(
        header.study.dataset(name), split_data, header.succession
    )
    put_aside(earlier.ledger)
    ledger.save_inventory(name, prepared.inventories[name])
    ledger.save_earlier_predictions(name, predicted)
    ledger.header = dataclasses.replace(header, succession=succession)


class _Run:
    def __init__(
        self,
        prepared: Prepared,
        began: float,
        observer: Observer,
        report: bool,
        sequel: Sequel | None,
    ) -> None:
        self.prepared = prepared
        self.ledger = ledger = prepared.ledger
        self.observer = observer
        self.sequel = sequel
        self.report = BackgroundReport(ledger.folder) if report else None
        self.watch = FaultWatch(ledger)
        self.warned: set[str] = set()
        self.earlier = {record.id for record in ledger.records.values()}  # which MLflow may hold
        self.reserve = self.sequel.seconds(ledger) if self.sequel else 0
        limit = ledger.header.study.options.budget
        self.budget = Budget(seconds_in(limit) if limit else None, began, lambda: self.reserve)
        self.schedule = Schedule(ledger, self._round_ended)
        has_result = last_whole_round(ledger.header, ledger.records) is not None
        self.budget.binding = has_result or has_final_replicates(ledger.records)

    def run(self, address: str | None, uri: str | None) -> None:
        ledger = self.ledger
        self.observer.begin(self.schedule)
        interrupted = False
        with ExitStack() as stack:
            stack.callback(self.observer.end)
            mirror = start_mirror(ledger.folder, uri)
            stack.callback(lambda: mirror.close(interrupted, self.budget.for_closing()))
            if self.report:
                stack.callback(self.report.stop)
            try:
                raise_if_interrupted()
                if self.schedule.remaining and self.budget.for_trials() > 0:
                    study = self.schedule.study
                    with backbones_placed(study, address):
                        workspace = make_workspace(study, self.prepared.split_datasets)
                    execute(self.schedule, workspace, address, self._finish, self.budget.for_trials)
                self._close()
            except KeyboardInterrupt:
                interrupted = True
                raise

    def _finish(self, outcomes: list[Outcome]) -> None:
        ledger = self.ledger
        schedule = self.schedule
        outcomes = [outcome for outcome in outcomes if schedule.wants(outcome.record.spec)]
        for outcome in outcomes:
            if isinstance(outcome.record.spec, ScoringSpec):
                _check_scored(outcome.record)
                ledger.add_scores(outcome)
            else:
                ledger.add(outcome)
        rounds_left = len(schedule.rounds)
        schedule.finished(*(outcome.record.spec for outcome in outcomes))
        tripped = False
        for record in (outcome.record for outcome in outcomes):
            self.observer.advance(record, schedule)
            self._warn(record.environment.get(GPU_WARNING))
            if not isinstance(record.spec, ScoringSpec):
                tripped |= self.watch.tripped_by(record, schedule)
        if tripped:
            ledger.save_header(stopped=self.watch.cause())
            raise DrtStudyError(
                f"Stopped early: {self.watch.cause()}\n"
                f"`drtstudy status {ledger.folder}` lists the failures."
            )
        if self.sequel and ledger.header.study.options.budget:
            self.reserve = self.sequel.seconds(ledger)
        if 0 < len(schedule.rounds) < rounds_left:
            self.observer.round_ended(ledger)
            if self.report:
                self.report.start()

    def _warn(self, warning: str | None) -> None:
        if warning and warning not in self.warned:
            self.warned.add(warning)
            log.warning("%s.", warning)

    def _round_ended(self, ended: Round, outdated: list[Record]) -> None:
        ledger = self.ledger
        header = ledger.header
        further = header.reached and header.reached.covers(ended)
        ledger.save_header(
            reached=header.reached
            if further and last_whole_round(header, ledger.records)
            else ended,
            forgotten=header.forgotten + [r.id for r in outdated if r.id in self.earlier],
        )
        for record in outdated:
            ledger.delete(record.spec.key)
        if not self.budget.binding:
            self.budget.first_round_ended()

    def _close(self) -> None:
        """Under a budget, the report is written beside the sequel and the copy to MLflow."""
        ledger = self.ledger
        self.observer.end()
        if self.schedule.remaining or self.budget.too_short:
            self._say_why_it_ends()
        limited = bool(ledger.header.study.options.budget)
        if self.report:
            self.report.stop()
        renewed = keep_examples(ledger, self.prepared.split_datasets, wanted=bool(self.report))
        if renewed and not self.report:  # it shows rows that are now forbidden
            (ledger.folder / REPORT_FILE).unlink(missing_ok=True)
        stale = self.report and (renewed or not report_is_current(ledger))
        if self.report and stale and limited:
            self.report.start()
        if self.sequel:
            self.sequel.run(ledger)
        if self.report and limited:
            self.report.wait(self.budget.for_closing())
        elif stale:
            _write_report(ledger)

    def _say_why_it_ends(self) -> None:
        study = self.schedule.study
        if self.budget.too_short:
            log.warning(
                "The budget of %s is too short for the first round, which ended after %.0f s.",
                study.options.budget,
                self.budget.used,
            )
        if self.schedule.remaining:
            log.info("The budget allows no further round. Another run goes on from here.")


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


def _write_report(ledger: Ledger) -> None:
    try:
        write_report(BaseResults(ledger))
    except DrtStudyError:
        raise
    except Exception as error:  # the study is done, and its tables must still be shown
        log.warning("The report could not be written: %r. `drtstudy report` says more.", error)
