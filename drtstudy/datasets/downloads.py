"""The files of the built-in data sets, which are downloaded once."""

import logging
import os
from pathlib import Path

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
