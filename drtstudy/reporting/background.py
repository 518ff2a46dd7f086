"""Writes a study's report in a process of its own, so that no trial waits for it."""

import math
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


class BackgroundReport:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Unless one is still being written."""
        if self._process is None or self._process.poll() is not None:
            command = [sys.executable, "-P", "-m", "drtstudy", "report", str(self._folder)]
            nowhere = subprocess.DEVNULL
            self._process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            if self._process:
                self._process.wait(None if math.isinf(seconds) else seconds)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
