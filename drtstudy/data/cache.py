"""A cache of the arrays that are slow to derive from a data set."""

import hashlib
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from drtstudy.errors import InputError


def files_digest(paths: Iterable[Path]) -> str:
    """Of their content, in this order."""
    content = hashlib.sha256()
    for path in paths:
        try:
            with path.open("rb") as file:
                content.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    return content.hexdigest()


def derived_folder() -> Path:
    """In the user's own cache folder, since DRTSTUDY_DATA may be shared and read-only."""
    import platformdirs  # which a model of numbers does without

    return platformdirs.user_cache_path("drtstudy") / "derived"


def derived_array(name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
    path = derived_folder() / f"{name}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path, allow_pickle=False)
    array = compute()
    with suppress(OSError):  # without a writable cache it is only slower
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as aside:
            np.save(Path(aside, path.name), array)
            Path(aside, path.name).replace(path)
    return array


def derived_rows(
    name: str, keys: list[str], compute: Callable[[list[int]], Iterable[np.ndarray]]
) -> np.ndarray:
    """A row of float32 for each key.

    `compute` gets the places of those that are not cached, and gives their rows in blocks. Each is
    stored as it comes, so an interrupted run loses little.
    """
    rows: dict[str, np.ndarray] = {}
    with _table_of_rows(name) as cache:
        for key in keys:
            for (stored,) in cache.execute("SELECT row FROM rows WHERE key = ?", [key]):
                rows[key] = np.frombuffer(stored, "<f4")
    lacking = {key: place for place, key in enumerate(keys) if key not in rows}
    in_turn = iter(lacking)
    for block in compute(list(lacking.values())) if lacking else ():
        new = {next(in_turn): row for row in block.astype("<f4")}
        rows |= new
        with _table_of_rows(name) as cache:
            stored = [(key, row.tobytes()) for key, row in new.items()]
            cache.executemany("INSERT OR IGNORE INTO rows VALUES (?, ?)", stored)
    return np.stack([rows[key] for key in keys])


@contextmanager
def _table_of_rows(name: str) -> Iterator[sqlite3.Connection]:
    """Without a sound and writable cache it is only slower."""
    create = "CREATE TABLE IF NOT EXISTS rows (key TEXT PRIMARY KEY, row BLOB)"
    try:
        derived_folder().mkdir(parents=True, exist_ok=True)
        cache = sqlite3.connect(derived_folder() / f"{name}.db")
        cache.execute(create)
    except (OSError, sqlite3.Error):
        cache = sqlite3.connect(":memory:")
        cache.execute(create)
    with suppress(sqlite3.Error), closing(cache), cache:
        yield cache
