"""Reads and writes a study folder. docs/formats.md describes its files."""

import dataclasses
import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock
import numpy as np
import safetensors
import safetensors.numpy

from drtstudy.data.copies import Copies
from drtstudy.data.inventory import Inventory
from drtstudy.errors import InputError
from drtstudy.ledger.files import write_atomically, write_json
from drtstudy.ledger.header import FORMAT, Header
from drtstudy.ledger.migrations import folders as migrations
from drtstudy.ledger.model_files import DAMAGE, array_files, read_model_files
from drtstudy.ledger.records import Outcome, Record
from drtstudy.measures.stresses import STRESSES
from drtstudy.models.description import DESCRIPTION_FILE
from drtstudy.seeds import digest
from drtstudy.settings.declare import is_reference
from drtstudy.study.cells import TrialSpec
from drtstudy.study.family import family_of
from drtstudy.versioned import NewerFormat, read_versioned

if TYPE_CHECKING:
    from drtstudy.data.split_dataset import SplitDataset

HEADER_FILE = "study.json"
HEADER_COPY = "study.copy.json"  # without a header, no trial could be told to be this study's
LOCK_FILE = "run.lock"
VERSIONS = "versions"
REPORT_FILE = "report.html"
EXAMPLES_FILE = "examples.json"  # the rows that the report shows
SOURCE_ROWS = "_source_rows"  # after a pool's name: a JSON list, where it differs from `POOL_rows`
COVERING_ROWS = "covering_"  # before their number: a sample under `sampling: coverage`
# A file browser or an interrupted first write may leave these in a folder that holds no study.
_HARMLESS = {LOCK_FILE, f".{HEADER_FILE}.partial", ".DS_Store"}
_NO_RECOVERY = (
    "It held the fingerprint of the data and the defaults that the trials ran with, so the study "
    "file cannot replace it. Restore it from a backup or from results.zip in MLflow, or choose a "
    "new folder with --out."
)

log = logging.getLogger("drtstudy")


