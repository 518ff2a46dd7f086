"""Ctrl-C and SIGTERM, held back until Ray Tune is at a point where it can be left."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

STOPS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def handlers_restored() -> Iterator[None]:
    """Undo what the body does to the handlers. `ray.init` installs one that aborts on SIGTERM."""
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
                if signal.getsignal(number) is signal.default_int_handler:
                    signal.signal(number, defer)
        yield
