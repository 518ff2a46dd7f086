"""A study folder's earlier versions. Each is a whole study folder, in `versions/NUMBER`."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from drtstudy.errors import DrtStudyError
from drtstudy.ledger.files import write_json
from drtstudy.ledger.folder import (
    EXAMPLES_FILE,
    HEADER_FILE,
    REPORT_FILE,
    VERSIONS,
    Ledger,
    version_folder,
)

_CONTENTS = ("trials", "models", "pools", "inventory", EXAMPLES_FILE, REPORT_FILE, "report-files")


def home_of(folder: Path) -> Path:
    """The folder of the study's newest version, which also holds MLflow's database."""
    above = folder.resolve().parent
    is_earlier = above.name == VERSIONS and (above.parent / HEADER_FILE).is_file()
    return above.parent if is_earlier else folder


def put_aside(ledger: Ledger) -> None:
    """The move is complete once the folder has the next version's header."""
    to = version_folder(ledger.home, ledger.header.version)
    write_json(to / HEADER_FILE, ledger.header.to_json())
    _move(ledger.home, to)


def undo_unfinished_move(folder: Path) -> None:
    """After a run that was killed while it put a version aside."""
    with suppress(OSError, ValueError):  # which opening the folder reports
        version = json.loads((folder / HEADER_FILE).read_bytes()).get("version", 1)
        aside = version_folder(folder, version)
        if aside.is_dir():
            _move(aside, folder)
            (aside / HEADER_FILE).unlink(missing_ok=True)
            aside.rmdir()


def _move(source: Path, target: Path) -> None:
    try:
        for name in (name for name in _CONTENTS if (source / name).exists()):
            shutil.rmtree(target / name, ignore_errors=True)  # the next version's first files
            (source / name).replace(target / name)
    except OSError as error:
        raise DrtStudyError(
            f"Cannot move {error.filename}: {error.strerror}. Mend this and run the same command "
            "again."
        ) from error
