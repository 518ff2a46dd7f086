"""Requests that wait out a rate limit. MLflow's own client gives up after a few seconds."""

import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from mlflow import MlflowClient
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from drtstudy.tracking.refusals import status_of

log = logging.getLogger("drtstudy")

LONGEST_LIMIT = 900  # seconds for which one request is repeated
LONGEST_PAUSE = 30
SLOW_UPLOAD = 50_000  # bytes per second
T = TypeVar("T")


class Patience:
    def __init__(self, expect: Callable[[float], None] = lambda seconds: None) -> None:
        """`expect` hears before each request or pause how much longer than usual it may take."""
        self.expect, self._told = expect, False

    def client(self, uri: str) -> MlflowClient:
        return cast(MlflowClient, _Client(MlflowClient(uri), self))

    def upload(self, client: MlflowClient, location: str, path: Path, folder: str = "") -> None:
        # Not the client's own store, which remembers where files were before their folder moved.
        store = get_artifact_repository(location, client.tracking_uri)
        send = partial(store.log_artifact, str(path), folder or None)
        self.call(send, path.stat().st_size / SLOW_UPLOAD)

    def call(self, request: Callable[[], T], seconds: float = 0) -> T:
        deadline, pause = time.monotonic() + LONGEST_LIMIT, 0.25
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
    def __init__(self, client: MlflowClient, patience: Patience) -> None:
        self._client, self._patience = client, patience

    def __getattr__(self, name: str) -> Any:
        if not callable(own := getattr(self._client, name)):
            return own
        return lambda *given, **named: self._patience.call(partial(own, *given, **named))
