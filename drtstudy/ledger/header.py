"""`study.json`: the resolved study, the facts of its data, and what happened to it since."""

import uuid
from dataclasses import asdict, dataclass, field
from typing import Any

from drtstudy.study.plan import Study

FORMAT = 1


@dataclass(frozen=True)
class DataFacts:
    fingerprint: str
    shape: list[int]
    classes: list[str]
    rows: dict[str, int]  # in the pools train, validation and test
    notes: list[str]


@dataclass(frozen=True)
class Header:
    study: Study
    data: DataFacts
    id: str = field(default_factory=lambda: uuid.uuid4().hex)  # marks its runs in MLflow
    changes_after_test: list[str] = field(default_factory=list)
    stopped: str | None = None  # why the last run stopped early
    retry: list[str] = field(default_factory=list)  # the trials that this fault spoiled

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT} | asdict(self) | {"study": self.study.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Header":
        plain = {k: v for k, v in stored.items() if k not in ("format", "study", "data")}
        return cls(Study.from_json(stored["study"]), DataFacts(**stored["data"]), **plain)
