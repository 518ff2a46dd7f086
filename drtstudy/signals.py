"""Ctrl-C and SIGTERM, which are held back until Ray can be left safely, and a budget's end."""

import math
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

STOPS = (signal.SIGINT, signal.SIGTERM)
LOOK_SECONDS = 0.2
_interrupted = threading.Event()


class OutOfTime(BaseException):
    pass


def remember_interrupts() -> None:
    """For the command line: SIGTERM acts as Ctrl-C, and neither can be swallowed for good.

    Python drops a KeyboardInterrupt that lands in a finaliser, and some libraries catch it.
    """
    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if lost.exc_type is KeyboardInterrupt else report(lost)
    for number in STOPS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt)


def raise_if_interrupted() -> None:
    if _interrupted.is_set():
        raise KeyboardInterrupt


def _interrupt(number: int, frame: FrameType | None) -> None:
    _interrupted.set()
    raise KeyboardInterrupt


@contextmanager
def handlers_restored() -> Iterator[None]:
    """Undo what the body does to the handlers."""
    main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in STOPS if main}
    try:
        yield
    finally:
        for number, handler in before.items():
            if handler is not None:
                signal.signal(number, handler)


@contextmanager
def interrupts_deferred(notify: Callable[[], None]) -> Iterator[None]:
    """A signal that would raise KeyboardInterrupt calls `notify` instead. A second one raises."""

    def defer(number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.default_int_handler)
        notify()

    with handlers_restored():
        if threading.current_thread() is threading.main_thread():
            for number in STOPS:
                if signal.getsignal(number) in (signal.default_int_handler, _interrupt):
                    signal.signal(number, defer)
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """The first KeyboardInterrupt waits until the body has ended, however that ends."""
    waiting = threading.Event()
    try:
        with interrupts_deferred(waiting.set):
            yield
    finally:
        if waiting.is_set():
            raise KeyboardInterrupt


@contextmanager
def ended_in_time(seconds_left: Callable[[], float]) -> Iterator[None]:
    """Raises OutOfTime in the body, but not within an import, which could not be repeated.

    Only the main thread can be stopped, and only if no one else has set the alarm.
    """
    main = threading.current_thread() is threading.main_thread()
    if not main or math.isinf(seconds_left()) or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return

    def look(number: int, frame: FrameType | None) -> None:
        files = (own.f_code.co_filename for own, _ in traceback.walk_stack(frame))
        if seconds_left() <= 0 and not any("importlib._bootstrap" in name for name in files):
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise OutOfTime

    before = signal.signal(signal.SIGALRM, look)
    try:
        signal.setitimer(signal.ITIMER_REAL, LOOK_SECONDS, LOOK_SECONDS)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
