"""Reading the JSON files that carry a format version."""

import json
from pathlib import Path
from typing import Any

from drtstudy.errors import InputError


class NewerFormat(InputError):
    pass


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
        version = int(stored["format"])
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or was not written by drtstudy.") from error
    if version > newest:
        raise NewerFormat(
            f"{path} has format {version}, and this drtstudy reads up to {newest}. Upgrade it."
        )
    return stored
