"""The program that `mirror_process` starts."""

import json
import logging
import os
import queue
import sys
import threading
from pathlib import Path
from typing import IO, Any

from drtstudy.environment import collect_rarely
from drtstudy.errors import InputError
from drtstudy.tracking.mirror_process import send

log = logging.getLogger("drtstudy")


class _Relay(logging.Handler):
    def __init__(self, pipe: IO[str]) -> None:
        super().__init__()
        self.pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self.send(log=record.getMessage(), level=record.levelno)

    def send(self, **message: object) -> None:
        assert self.lock
        with self.lock:
            send(self.pipe, message)


def _orders(into: "queue.SimpleQueue[dict[str, Any]]") -> None:
    """The input closes however the driver ends."""
    for line in sys.stdin:
        into.put(json.loads(line))
    os._exit(0)


def _serve() -> None:
    collect_rarely()
    orders: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_orders, args=(orders,), daemon=True).start()
    relay = _Relay(os.fdopen(os.dup(1), "w"))
    os.dup2(2, 1)  # so that nothing that a library prints is taken for a message
    log.addHandler(relay)
    log.setLevel(logging.INFO)
    study = orders.get()
    try:
        from drtstudy.tracking.mirror_thread import MirrorThread

        mirror = MirrorThread(Path(study["folder"]), study["uri"])
    except InputError as error:
        relay.send(refusal=str(error))
        return
    except Exception as error:
        log.warning("The copy to MLflow could not begin: %r.", error)
        return
    relay.send(refusal=None)
    mirror.close(orders.get()["hurry"])
    relay.send(closed=True)


if __name__ == "__main__":
    _serve()
    os._exit(0)  # a request to a silent server may still be under way
