"""A cache of the arrays that are slow to derive from a data set."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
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
