"""Tables as CSV or JSON, for programs and spreadsheets."""

import json

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def safe(value: object) -> object:
        risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
        return f"'{value}" if risky else value

    text = frame.select_dtypes(exclude="number")
    return frame.assign(**{name: text[name].map(safe) for name in text}).to_csv(index=False)


def as_json(frame: pd.DataFrame) -> str:
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return json.dumps(rows, indent=1, ensure_ascii=False) + "\n"
