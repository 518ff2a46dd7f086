"""Writes beside the place where a result belongs, so that a failure leaves nothing behind."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from drtstudy.errors import InputError
from drtstudy.signals import uninterrupted

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def written_aside(to: Path) -> Iterator[Path]:
    """A hidden folder next to `to`. The body moves its result there, and all else is removed."""
    aside, made = None, []
    try:
        parent = to.resolve().parent
        made = [folder for folder in (parent, *parent.parents) if not folder.exists()]
        with uninterrupted():
            parent.mkdir(parents=True, exist_ok=True)
            aside = Path(tempfile.mkdtemp(prefix=".drtstudy-", dir=parent))
        yield aside
    except Exception as error:
        if (cause := _cause(error)) is None:
            raise
        raise InputError(f"Cannot write {to}: {cause}.") from None
    finally:
        with uninterrupted():
            if aside:
                shutil.rmtree(aside, ignore_errors=True)
            for folder in made:
                with suppress(OSError):  # it holds the result
                    folder.rmdir()


def _cause(error: BaseException) -> str | None:
    """MLflow wraps the system's error in its own, and `copytree` keeps only its text."""
    link: BaseException | None = error
    while link:
        for cause in map(os.strerror, NO_ROOM):
            if isinstance(link, OSError) and cause in str(link):
                return cause
        link = link.__cause__ or link.__context__
    return error.strerror or str(error) if isinstance(error, OSError) else None
