"""Follows a study folder and copies it to MLflow, through whatever faults MLflow has."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from drtstudy.analysis.view import StudyView
from drtstudy.errors import InputError
from drtstudy.ledger.following import Follower
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import statuses
from drtstudy.messages import without_credentials
from drtstudy.tracking import refusals, uris
from drtstudy.tracking.attachments import is_up_to_date
from drtstudy.tracking.backoff import Backoff
from drtstudy.tracking.experiment import Experiment, database_of, open_experiment
from drtstudy.tracking.mirror import Mirror
from drtstudy.tracking.mirror_process import BEHIND, HURRIED_SECONDS

log = logging.getLogger("drtstudy")

LAST_TRIES = 3  # errors in a row, once the study has ended, after which MLflow is left behind
LONGEST_PAUSE = 30  # seconds between tries while MLflow is down
OPENING_SECONDS = 10  # that a server's first answer may hold up the study
SILENT_SECONDS = 60  # that one request may take, once the study has ended
ATTACH_SECONDS = 300  # between copies of the results, while the study runs
LOOK_SECONDS = 0.5  # between looks at the folder
FOLDER_SECONDS = 600  # that reading a large folder may take
LOOK_SHARE = 0.05  # of the time, which those looks may take
_STOPPED = "MLflow refuses the rest of the copy"


class _Abandoned(BaseException):
    """Ends the thread at its next request."""


class MirrorThread:
    """The copy has a thread to itself, so that a request without an answer can be left behind."""

    def __init__(self, folder: Path, uri: str | None) -> None:
        self._follower = Follower(folder)
        self._ledger = self._follower.ledger
        self._uri = uri
        self._waiting: deque[Record] = deque()
        self._experiment: Experiment | None = None
        self._mirror: Mirror | None = None
        self._closing = threading.Event()
        self._opened = threading.Event()
        self._refusal: InputError | None = None
        self._errors = 0
        self._stepped = time.monotonic()
        self._backoff = Backoff(self._expect)
        self._reported: set[str] = set()  # what MLflow refuses for good
        self._declined: set[str] = set()  # the ids of records that it has refused once
        self._left_out = False
        self._abandoned = self._behind = self._up_to_date = self._hurry = False
        self._next_look = 0.0
        self._thread = threading.Thread(target=self._run, daemon=True)
        if not uris.may_refuse(folder, uri):
            self._opened.set()
        self._thread.start()
        self._opened.wait(OPENING_SECONDS if uri and not uri.startswith("sqlite:") else None)
        self._opened.set()  # a refusal that comes later is reported, since none will raise it
        if self._refusal:
            self._abandon()
            raise self._refusal

    def close(self, hurry: bool) -> None:
        """With `hurry`, leave what is waiting to the next run."""
        self._hurry = hurry
        self._stepped = time.monotonic()
        self._closing.set()
        try:
            self._thread.join(timeout=3)
            if self._thread.is_alive() and not hurry:
                log.info("Finishing the copy to MLflow.")
            patience = HURRIED_SECONDS if hurry else SILENT_SECONDS
            while self._thread.is_alive() and time.monotonic() < self._stepped + patience:
                self._thread.join(timeout=0.2)
        finally:
            self._abandon()
        if not (self._up_to_date or hurry or _STOPPED in self._reported):
            log.warning(BEHIND)

    def _abandon(self) -> None:
        self._abandoned = True
        self._closing.set()

    def _run(self) -> None:
        try:
            self._attempt(self._open)
            self._opened.set()
            if not self._refusal:
                self._follow()
                self._finish()
        except _Abandoned:
            pass
        except Exception as error:  # of the folder, since `_attempt` takes those of MLflow
            log.warning("The copy to MLflow has stopped, as it cannot read the study: %s", error)

    def _follow(self) -> None:
        """While the study runs. A rerun that has nothing to do reads no run back."""
        attached = time.monotonic()
        self._look()
        self._waiting.clear()
        while not (self._waiting or self._closing.is_set()):
            self._rest()
        if not self._closing.is_set():
            self._wait_for_all(ended=False)
        while not (self._closing.is_set() or self._abandoned):
            if self._uri and time.monotonic() - attached > ATTACH_SECONDS:
                done = self._attempt(self._attach)
                attached = time.monotonic()
            elif self._waiting:
                done = self._attempt(self._copy_one)
            else:
                self._rest()
                continue
            if not done:
                self._pause()

    def _finish(self) -> None:
        self._look()
        if self._experiment and not self._mirror:
            self._attempt(self._check_up_to_date)
        if not self._up_to_date:
            self._wait_for_all(ended=True)
        last_tries = 0
        while not (self._abandoned or self._up_to_date or last_tries == LAST_TRIES):
            if self._waiting and not self._hurry:
                done = self._attempt(self._copy_one)
            else:
                done = self._up_to_date = self._attempt(self._finalise)
            last_tries = 0 if done else last_tries + 1
        if self._waiting and not self._abandoned:  # a trial that MLflow refuses holds up no cell
            self._attempt(self._finalise)

    def _rest(self) -> None:
        if not self._closing.wait(max(0, self._next_look - time.monotonic())):
            self._look()

    def _look(self) -> None:
        began = time.monotonic()
        self._expect(FOLDER_SECONDS)
        self._waiting.extend(r for r in self._follower.look() if not r.spec.provisional)
        self._next_look = began + max(LOOK_SECONDS, (time.monotonic() - began) / LOOK_SHARE)

    def _wait_for_all(self, ended: bool) -> None:
        """All the trials that count. At the end, also those that stand for an unfinished study."""
        ledger = self._ledger
        counted = [r for status in statuses(ledger.header, ledger.records) for r in status.records]
        shown = [r for r in StudyView(ledger).records if r.spec.provisional] if ended else []
        self._waiting = deque({r.id: r for r in (*counted, *shown)}.values())

    def _attach(self) -> None:
        self._look()
        self._mirrored().attach()

    def _pause(self) -> None:
        self._closing.wait(min(2 ** min(self._errors - 1, 10), LONGEST_PAUSE))

    def _open(self) -> Experiment:
        if self._experiment is None:
            name = self._ledger.header.experiment
            self._experiment = open_experiment(self._ledger.folder, self._uri, name, self._backoff)
        return self._experiment

    def _mirrored(self) -> Mirror:
        """Reading back a large study's runs is slow, so no trial waits for it."""
        self._mirror = self._mirror or Mirror(self._open(), self._ledger, self._report)
        return self._mirror

    def _check_up_to_date(self) -> None:
        self._up_to_date = is_up_to_date(self._open(), self._ledger)
        if self._up_to_date:
            self._waiting.clear()

    def _expect(self, seconds: float) -> None:
        if self._abandoned:
            raise _Abandoned
        if not self._hurry:
            self._stepped = time.monotonic() + seconds

    def _report(self, what: str, error: Exception, remedy: str) -> None:
        if what not in self._reported:
            self._reported.add(what)
            again = "Then run the same command again."
            log.warning("%s (%s). %s %s", what, refusals.cause_of(error, self._uri), remedy, again)

    def _copy_one(self) -> None:
        mirror = self._mirrored()
        record = self._waiting.popleft()
        try:
            mirror.add(record)
        except Exception as error:
            # Only a second refusal counts, since the first may come of what a user changed there.
            if refusals.is_refusal(error):
                if record.id in self._declined:
                    self._left_out = True
                    self._report("MLflow refuses some trials", error, "See the server's log.")
                    return
                self._declined.add(record.id)
            self._waiting.append(record)  # at the back, so that one odd trial blocks no other
            raise

    def _finalise(self) -> None:
        mirror = self._mirrored()
        mirror.finalise()
        if not (self._waiting or self._hurry or self._left_out):
            mirror.mark_up_to_date()

    def _remedy(self, error: Exception) -> str | None:
        database = database_of(self._ledger.folder, self._uri)
        if database and refusals.is_damage(error):
            if self._uri:
                return f"{database} is damaged. Restore it, or move it away to start a new one."
            return (
                f"{database} is damaged. Delete it and the folder {uris.ARTIFACT_FOLDER} beside "
                "it. Both are rebuilt from the finished trials."
            )
        return refusals.remedy_for(error, opening=not self._opened.is_set())

    def _failed(self, error: Exception) -> None:
        remedy = "" if isinstance(error, InputError) else self._remedy(error)
        cause = refusals.cause_of(error, self._uri)
        shown = without_credentials(self._uri or "")
        if remedy is None:
            if not self._behind:
                log.warning(
                    "Cannot write to MLflow (%s). The study goes on, and MLflow will catch up.",
                    cause,
                )
            self._behind = True
        elif self._opened.is_set():
            self._report(_STOPPED, error, remedy)
            self._abandoned = True
        elif isinstance(error, InputError):
            self._refusal = error
        else:
            where = f" at {shown}" if shown else ""
            self._refusal = InputError(f"Cannot write to MLflow{where} ({cause}). {remedy}")

    def _attempt(self, step: Callable[[], object]) -> bool:
        try:
            step()
        except Exception as error:
            # What a failed request did is unknown, so the next try reads MLflow afresh.
            self._experiment = None
            self._mirror = None
            self._errors = self._errors + 1
            self._failed(error)
            return False
        finally:
            self._stepped = time.monotonic()
        self._errors = 0
        if self._behind and not self._waiting:
            log.info("MLflow has caught up.")
            self._behind = False
        return True
