"""`examples.json`: the few rows that a report shows, so that it can be written without the data."""

import json
from contextlib import suppress
from typing import TypedDict

from drtstudy.ledger.files import write_json
from drtstudy.ledger.folder import EXAMPLES_FILE, Ledger


class Shown(TypedDict):
    name: str  # its file, or its place in the source
    label: str
    text: str
    png: str  # in base64


class Pair(TypedDict):
    """A mistake with its nearest training example, or a row before and after an attack."""

    row: Shown
    beside: Shown
    answer: str


class Examples(TypedDict):
    made_from: str  # a digest of the trial, the attack and the rows' names
    trial: str  # the id of the record whose model gave the answers
    mistakes: list[Pair]
    attack: str  # the measure, if there are attacked images
    attacked: list[Pair]


def read_examples(ledger: Ledger) -> dict[str, Examples]:
    """By data set. A damaged file counts as none, and the next run replaces it."""
    with suppress(OSError, ValueError):
        return json.loads((ledger.folder / EXAMPLES_FILE).read_bytes())
    return {}


def save_examples(ledger: Ledger, examples: dict[str, Examples]) -> None:
    if examples:
        write_json(ledger.folder / EXAMPLES_FILE, examples)
    else:
        (ledger.folder / EXAMPLES_FILE).unlink(missing_ok=True)