class Ledger:
    """A study folder. Anyone may read it at any time; only the holder of its lock writes."""

    def __init__(self, folder: Path, header: Header, records: dict[str, Record]) -> None:
        self.home = folder
        self.header = header
        self.records = records  # by the key of their trial
        self.in_memory: dict[str, SplitDataset] = {}  # data sets that need not be read again

    @property
    def folder(self) -> Path:
        """Its `home`, unless a later version has moved it aside since it was opened."""
        aside = version_folder(self.home, self.header.version)
        return aside if (aside / HEADER_FILE).exists() else self.home

    @classmethod
    def open(cls, folder: str | os.PathLike[str], trials: bool = True) -> "Ledger":
        folder = Path(folder)
        if not holds_study(folder):
            _check_not_orphaned(folder)
            raise InputError(
                f"{folder} is not a study folder: it has no {HEADER_FILE}. "
                "Give the folder that `drtstudy run` wrote, such as runs/NAME."
            )
        header = _read_header(folder)
        for kind in (stress.kind for plan in header.study.datasets for stress in plan.stresses):
            if kind not in STRESSES and not is_reference(kind):
                raise InputError(f"{folder} uses the stress {kind}, which this drtstudy lacks.")
        for name in (*header.study.search.metric, family_of(header.study).metric):
            if name not in header.study.scored_by:
                raise InputError(f"{folder} uses the measure {name}, which this drtstudy lacks.")
        records = map(
            read_record, sorted(folder.glob("trials/[!.]*.json"), key=str) if trials else []
        )
        return cls(folder, header, {record.spec.key: record for record in records if record})

    def save_header(self, **changes: Any) -> None:
        self.header = dataclasses.replace(self.header, **changes)
        for name in (HEADER_FILE, HEADER_COPY):
            write_json(self.folder / name, self.header.to_json())

    def add(self, outcome: Outcome) -> None:
        """Store a finished trial. Its record goes last: until it exists, the trial has not run."""
        key = outcome.record.spec.key
        durable = outcome.record.spec.phase != "search"  # those are many, and each can be repeated
        stem = f"{self.home}/trials/{key}"  # no later version can have moved a writer's folder
        for name, content in outcome.model.items():
            write_atomically(self.model_folder(key) / name, content)
        if outcome.rows:
            _write_arrays(f"{stem}.safetensors", outcome.rows, durable)
        write_atomically(f"{stem}.json", outcome.encoded().record_file, durable)
        self.records[key] = Record.from_json(outcome.record.to_json())

    def add_scores(self, outcome: Outcome) -> None:
        """Join further scores to a finished trial. Until its record is written, it lacks them."""
        new = outcome.record
        old = self.records[new.spec.key].without(new.scored)
        joined = {
            part: getattr(old, part) | getattr(new, part)
            for part in ("measures", "facts", "scored")
        }
        self.add(Outcome(dataclasses.replace(old, **joined), self.rows(old.spec) | outcome.rows))

    def model_files(self, key: str) -> dict[str, bytes]:
        """Empty if the trial kept no model, or it has been removed since."""
        return read_model_files(self.model_folder(key)) if self.has_model(key) else {}

    def has_model(self, key: str) -> bool:
        """Whether its files are there and whole."""
        folder = self.model_folder(key)
        try:
            for name in array_files(json.loads((folder / DESCRIPTION_FILE).read_bytes())):
                safetensors.safe_open(folder / name, "numpy")
        except DAMAGE:
            return False
        return True

    def delete(self, key: str) -> None:
        """Remove a trial's files, its record first."""
        self._record_file(key).unlink(missing_ok=True)
        self._rows_file(key).unlink(missing_ok=True)
        shutil.rmtree(self.model_folder(key), ignore_errors=True)

    @property
    def has_test_scores(self) -> bool:
        """Also from trials that no longer count, or that were dropped after being seen."""
        seen = (r.spec.phase != "search" and r.state == "complete" for r in self.records.values())
        return bool(self.header.changes_after_test) or any(seen)

    @property
    def stamp(self) -> str:
        """Changes whenever the study or its trials do."""
        return digest(self.header.to_json(), sorted(r.revision for r in [*self.records.values()]))

    def files(self) -> list[Path]:
        """Those that hold its results: all but the models, the report and MLflow's."""
        keys = list(self.records)
        found = [*map(self._record_file, keys), *filter(Path.exists, map(self._rows_file, keys))]
        return [self.folder / HEADER_FILE, *self.folder.glob("pools/[!.]*"), *found]

    def save_pools(self, dataset: str, split: int, arrays: dict[str, np.ndarray]) -> None:
        _write_arrays(self._pools_file(dataset, split), arrays)

    def has_pools(self, dataset: str, split: int) -> bool:
        return self._pools_file(dataset, split).is_file()

    def pools(self, dataset: str, split: int) -> dict[str, np.ndarray]:
        """`POOL_rows` for each pool and any `POOL_labels`, `test_units` and `test_pairs`."""
        return migrations.upgraded_pools(_read_arrays(self._pools_file(dataset, split)))

    def source_rows(self, dataset: str, split: int, pool: str = "test") -> list[int | str]:
        """Where the user finds each row of a pool."""
        pools = self.pools(dataset, split)
        if pool + SOURCE_ROWS in pools:
            return json.loads(pools[pool + SOURCE_ROWS].tobytes())
        return pools[f"{pool}_rows"].tolist()

    def save_copies(self, dataset: str, copies: Copies) -> None:
        _write_arrays(self._pools_file(dataset, "copies"), vars(copies))

    def copies(self, dataset: str) -> Copies | None:
        path = self._pools_file(dataset, "copies")
        return Copies(**_read_arrays(path)) if path.is_file() else None

    def save_inventory(self, dataset: str, inventory: Inventory) -> None:
        _write_arrays(self._inventory_file(dataset), vars(inventory))

    def inventory(self, dataset: str) -> Inventory | None:
        path = self._inventory_file(dataset)
        return Inventory(**_read_arrays(path)) if path.is_file() else None

    def save_earlier_predictions(self, dataset: str, answers: dict[int, np.ndarray]) -> None:
        arrays = {str(split): own.astype(np.int32) for split, own in answers.items()}
        _write_arrays(self._pools_file(dataset, "earlier"), arrays)

    def earlier_predictions(self, dataset: str) -> dict[int, np.ndarray]:
        """By split: the classes that the version before gives the test rows, by replicate."""
        path = self._pools_file(dataset, "earlier")
        arrays = _read_arrays(path) if path.is_file() else {}
        return {int(split): own for split, own in arrays.items()}

    def rows(self, spec: TrialSpec) -> dict[str, np.ndarray]:
        """What a complete trial gave for each held-out row. A search trial saw no test row."""
        return migrations.upgraded_rows(_read_arrays(self._rows_file(spec.key)))

    def model_folder(self, key: str) -> Path:
        return self.folder / "models" / key

    def _record_file(self, key: str) -> Path:
        return self.folder / "trials" / f"{key}.json"

    def _rows_file(self, key: str) -> Path:
        return self.folder / "trials" / f"{key}.safetensors"

    def _inventory_file(self, dataset: str) -> Path:
        """Not among the pools, which go to MLflow: a key would show whether a row was used."""
        return self.folder / "inventory" / f"{digest(dataset)}.safetensors"

    def _pools_file(self, dataset: str, split: int | str) -> Path:
        return self.folder / "pools" / f"{digest(dataset)}-{split}.safetensors"  # a name is no path


