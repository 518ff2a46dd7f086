"""A process that outlives the driver just long enough to clear up after its private Ray.

After `kill -9` of the driver, Ray's agents would stay for a minute and its scratch folder for good.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

HOME = "home"  # in the scratch folder; only the processes of that one Ray have it as their home


@contextmanager
def cleared_up(scratch: Path) -> Iterator[None]:
    """Remove `scratch` and end its Ray when the body ends, or this process does."""
    cleaner = subprocess.Popen(
        [sys.executable, "-P", __file__, scratch],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of a signal to the driver's group
    )
    try:
        yield
    finally:
        with suppress(subprocess.TimeoutExpired):
            cleaner.communicate(timeout=30)


def _processes_of(scratch: Path) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME") == str(scratch / HOME):
                found += [process, *process.children(recursive=True)]
    return found


def _clear_up(scratch: Path) -> None:
    while processes := _processes_of(scratch):
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.05)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.buffer.read()  # the pipe closes however the driver ends
    _clear_up(Path(sys.argv[1]))
