"""Writes the user's own rows, with some columns more, as CSV files that a spreadsheet opens."""

import os
from pathlib import Path

import pandas as pd

from drtstudy.aside import written_aside
from drtstudy.errors import InputError
from drtstudy.inputs.tables.numbers import readings
from drtstudy.reporting.formats import as_csv, csv_bytes


def check_new_sheet(out: Path) -> None:
    """An earlier one may hold labels that exist nowhere else."""
    if out.suffix.lower() != ".csv":
        raise InputError(f"--out {out} must end in .csv.")
    if os.path.lexists(out):
        raise InputError(f"{out} already exists, and is never overwritten. Name a new file.")


def sheet_text(sheet: pd.DataFrame, semicolons: bool = False) -> str:
    """The user's negative numbers were read as text, and are no formulas."""
    return as_csv(sheet, ";" if semicolons else ",", is_number=lambda cell: bool(readings(cell)))


def write_sheet(sheet: pd.DataFrame, out: Path, semicolons: bool = False) -> None:
    text = sheet_text(sheet, semicolons)
    with written_aside(out) as aside:
        whole = aside / "whole.csv"
        whole.write_bytes(csv_bytes(text))
        check_new_sheet(out)
        whole.replace(out)
