"""Keeps MLflow off the study's path: it is written from a thread, and its faults stop nothing."""

import logging
import queue
import threading
from collections.abc import Iterable

from drtstudy.errors import InputError
from drtstudy.execution.experiment import open_experiment
from drtstudy.execution.mirror import Mirror
from drtstudy.execution.tracking import without_credentials
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import Record
from drtstudy.ledger.standing import Standing

log = logging.getLogger("drtstudy")

ERRORS_IN_A_ROW = 3  # after which MLflow is taken to be down, rather than one trial to be odd


class MirrorThread:
    def __init__(self, ledger: Ledger, uri: str | None, backlog: Iterable[Record]) -> None:
        study = ledger.header.study
        self._queue: queue.SimpleQueue[Record | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._copy, name="drtstudy-mlflow", daemon=True)
        self._hurry = self._warned = False
        self._mirror: Mirror | None = None
        try:
            name = study.tracking.experiment or study.options.name
            self._mirror = Mirror(open_experiment(ledger.folder, uri, name), ledger)
        except InputError:
            raise
        except Exception as error:
            self._warn(error)
        for record in backlog:
            self._queue.put(record)

    def add(self, record: Record) -> None:
        self._queue.put(record)
        self._start()

    def close(self, standings: list[Standing], hurry: bool) -> None:
        """Finish copying, or with `hurry` leave what is queued to the next run."""
        self._hurry = hurry
        self._queue.put(None)
        self._start()
        try:
            self._thread.join(timeout=3)
            if self._thread.is_alive() and not hurry:
                log.info("Finishing the copy to MLflow.")
            self._thread.join()
        finally:
            self._hurry = True  # on Ctrl-C the thread must not outlive the folder's lock for long
        if self._mirror:
            try:
                self._mirror.settle(standings)
            except Exception as error:
                self._warn(error)

    def _start(self) -> None:
        # Not before it is needed: while Ray starts, the process has a temporary HOME.
        if self._thread.ident is None:
            self._thread.start()

    def _copy(self) -> None:
        errors = 0
        while (record := self._queue.get()) and not self._hurry and self._mirror:
            try:
                self._mirror.add(record)
                errors = 0
            except Exception as error:
                self._warn(error)
                if (errors := errors + 1) == ERRORS_IN_A_ROW:
                    self._mirror = None

    def _warn(self, error: Exception) -> None:
        if not self._warned:
            log.warning(
                "Cannot write to MLflow (%s). The study folder keeps every result; "
                "run the same command again to bring MLflow up to date.",
                without_credentials(str(error)).partition("\n")[0][:300],
            )
        self._warned = True
