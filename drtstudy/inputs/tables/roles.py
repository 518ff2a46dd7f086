"""What each column of a table is: a number, a category, the label, or nothing to learn from."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import PurePath
from typing import Literal

import numpy as np

from drtstudy.errors import InputError
from drtstudy.inputs.images.decoding import SUFFIXES
from drtstudy.inputs.labels import is_fraction
from drtstudy.inputs.rows import POOL_WORDS
from drtstudy.inputs.tables.classes import label_position
from drtstudy.inputs.tables.numbers import is_gap, readings
from drtstudy.inputs.tables.table import (
    Table,
    holds_pictures,
    is_numeric,
    is_text,
    matches,
    sample_of,
)
from drtstudy.messages import listed, plain

Kind = Literal["number", "category", "empty", "date", "image", "split", "other"]

FEW_VALUES = 12
# What `suggest` and `audit` add to the user's own columns, and what is therefore no feature.
CHOSEN_BY, SOURCE_ROW = "chosen_by", "source_row"
OF_AN_AUDIT = {"label": "present_label", "suggested": "likeliest_label", "score": "suspicion"}
ADDED_COLUMNS = (CHOSEN_BY, SOURCE_ROW, *OF_AN_AUDIT.values())
_LABELS = ("label", "labels", "class", "classes", "classlabel", "classname", "target")
_OTHER_LABELS = ("y", "species", "category", "diagnosis", "identity", "outcome")
_IDS = {"id", "uuid", "guid", "uid"}
_ROW_NAMES = {"index", "idx", "row", "rownum", "rownumber", "level0"}
_COUNTERS = {
    "index",
    "idx",
    "row",
    "rownum",
    "rowid",
    "no",
    "nr",
    "num",
    "number",
    "key",
    "serial",
    "sample",
    "case",
    "record",
    "code",
    "obs",
    "unnamed",
}
_GROUPS = {"subject", "patient", "participant", "speaker", "person", "user", "session", "burst"}
_DATE_WORDS = {"date", "datetime", "timestamp", "dob", "birthdate", "birthday", "datum", "fecha"}
# Days as spreadsheets count them, YYYYMMDD, and seconds or milliseconds since 1970.
_DATE_NUMBERS = ((3_000, 80_000), (19_000_101, 21_001_231), (1e8, 5e9), (1e11, 5e12))
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})([ T]\d.*)?|\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?",
    re.IGNORECASE,
)
LEAST_WORDS = 3  # on average. Names and places have fewer.
_THAI_TO_KHMER = re.compile(r"[\u0e00-\u109f\u1780-\u17ff]")
_NUMBER = r"(-?\d+(\.\d+)?)?"  # or an empty cell
_MEASUREMENT = re.compile(r"[<>~≈]?-?(\d+ |\d+[.,]\d+ ?)[^\W\d]{0,6}(/\w{1,3})?|-?[\d.,]+ ?°\w?")


def kind_of(table: Table, position: int, missing: Collection[str]) -> Kind:
    """Judged by the commonest kind of cell, so that a typing error is reported, not obeyed."""
    column = table.columns[position]
    if is_numeric(column):
        return "number"
    if not is_text(column):
        return "image" if holds_pictures(column) else "other"
    sample = sample_of(column)
    if matches(sample, r"-?\d+([.,]\d+)?([eE][+-]?\d+)?").all():
        return "number"
    cells = Counter(cell for cell in sample.to_pylist() if not is_gap(cell, missing))
    cells = cells or Counter(c for c in column.unique().to_pylist() if not is_gap(c, missing))
    if not cells:
        return "empty"
    if len(cells) > 1 and all(plain(cell) in POOL_WORDS for cell in cells):
        return "split"
    kinds: dict[str, Kind] = {cell: _cell_kind(cell) for cell in cells}
    votes: Counter[Kind] = Counter()
    for cell, count in cells.items():
        votes[kinds[cell]] += count
    kind = votes.most_common(1)[0][0]
    words = [count for cell, count in cells.items() if kinds[cell] != kind]
    if kind == "number" and words and len(cells) <= FEW_VALUES:  # doors: 2, 3, 4, 5more
        return "category" if min(words) >= max(3, cells.total() / 20) else kind
    return kind


def declared_categories(table: Table, kinds: dict[int, Kind], notes: list[str]) -> list[int]:
    """The columns that look like something else, but that a typed source declares as categories.

    So does text that pandas would have read as numbers, unless the whole table was read as text.
    """
    coded = [p for p in table.categories if kinds.get(p) in ("number", "date")]
    texts = [p for p, kind in kinds.items() if kind == "number" and table.types.get(p) == "str"]
    texts = [p for p in texts if p not in coded and matches(table.columns[p], _NUMBER).all()]
    all_text = all(is_text(table.columns[p]) for p in kinds)
    if all_text and not all(matches(table.columns[p], r"-?\d*").all() for p in texts):
        return coded
    if texts:
        notes.append(
            f"Stored as text, and so taken as categories: {listed(table.names[p] for p in texts)}. "
            "If they are quantities, store them as numbers."
        )
    return coded + texts


def is_free_text(table: Table, position: int) -> bool:
    """Whether its cells are phrases that seldom repeat."""
    column = table.columns[position]
    if not is_text(column):
        return False
    cells = [cell for cell in sample_of(column).to_pylist() if cell]
    # Chinese and Japanese have no spaces, and about two characters to the word.
    words = sum(len(cell.split()) + sum(c >= "\u3000" for c in cell[:100]) / 2 for cell in cells)
    # Nor have Thai, Lao, Tibetan, Burmese and Khmer, which have about four.
    words += sum(len(_THAI_TO_KHMER.findall(cell[:100])) / 4 for cell in cells)
    varied = len(set(cells)) > min(max(FEW_VALUES, len(cells) / 4), len(cells) - 1)
    return bool(cells) and varied and words >= LEAST_WORDS * len(cells)


def _cell_kind(cell: str) -> Kind:
    if readings(cell) or _MEASUREMENT.fullmatch(cell):
        return "number"
    if _DATE.fullmatch(cell):
        return "date"
    return "image" if PurePath(cell).suffix.lower() in SUFFIXES else "category"


def why_useless(table: Table, position: int, values: np.ndarray, categorical: bool) -> str | None:
    """`values` are the column's numbers or category codes."""
    known = values[~np.isnan(values)]
    distinct = len(np.unique(known))
    if distinct == 0:
        return "empty"
    if distinct == 1 and not (categorical and len(known) < len(values)):  # a tick or a blank
        return "constant"
    name = table.header[position] if table.header else ""
    words = _words(name)
    if (table.header and not name) or words[:1] == ["unnamed"]:
        return "nameless"
    dated = not categorical and _names_a_date(words)
    if dated and any(low <= known.min() and known.max() <= high for low, high in _DATE_NUMBERS):
        return "dates"
    if not categorical and (known != known.round()).any():
        return None
    unique = distinct == len(known)
    if names_a_group(name) or (unique and (name == "#" or _COUNTERS & {*words[-1:]})):
        return "an id"
    if categorical:
        return "an id or free text" if distinct > max(FEW_VALUES, len(known) / 2) else None
    if unique and len(known) >= 10 and np.ptp(known) == len(known) - 1:
        return "a row number"
    if distinct > FEW_VALUES and (plain(name) in _ROW_NAMES or _counts(known, distinct)):
        return "a row number"
    nameless_first = not table.header and position == 0 and len(known) >= 50
    return "an id" if nameless_first and distinct > 0.9 * len(known) else None


