"""Runs the copy to MLflow in a process of its own, which follows the study folder.

The driver sends it two lines of JSON: what to copy, and when to close. It answers with its log.
"""

import json
import logging
import math
import os
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from drtstudy.errors import InputError
from drtstudy.tracking import uris

log = logging.getLogger("drtstudy")

BEHIND = "MLflow is behind. Run the same command again to bring it up to date."
HURRIED_SECONDS = 3  # that it gets after an interruption


def start_mirror(folder: Path, uri: str | None) -> "MirrorProcess":
    """Raises InputError if MLflow refuses the study."""
    mirror = MirrorProcess(folder, uri)
    try:
        if uris.may_refuse(folder, uri):
            mirror.wait_until_open()
    except BaseException:
        mirror.kill()
        raise
    return mirror


class MirrorProcess:
    def __init__(self, folder: Path, uri: str | None) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.mirror_main"],
            stdin=subprocess.PIPE,  # unlike its arguments, no other user can read this
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(str(Path(p).resolve()) for p in sys.path)},
            start_new_session=True,  # Ctrl-C is for the driver
        )
        self._refusal: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._closed = False
        self._relay = threading.Thread(target=self._listen, daemon=True)
        self._relay.start()
        self._tell(folder=str(folder), uri=uri)

    def wait_until_open(self) -> None:
        if refusal := self._refusal.get():
            raise InputError(refusal)

    def close(self, hurry: bool, seconds: float = math.inf) -> None:
        """Copy for at most so long. With `hurry`, leave what is waiting to the next run."""
        seconds = min(seconds, HURRIED_SECONDS) if hurry else seconds
        try:
            self._tell(hurry=hurry)
            self._relay.join(None if math.isinf(seconds) else seconds)
        finally:
            self.kill()  # it must not outlive the folder's lock
        if not (self._closed or hurry):
            log.warning(BEHIND)

    def kill(self) -> None:
        self._process.kill()
        self._relay.join()
        with suppress(OSError):
            self._process.communicate()

    def _tell(self, **message: object) -> None:
        assert self._process.stdin
        with suppress(OSError):  # it has died, which `close` reports
            send(self._process.stdin, message)

    def _listen(self) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            message = json.loads(line) if line.endswith("\n") else {}
            if "log" in message:
                log.log(message["level"], "%s", message["log"])
            if "refusal" in message:
                self._refusal.put(message["refusal"])
            self._closed |= "closed" in message
        self._refusal.put(None)


def send(pipe: IO[str], message: dict[str, Any]) -> None:
    pipe.write(json.dumps(message) + "\n")
    pipe.flush()
