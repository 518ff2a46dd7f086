"""Consoles that never take a user's text for markup."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

UNLIMITED_WIDTH = 1000  # a file or pipe gets one line per row


def make_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal and not console.is_jupyter:
        console.width = UNLIMITED_WIDTH
    return console


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar swaps sys.stderr to print above itself.
        print(record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def messages_shown(level: int) -> Iterator[None]:
    """Print the package's log messages on standard error."""
    log, handler = logging.getLogger("drtstudy"), _Handler()
    before = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(level)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(before[0])
        log.propagate = before[1]
