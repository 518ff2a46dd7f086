"""Reads the files in docs/results/, and words their numbers for a Markdown table."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from scipy import stats

FOLDER = Path(__file__).parents[1] / "docs" / "results"
SEPARATED = ("better", "worse", "ahead", "behind")
Rows = Iterable[Sequence[object]]


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(FOLDER / f"{name}.csv")


def markdown(heading: Sequence[object], rows: Rows) -> str:
    lines = (heading, ["---"] * len(heading), *rows)
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def score(cell: pd.Series, measure: str, interval: bool = True) -> str:
    scale, digits = (1, 2) if measure.endswith(("loss", "error", "distortion")) else (100, 1)
    mean, low, high = (
        scale * cell.get(measure + end, float("nan")) for end in ("", "_ci_low", "_ci_high")
    )
    if pd.isna(mean):
        return ""
    if scale == 1 and abs(mean) < 0.01:
        return f"{mean:.1g}".replace("-", "−")
    ends = [f"{end:.{digits}f}" for end in (low, high)]
    around = f" ({(' to ' if low < 0 else '–').join(ends)})" if interval and pd.notna(low) else ""
    return f"{mean:.{digits}f}{around}".replace("-", "−")


def scores(cells: pd.DataFrame, measure: str, interval: bool = True) -> list[str]:
    return [score(cell, measure, interval) for _, cell in cells.iterrows()]


def difference(row: pd.Series) -> str:
    text = f"{100 * row.difference:+.1f}"
    if pd.notna(row.ci_low):
        text += f" ({100 * row.ci_low:+.1f} to {100 * row.ci_high:+.1f})"
    return (f"**{text}**" if row.conclusion in SEPARATED else text).replace("-", "−")


def mean_difference(differences: pd.Series) -> str:
    """With its 95% interval."""
    mean = differences.mean()
    half = differences.sem() * stats.t.ppf(0.975, len(differences) - 1)
    return f"{mean:+.1f} ({mean - half:+.1f} to {mean + half:+.1f})".replace("-", "−")
