"""The data cache: files that are downloaded once, and arrays that are slow to derive."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from drtstudy.errors import InputError

log = logging.getLogger("drtstudy")


def cache_folder() -> Path:
    named = os.environ.get("DRTSTUDY_DATA")
    return Path(named).expanduser() if named else platformdirs.user_cache_path("drtstudy")


def cached_file(name: str, url: str, sha256: str | None) -> Path:
    """The file `name` in the cache, downloaded first if it is not there.

    Where upstream publishes no checksum, the caller must check what it reads.
    """
    import pooch  # a saved model loads without it

    path = cache_folder() / name
    if path.is_file():
        if sha256 and pooch.file_hash(str(path)) != sha256:
            raise damaged(path, f"its SHA-256 is not {sha256}")
        return path
    log.info("Downloading %s", url)
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        # pooch moves the download into place only once it is whole and its checksum has matched.
        pooch.retrieve(url, sha256 and f"sha256:{sha256}", fname=path.name, path=path.parent)
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if "SHA256" in str(error) else type(error).__name__
        raise InputError(
            f"Could not download {url} ({cause}). Save that file as {path}, "
            f"or set DRTSTUDY_DATA to a folder that holds {name}."
        ) from error
    return path


def damaged(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} is damaged or is another file: {cause}. Delete it to have it downloaded again."
    )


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
