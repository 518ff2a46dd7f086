"""Consoles that never take a user's text for markup."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:  # the commands import this module before anything slow
    from drtstudy.reporting.tables import Columns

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
    log = logging.getLogger("drtstudy")
    handler = _Handler()
    level_before = log.level
    propagated = log.propagate
    log.addHandler(handler)
    log.setLevel(level)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level_before)
        log.propagate = propagated


def make_table(*columns: str) -> Table:
    """A column whose name starts with > holds numbers."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in columns:
        if name.startswith(">"):
            table.add_column(name[1:], justify="right", no_wrap=True)
        else:
            table.add_column(name, overflow="fold")
    return table


def table_of(columns: "Columns") -> Table:
    table = make_table(*(">" * column.numeric + column.heading for column in columns))
    for row in zip(*(column.texts for column in columns), strict=True):
        table.add_row(*row)
    return table


def print_columns(console: Console, columns: "Columns") -> None:
    print_table(console, table_of(columns))


def print_table(console: Console, table: Table) -> None:
    if console.is_terminal:
        console.print(table)
        return
    with console.capture() as captured:
        console.print(table)
    console.out("\n".join(line.rstrip() for line in captured.get().splitlines()))
