"""Tables as CSV, Markdown and LaTeX. In each of them, a user's text stays text."""

import re

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from drtstudy.reporting.tables import Table

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def safe(value: object) -> object:
        risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
        return f"'{value}" if risky else value

    text = frame.select_dtypes(exclude="number")
    frame = frame.assign(**{name: text[name].map(safe) for name in text})
    return frame.rename(columns=safe).to_csv(index=False)


def markdown_text(text: str) -> str:
    # An underscore inside a word is no emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", text)


def as_markdown(table: Table) -> str:
    heading, *rows = ([markdown_text(text) for text in row] for row in _rows(table))
    rule = ["---:" if column.numeric else "---" for column in table]
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, rule, *rows))


def latex_text(text: str) -> str:
    text = unicode_to_latex(text, unknown_char_warning=False)
    text = text.replace("|", r"\textbar{}").replace("--", "-{}-")
    text = re.sub(r"(?<!\S)-(?=\d)", "$-$", text)
    return "{}" + text if text.startswith(("[", "*")) else text  # not an option of \\


def as_latex(table: Table) -> str:
    """A `tabular` for the booktabs package."""
    heading, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in _rows(table))
    columns = "".join("r" if column.numeric else "l" for column in table)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", heading, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _rows(table: Table) -> list[list[str]]:
    cells = zip(*([column.heading, *column.texts] for column in table), strict=True)
    return [[" ".join(text.split()) for text in row] for row in cells]
