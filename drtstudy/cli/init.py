"""`drtstudy init`."""

import logging
import os
import shlex
import sys
from pathlib import Path

from drtstudy.cli.console import messages_shown
from drtstudy.errors import InputError
from drtstudy.workflows.init import propose_study


def write_study(
    data: str,
    out: Path,
    given: dict[str, str | None],
    overrides: list[str],
    goal: str | None = None,
) -> None:
    if os.path.lexists(out):
        raise InputError(f"{out} already exists. Remove it, or name a new file with --out.")
    flags = {key: value for key, value in given.items() if value is not None}
    try:
        with messages_shown(logging.INFO):
            proposed = propose_study(data, flags, overrides, out.parent, goal)
    except InputError as error:
        raise with_flag_hint(error) from None
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("x", encoding="utf-8") as file:
            file.write(proposed.text)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
    print(*proposed.facts, *(f"- {note}" for note in proposed.notes), sep="\n", flush=True)
    written = shlex.quote(str(out))
    print(
        f"\nWrote {written}, a study of {proposed.trials:,} trials. Next: drtstudy run {written}",
        "Add --estimate to learn first what it would cost, and what it could detect.",
        sep="\n",
        file=sys.stderr,
    )


def with_flag_hint(error: InputError) -> InputError:
    """A reader names a setting of the study file, and here there is no such file."""
    asks = any(f"{word} data." in str(error) for word in ("Set", "as", "under", "Lower"))
    asks = asks and "(--" not in str(error)  # or it names a flag of its own
    return InputError(f"{error} Here, write --set data.KEY=VALUE.") if asks else error
