"""Requests that wait out a rate limit. MLflow's own client gives up after a few seconds."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from mlflow import MlflowClient

from drtstudy.tracking.refusals import status_of

log = logging.getLogger("drtstudy")

LONGEST_LIMIT = 900  # seconds for which one request is repeated
LONGEST_PAUSE = 30
T = TypeVar("T")


class Backoff:
    def __init__(self, expect: Callable[[float], None] = lambda seconds: None) -> None:
        """`expect` hears before each request or pause how much longer than usual it may take."""
        self.expect = expect
        self._told = False

    def client(self, uri: str) -> MlflowClient:
        return cast(MlflowClient, _Client(MlflowClient(uri), self))

    def call(self, request: Callable[[], T], seconds: float = 0) -> T:
        deadline = time.monotonic() + LONGEST_LIMIT
        pause = 0.25
        while True:
            self.expect(seconds)
            try:
                return request()
            except Exception as error:
                if status_of(error) != 429 or time.monotonic() > deadline:
                    raise
            if not self._told:
                log.warning("MLflow limits the rate of requests, so this takes longer.")
                self._told = True
            self.expect(pause)
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)


class _Client:
    def __init__(self, client: MlflowClient, backoff: Backoff) -> None:
        self._client = client
        self._backoff = backoff

    def __getattr__(self, name: str) -> Any:
        own = getattr(self._client, name)
        if not callable(own):
            return own
        return lambda *given, **named: self._backoff.call(partial(own, *given, **named))
