"""`predict --keep` and `--fill`: answers beside the user's own cells."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from drtstudy.errors import InputError
from drtstudy.inputs.listing import cells_of
from drtstudy.inputs.source import Source
from drtstudy.inputs.tables.classes import labels_in
from drtstudy.inputs.tables.label_column import with_label_column
from drtstudy.inputs.tables.sheets import with_sheet_labels
from drtstudy.inputs.tables.table import Table
from drtstudy.models.fitted import Model
from drtstudy.settings.data import DataOptions

ALL = "all"


@dataclass(frozen=True)
class OwnColumns:
    table: Table
    kept: list[int]
    label: int | None  # the column to fill

    @classmethod
    def of(
        cls, model: Model, data: Path, options: DataOptions, keep: list[str], fill: bool
    ) -> "OwnColumns":
        intake = model.description.intake
        source = Source.at(data, options)
        if source.holds_images or source.arrays or source.libsvm:
            raise InputError(f"--keep and --fill take a table's columns, but {data} is no table.")
        table = source.table(intake.names, every_row=True, texts=intake.text)
        label = None
        if fill:
            named = intake.table.label_name if intake.table else None
            options = replace(options, label=options.label or (None if named == "(y)" else named))
            table, label = with_label_column(table, options)
            table = with_sheet_labels(table, label, options) if options.labels else table
        every = not keep or (keep == [ALL] and table.find(ALL) is None)
        kept = range(len(table.columns)) if every else [table.require(n, "--keep") for n in keep]
        return cls(table, list(dict.fromkeys([*kept, *([] if label is None else [label])])), label)

    def tally(self) -> str:
        """To follow another sentence."""
        if self.label is None:
            return ""
        given = labels_in(self.table, self.label, [self.label]) != ""
        return (
            f" Labels that are yours: {given.sum():,}. Filled in by the model: {(~given).sum():,}."
        )

    def beside(self, answers: pd.DataFrame) -> pd.DataFrame:
        """An answer's column gives way to one of the user's that has its name."""
        table = self.table
        if len(answers) != len(table.rows):
            raise InputError(
                f"{table.origin} has {len(table.rows):,} rows as a table, but the model read "
                f"{len(answers):,}. Give it a header."
            )
        answers = answers.drop(columns="file", errors="ignore")
        if self.label is not None:
            given = labels_in(table, self.label, [self.label])
            guessed = answers.pop("class").astype(object).fillna("").map(str)
            table = table.with_text(self.label, np.where(given == "", guessed, given))
            answers = answers.round(4).astype(object).mask(pd.Series(given != ""), axis=0)
        cells = cells_of(table, np.arange(len(table.rows)), self.kept)
        taken = {name: f"predicted_{name}" for name in answers if name in cells}
        return pd.concat([cells, answers.rename(columns=taken)], axis=1)