def _counts(values: np.ndarray, distinct: int) -> bool:
    """With a few rows deleted or repeated, or with the restarts of tables that were stacked."""
    steps = np.diff(values)
    dense = distinct > 0.8 * max(len(values), np.ptp(values) + 1)
    return bool(dense or ((steps == 1).mean() > 0.8 and (steps < 0).any()))


def _names_a_date(words: list[str]) -> bool:
    """Such as visit_date or created_at, but not sales_to_date."""
    if words[-2:] == ["to", "date"]:
        return False
    return bool(_DATE_WORDS & {*words}) or (len(words) > 1 and words[-1] in ("at", "on"))


def names_a_group(name: str) -> bool:
    """Such as patient or subject_id."""
    words = _words(name)
    if words[1:] and words[-1] in _COUNTERS:
        words = words[:-1]
    return bool(_IDS & {*words[:1], *words[-1:]}) or (len(words) == 1 and words[0] in _GROUPS)


def identifies_rows(table: Table, position: int) -> bool:
    """By its name, it holds ids, dates or row numbers."""
    if not table.header:
        return False
    name = table.header[position]
    words = _words(name)
    counts = not name or words[:1] == ["unnamed"] or plain(name) in _ROW_NAMES
    return counts or names_a_group(name) or _names_a_date(words)


def names_a_subject(name: str) -> bool:
    """Unlike store_id, whose values new rows may well share."""
    return bool(_GROUPS & {*_words(name)})


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def guess_label(table: Table, taken: Collection[int], missing: Collection[str]) -> int:
    """The column that is declared or named as a label, or else the only one that could be it."""
    free = [position for position in range(len(table.columns)) if position not in taken]
    named = [p for p in free if table.header and plain(table.names[p]) in _LABELS]
    lists = [n for n, own in table.vectors.items() if plain(n) in _LABELS and own[0] not in taken]
    if lists and not named:
        return label_position(table, lists[0], "data.label")
    declared = [p for p in free if table.names[p] in table.label_names]
    if declared and not named:
        if len(declared) == 1:
            return declared[0]
        free = declared
    usual = [p for p in free if table.header and plain(table.names[p]) in _OTHER_LABELS]
    found = named or [p for p in usual if _has_classes(table, p)]
    if not found:
        worded = [p for p in free if kind_of(table, p, missing) == "category"]
        ends = dict.fromkeys(free[:1] + free[-1:])
        found = [p for p in worded or ends if _has_classes(table, p)]
    if len(found) != 1:
        candidates = listed((table.names[p] for p in found or free), 12)
        raise InputError(
            f"{table.origin}: which column holds the classes? Name one of {candidates} "
            "as data.label (--label)."
        )
    return found[0]


def _has_classes(table: Table, position: int) -> bool:
    if kind_of(table, position, ()) in ("image", "other"):
        return False
    values = set(table.texts(position)[0])
    fractions = any(map(is_fraction, values))
    words = not any(map(readings, values))
    return not fractions and 1 < len(values) <= len(table.rows) / (2 if words else 5)
