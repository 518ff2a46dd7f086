"""Tables as CSV, JSON, Markdown and LaTeX. In each of them, a user's text stays text."""

import json
import re
from collections.abc import Callable

import pandas as pd

from drtstudy.reporting.tables import Columns

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(
    frame: pd.DataFrame, separator: str = ",", is_number: Callable[[str], bool] = lambda cell: False
) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def safe(value: object) -> object:
        risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
        return f"'{value}" if risky and not is_number(str(value)) else value

    frame = frame.copy()
    for position, (_, cells) in enumerate(list(frame.items())):
        if not pd.api.types.is_numeric_dtype(cells):
            frame.isetitem(position, pd.Series(map(safe, cells), cells.index, object))
    return frame.rename(columns=safe).to_csv(sep=separator, index=False)


def csv_bytes(text: str) -> bytes:
    """With the mark by which a spreadsheet knows UTF-8, where it needs one."""
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def as_json(frame: pd.DataFrame) -> str:
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return json.dumps(rows, indent=1, ensure_ascii=False) + "\n"


def markdown_text(text: str) -> str:
    # An underscore inside a word is no emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", text)


def markdown_grid(rows: list[list[str]], numeric: list[bool]) -> str:
    """Of rows that are Markdown already, of which the first is the heading."""
    rule = ["---:" if right else "---" for right in numeric]
    return "".join(f"| {' | '.join(row)} |\n" for row in (rows[0], rule, *rows[1:]))


def as_markdown(table: Columns) -> str:
    return markdown_grid(_rows(table, markdown_text), [column.numeric for column in table])


def latex_text(text: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    text = unicode_to_latex(text, unknown_char_warning=False)
    text = text.replace("|", r"\textbar{}").replace("--", "-{}-")
    text = re.sub(r"(?<!\S)-(?=\d)", "$-$", text)
    return "{}" + text if text.startswith(("[", "*")) else text  # not an option of \\


def tabular(rows: list[list[str]], numeric: list[bool], above: str = "") -> str:
    """For the booktabs package. The rows are LaTeX already, and the first is the heading."""
    heading, *lines = (" & ".join(row) + r" \\" for row in rows)
    columns = "".join("r" if right else "l" for right in numeric)
    opening = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", above + heading, r"\midrule"]
    return "\n".join([*opening, *lines, r"\bottomrule", r"\end{tabular}"])


def as_latex(table: Columns) -> str:
    return tabular(_rows(table, latex_text), [column.numeric for column in table]) + "\n"


def _rows(table: Columns, escaped: Callable[[str], str]) -> list[list[str]]:
    cells = zip(*([column.heading, *column.texts] for column in table), strict=True)
    return [[escaped(" ".join(text.split())) for text in row] for row in cells]
