"""Tables for programs and documents, by the name that `--format` takes."""

import json

import pandas as pd

from drtstudy.reporting.formats import as_csv, as_latex, as_markdown


def as_json(frame: pd.DataFrame) -> str:
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return json.dumps(rows, indent=1, ensure_ascii=False) + "\n"


FOR_PROGRAMS = {"csv": as_csv, "json": as_json}
FOR_DOCUMENTS = {"markdown": as_markdown, "latex": as_latex}
