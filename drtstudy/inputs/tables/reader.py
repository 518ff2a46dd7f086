"""The input type of tables: text files, workbooks, Parquet files and DataFrames."""

import numpy as np

from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.arrays.reader import refuse_images, unlabelled
from drtstudy.inputs.base import InputType, NewRows
from drtstudy.inputs.new_rows import RowReader
from drtstudy.inputs.rows import Rows
from drtstudy.inputs.source import Source
from drtstudy.inputs.tables.categories import match_categories
from drtstudy.inputs.tables.features import aligned, feature_rows, locate
from drtstudy.inputs.tables.labelled import expected_names, labelled_rows, rows_like
from drtstudy.inputs.tables.numbers import NumberReader
from drtstudy.messages import listed
from drtstudy.settings.data import FOR_TABLE_FILES


class TableInput(InputType):
    noun = "a table"
    options = (
        "label",
        "labels",
        "split_column",
        "ignore",
        "keep",
        "categorical",
        "missing",
        "image",
        "text",
        *FOR_TABLE_FILES,
    )

    def accepts(self, source: Source) -> bool:
        return True  # a text file has no mark of its own

    def read(self, source: Source, like: Rows | None) -> Rows:
        options = source.options
        table = source.table([*expected_names(options), *(like.intake.names if like else [])])
        if like is None:
            return labelled_rows(table, options, source.base)
        if like.intake.table is None:
            raise InputError(f"{table.origin} is a table, but {like.origin} is not.")
        return rows_like(table, like, options, source.base)

    def read_new(self, source: Source, model: RowReader) -> NewRows:
        refuse_images(source, model)
        layout, given = model.intake.table, source.given
        assert layout
        table = aligned(unlabelled(source).table(model.intake.names, every_row=True), layout)
        reader = NumberReader(table, source.options.decimal, layout.missing, layout.decimal)
        positions = locate(table, layout)
        x = feature_rows(reader, layout.columns, positions)
        notes = table.notes + reader.notes()
        if model.levels is None:
            return NewRows(x, None, notes)
        has_nulls = hasattr(given, "isna") and bool(np.asarray(given.isna()).any())
        unknown, doubts = match_categories(x, table, layout, positions, model.levels, has_nulls)
        return NewRows(x, None, notes + unknown, doubts)

    def details(self, schema: InputSchema) -> list[str]:
        assert schema.table
        facts = (
            [] if schema.table.named else ["It has no header, so its columns go by their numbers."]
        )
        for kind, categorical in (("Numbers", False), ("Categories", True)):
            if names := [c.name for c in schema.table.columns if c.categorical == categorical]:
                facts.append(f"{kind}: {listed(names, 12)}.")
        return facts

    def requirements(self, schema: InputSchema) -> list[str]:
        return ["pandas", "pyarrow"]
