"""Holds the categories of new rows against those that a model was trained on."""

import re
from collections.abc import Collection

import numpy as np

from drtstudy.data.schema import TableLayout
from drtstudy.inputs.tables.features import category_code
from drtstudy.inputs.tables.table import Table, is_text
from drtstudy.messages import listed, quoted

_GAPS_TO_PANDAS = ("None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "<NA>", "#N/A")


def match_categories(
    x: np.ndarray,
    table: Table,
    layout: TableLayout,
    positions: list[int],
    levels: np.ndarray,
    has_nulls: bool,
) -> tuple[list[str], list[str]]:
    """Gives 1 in `x` the code of a known 01. Returns a note on what stays unknown, and the doubts.

    `has_nulls` says that the table is a DataFrame with gaps, which may once have been words.
    """
    doubts = []
    unknown = []
    for place, column in enumerate(layout.columns):
        if not column.categorical:
            continue
        codes = levels[levels[:, 0] == place, 1]
        name = quoted(column.name)
        known = set(codes.tolist())
        typed = not is_text(table.columns[positions[place]])
        values, rows = table.texts(positions[place])
        own = np.array([category_code(value, layout.missing) for value in values])
        for index, value in enumerate(values):
            if np.isnan(own[index]) or (own[index] in known and not typed):
                continue
            alike = _known_spellings(value, known)
            if len(alike) == 1:
                own[index] = category_code(alike[0])
            elif alike and typed:
                doubts.append(f"In column {name}, {value} could be {listed(alike)}.")
        x[:, place] = own[rows]
        gaps = np.isnan(own)
        unseen = ~np.where(gaps, np.isnan(codes).any(), np.isin(own, codes))
        if count := int(unseen[rows].sum()):
            examples = listed((values[index] for index in np.flatnonzero(unseen)), 3)
            unknown.append(f"{name} in {count:,} of {len(rows):,} rows ({examples})")
        words = [word for word in _GAPS_TO_PANDAS if category_code(word) in known]
        if has_nulls and words and gaps.any():
            doubts.append(
                f"Column {name} has gaps in {gaps[rows].sum():,} rows, which may have been its "
                f"category {listed(words)}."
            )
    note = f"Categories unknown to the model set no indicator: {'; '.join(unknown)}."
    return [note] if unknown else [], doubts


def _known_spellings(value: str, known: Collection[float]) -> list[str]:
    """Of the same number. A model has only its categories' codes, so spellings are tried."""
    number = re.fullmatch(r"(-?)\+?0*(\d+)(?:\.(\d*?)0*)?", value)
    if not number:
        return []
    sign, whole, fraction = number.groups(default="")
    end = f".{fraction}" if fraction else ""
    spellings = {value, f"{sign or '+'}{whole}{end}"}
    spellings |= {sign + whole.zfill(width) + end for width in range(1, 21)}
    spellings |= {f"{sign}{whole}.{fraction.ljust(width, '0')}" for width in range(1, 19)}
    scientific = (f"{float(value):.{digits}e}" for digits in range(1, 19))
    spellings |= {text for text in scientific if float(text) == float(value)}
    return sorted(text for text in spellings if category_code(text) in known)
