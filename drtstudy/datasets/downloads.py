"""The files of the built-in data sets, which are downloaded once."""

import logging
import os
import time
from pathlib import Path
from typing import Any

import platformdirs

from drtstudy.errors import InputError

log = logging.getLogger("drtstudy")

PAUSES = (1, 4)  # seconds before each further try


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
    fetch = pooch.HTTPDownloader(timeout=60, hooks={"response": _check_status})
    for pause in (*PAUSES, None):
        try:
            # pooch moves the download into place only once it is whole and its checksum matches.
            pooch.retrieve(url, sha256 and f"sha256:{sha256}", path.name, path.parent, None, fetch)
            break
        except (OSError, ValueError) as error:
            status = error.status if isinstance(error, _NoFile) else 0
            if pause is not None and (status in (0, 200, 202, 408, 429) or status >= 500):
                time.sleep(pause)
                continue
            cause = "its checksum is wrong" if "SHA256" in str(error) else type(error).__name__
            raise InputError(
                f"Could not download {url} ({error if status else cause}). Save that file as "
                f"{path}, or set DRTSTUDY_DATA to a folder that holds {name}."
            ) from error
    return path


class _NoFile(OSError):
    def __init__(self, status: int, what: str) -> None:
        super().__init__(f"the server answered {status} {what}".strip())
        self.status = status


def _check_status(response: Any, **_: object) -> None:
    """To pooch, any status below 400 is the file, even the 202 of a check for robots."""
    if response.status_code != 200 and not response.is_redirect:
        raise _NoFile(response.status_code, response.reason or "")
    if response.status_code == 200 and response.headers.get("Content-Length") == "0":
        raise _NoFile(200, "with an empty file")


def damaged(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} is damaged or is another file: {cause}. Delete it to have it downloaded again."
    )
