"""What a finished trial leaves behind."""

import json
import sys
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

import numpy as np

from drtstudy.seeds import digest
from drtstudy.study.cells import TrialSpec
from drtstudy.study.extras import extra_of

UNLABELLED_ROWS = "unlabelled_rows"  # the fact that says how many a trial learned from
UNLABELLED_AT_HAND = "unlabelled_at_hand"  # and how many there were, if it drew a sample
# The fact `NAME/drift`: by how much the model that met NAME later differed in clean accuracy.
DRIFT = "drift"
PACKS = "packs"  # in an environment: that what could be packed was, which rounds differently
GPU_WARNING = "warning"  # in an environment: that the GPU was unusable, slow or unrepeatable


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
    scored: dict[str, str] = field(default_factory=dict)  # the signature of each stress or plug-in

    @property
    def revision(self) -> str:
        """Like `id`, but it also changes when scores are added."""
        return f"{self.id}-{digest(self.scored)}" if self.scored else self.id

    def without(self, extras: Collection[str]) -> "Record":
        """Less all that these stresses and measures gave."""
        if not extras:
            return self
        measures, facts = self.measures.items(), self.facts.items()
        return replace(
            self,
            measures={k: v for k, v in measures if extra_of(k.partition("_")[2]) not in extras},
            facts={k: v for k, v in facts if "/" not in k or extra_of(k) not in extras},
            scored={name: v for name, v in self.scored.items() if name not in extras},
        )

    def to_json(self) -> dict[str, Any]:
        spec = {part.name: getattr(self.spec, part.name) for part in fields(TrialSpec)}
        return vars(self) | {"spec": spec}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Record":
        """The driver holds every record, so they share their names and other repeated texts."""
        stored = _shared(stored)
        return cls(**stored | {"spec": TrialSpec(**stored["spec"])})


def _shared(value: Any) -> Any:
    if type(value) is dict:
        return {
            sys.intern(key): _shared(item) if type(item) in (dict, str) else item
            for key, item in value.items()
        }
    return sys.intern(value)


@dataclass(frozen=True)
class Outcome:
    """A record with its bulky parts, on its way from a worker to the ledger."""

    record: Record
    rows: dict[str, np.ndarray] = field(default_factory=dict)  # outcomes of held-out rows
    model: dict[str, bytes] = field(default_factory=dict)  # by file name
    exhausted: Literal["gpu", "host"] | None = None  # the memory that a failed trial ran out of
    broke_worker: bool = False  # by a CUDA error after which its process cannot use the GPU
    record_file: bytes = b""  # if a worker has spared the driver the encoding

    def encoded(self) -> "Outcome":
        content = self.record_file or json.dumps(self.record.to_json(), allow_nan=False).encode()
        return replace(self, record_file=content)


Finish = Callable[[list[Outcome]], None]
"""Takes the outcomes of a pack."""
