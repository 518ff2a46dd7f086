"""`study.json`: the resolved study, the facts of its data, and what happened to it since."""

import uuid
from dataclasses import asdict, dataclass, field
from typing import Any

from drtstudy.study.defaults import Defaults
from drtstudy.study.plan import DatasetPlan, Study
from drtstudy.study.rounds import Round

FORMAT = 6


@dataclass(frozen=True)
class DataFacts:
    fingerprint: str
    shape: list[int]
    classes: list[str]
    predefined: bool  # the test pools are the data's own
    pools: list[dict[str, int]]  # for each split, the rows of each pool, and any test `copies`
    notes: list[str]
    intake: dict[str, Any]  # how raw data became its rows
    channels_last: bool
    bases: list[str]  # where its paths started, from the folder
    neighbour: dict[str, float]  # the first split's unit, by norm
    defaults: Defaults  # that its study began with
    units: int  # its groups, counting as one each row that is in none
    unlabelled: list[int]  # for each split, the rows of that pool
    unlabelled_fingerprint: str = ""  # empty if the study began without such rows
    format: int = FORMAT  # of the release that last read the data
    without_unlabelled: bool = False  # it began in a release that left such rows out
    drawn: int = 0  # the test rows that `suggest` drew at random, if it tests on those


@dataclass(frozen=True)
class Succession:
    """How a version's labels differ from those of the one before it."""

    added: int
    corrected: int
    removed: int
    earlier_rows: int = 0  # that the earlier pick was trained on


@dataclass(frozen=True)
class Header:
    study: Study
    known: list[DatasetPlan]  # every data set and method that the folder has run
    data: dict[str, DataFacts]  # of each known data set
    skipped: dict[str, str]  # why a cell is impossible, by its id
    id: str = field(default_factory=lambda: uuid.uuid4().hex)  # marks its runs in MLflow
    changes_after_test: list[str] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)  # ids of records dropped to run again
    stopped: str | None = None  # why the last run stopped early
    reached: Round | None = None  # the last round that has ended
    version: int = 1  # of its labels. The earlier ones are in the folder `versions`
    succession: Succession | None = None

    @property
    def experiment(self) -> str:
        """In MLflow, where each version has its own."""
        name = self.study.tracking.experiment or self.study.options.name
        return name if self.version == 1 else f"{name}, version {self.version}"

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT} | asdict(self) | {"study": self.study.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Header":
        parts: dict[str, Any] = stored | {
            "study": Study.from_json(stored["study"]),
            "known": [DatasetPlan.from_json(plan) for plan in stored["known"]],
            "data": {name: DataFacts(**facts) for name, facts in stored["data"].items()},
        }
        parts["reached"] = stored.get("reached") and Round(**stored["reached"])
        parts["succession"] = stored.get("succession") and Succession(**stored["succession"])
        del parts["format"]
        return cls(**parts)