def version_folder(folder: Path, version: int) -> Path:
    return folder / VERSIONS / str(version)


def holds_study(folder: Path) -> bool:
    try:
        return (folder / HEADER_FILE).is_file() or (folder / HEADER_COPY).is_file()
    except OSError as error:
        raise InputError(f"{folder} cannot be opened: {error.strerror}.") from error


def check_usable(folder: Path) -> None:
    """Refuse to start a study among someone's files."""
    if holds_study(folder) or not folder.exists():
        return
    _check_not_orphaned(folder)
    if not folder.is_dir() or any(path.name not in _HARMLESS for path in folder.iterdir()):
        raise InputError(
            f"{folder} exists and does not hold a study. Choose a new or empty folder with --out."
        )


def _check_not_orphaned(folder: Path) -> None:
    if any(folder.glob("pools/*.safetensors")) and any(folder.glob("trials/*.json")):
        raise InputError(f"{folder / HEADER_FILE} is missing. {_NO_RECOVERY}")


def _read_header(folder: Path) -> Header:
    problems = []
    for path in (folder / HEADER_FILE, folder / HEADER_COPY):
        try:
            header = Header.from_json(migrations.upgraded_header(read_versioned(path, FORMAT)))
        except NewerFormat:
            raise
        except InputError as error:
            problems.append(str(error))
        except (KeyError, TypeError, AttributeError, StopIteration) as error:
            problems.append(f"{path} is damaged: {error!r}.")
        else:
            if problems:
                log.warning("%s Its copy is used, and the next run restores it.", problems[0])
            return header
    raise InputError(f"{problems[0]} {_NO_RECOVERY}")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Become the folder's only writer. The system frees the lock however the process ends."""
    lock = filelock.FileLock(folder / LOCK_FILE)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=1)  # `is_running` holds it for an instant
    except filelock.Timeout:
        raise InputError(f"{folder} is in use by another run. Let that end, or stop it.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def is_running(folder: Path) -> bool:
    try:
        with filelock.FileLock(folder / LOCK_FILE, timeout=0.2):
            return False
    except filelock.Timeout:
        return True
    except OSError:  # a folder that we may only read
        return False


def read_record(path: Path) -> Record | None:
    try:
        content = path.read_bytes()
        if path.name.startswith("search-") and _cut_off(path, content):
            return None
        return Record.from_json(migrations.upgraded_record(json.loads(content)))
    except FileNotFoundError:  # a running study has just dropped it
        return None
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged. Delete it and run the study again to repeat that trial."
        ) from error


def _cut_off(record: Path, content: bytes) -> bool:
    """By a power cut, before the system had written a search trial's files. It is run again."""
    with suppress(FileNotFoundError):
        if not record.with_suffix(".safetensors").stat().st_size:
            return True
    return not content.strip(b"\0")


def _write_arrays(path: Path | str, arrays: dict[str, np.ndarray], durable: bool = True) -> None:
    # safetensors takes an array's memory as it lies, which would scramble a slice or a transpose.
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_atomically(path, safetensors.numpy.save(contiguous), durable)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load(path.read_bytes())
    except (OSError, safetensors.SafetensorError) as error:
        remedy = path.with_suffix(".json") if path.parent.name == "trials" else path
        raise InputError(
            f"{path} is missing or damaged. Delete {remedy} and run the study again."
        ) from error
