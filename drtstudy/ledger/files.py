"""Writes that leave either the whole file or no file, whenever the process is killed."""

import json
import os
from contextlib import suppress
from pathlib import Path

from drtstudy.errors import DrtStudyError


def write_atomically(path: Path | str, content: bytes, durable: bool = True) -> None:
    """Unless it is `durable`, a power cut may leave the file empty.

    It does without pathlib, which would take as long as the writing.
    """
    folder, name = os.path.split(path)
    partial = f"{folder or '.'}/.{name}.partial"  # one writer, so one name is enough
    try:
        if folder and not os.path.isdir(folder):
            os.makedirs(folder, exist_ok=True)
        with open(partial, "wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    except OSError as error:
        with suppress(OSError):
            os.unlink(partial)  # on a full disk it would hold the last of the space
        raise DrtStudyError(
            f"Cannot write {path}: {error.strerror}. Finished trials are kept; "
            "mend this and run the same command again."
        ) from error


def write_json(path: Path, content: object) -> None:
    write_atomically(path, json.dumps(content, indent=1, allow_nan=False).encode())
