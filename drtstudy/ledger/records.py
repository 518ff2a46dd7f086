"""What a finished trial leaves behind."""

import sys
import uuid
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from drtstudy.study.cells import TrialSpec


@dataclass(frozen=True)
class Record:
    spec: TrialSpec
    state: Literal["complete", "failed", "pruned"]
    started: float  # Unix time
    seconds: float
    measures: dict[str, float] = field(default_factory=dict)  # val_* and test_*
    facts: dict[str, float] = field(default_factory=dict)  # such as the thresholds used
    steps: list[int] = field(default_factory=list)
    losses: dict[str, list[float]] = field(default_factory=dict)  # each term at `steps`
    environment: dict[str, str] = field(default_factory=dict)  # versions, device, host
    fault: Literal["diverged", "error", "time"] | None = None
    cause: str | None = None
    traceback: str | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)  # tells a rerun from the original
    checks: list[float | None] = field(default_factory=list)  # its score at each rung it reached

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Record":
        """The driver holds every record, so they share their names and other repeated texts."""
        stored = _shared(stored)
        return cls(TrialSpec(**stored["spec"]), **{k: v for k, v in stored.items() if k != "spec"})


def _shared(value: Any) -> Any:
    if isinstance(value, dict):
        return {sys.intern(key): _shared(item) for key, item in value.items()}
    return sys.intern(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Outcome:
    """A record with its bulky parts, on its way from a worker to the ledger."""

    record: Record
    rows: dict[str, np.ndarray] = field(default_factory=dict)  # one entry per test row
    model: dict[str, bytes] = field(default_factory=dict)  # by file name
    exhausted: Literal["gpu", "host"] | None = None  # the memory that a failed trial ran out of
