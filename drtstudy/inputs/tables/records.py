"""Text files that declare their columns' types: Weka's ARFF, JSON and fastText's."""

import dataclasses
import json
import re
from pathlib import Path

import pandas as pd

from drtstudy.errors import InputError
from drtstudy.inputs.packed import text_of
from drtstudy.inputs.tables.fasttext import fasttext_table
from drtstudy.inputs.tables.frames import from_frame
from drtstudy.inputs.tables.table import Table
from drtstudy.text import guess_note

MAX_TEXT_GIB = 2


def read_records(path: Path, encoding: str, kind: str) -> Table:
    text, name = text_of(path, MAX_TEXT_GIB, encoding)
    if kind == "fasttext":
        table = fasttext_table(str(path), text)
    else:
        table = from_frame(str(path), (_arff if kind == "arff" else _json)(path, text))
    if encoding == "auto" and (note := guess_note(name)):
        table.notes.append(f"{note} data.encoding overrides that.")
    # ARFF writes every class as a word, even one that is a number.
    return dataclasses.replace(table, types={}) if kind == "arff" else table


def _arff(path: Path, text: str) -> pd.DataFrame:
    import arff

    try:
        stored = arff.loads(text)
    except (arff.ArffException, ValueError, IndexError) as error:
        # The library's own str() fails if the faulty value holds a per cent sign.
        cause = (
            getattr(error, "message", "").replace("%d", str(getattr(error, "line", ""))) or error
        )
        raise InputError(f"{path} is not a readable ARFF file: {cause}") from None
    frame = pd.DataFrame(stored["data"], columns=[name for name, _ in stored["attributes"]])
    nominal = [name for name, kind in stored["attributes"] if isinstance(kind, list)]
    return frame.astype(dict.fromkeys(nominal, "category"))


def _json(path: Path, text: str) -> pd.DataFrame:
    """A list of objects, or one object on each line."""
    text = re.sub(r"(?m)^```\w*$", "", text)  # a Markdown fence, copied along
    listed = text.lstrip().startswith("[")
    records: list[object] = []
    for before, part in enumerate([text] if listed else text.split("\n")):
        try:
            records += json.loads(part) if listed else [json.loads(part)] if part.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}: line {before + error.lineno} is not JSON ({error.msg}). The file must be "
                "a list of objects, or have one object on each line."
            ) from None
        except (RecursionError, ValueError) as error:
            raise InputError(f"{path} is not readable JSON: {error}.") from None
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path} must be a list of objects, or have one object on each line.")
    return pd.DataFrame(records, dtype=object)
