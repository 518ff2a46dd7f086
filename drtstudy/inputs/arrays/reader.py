"""The input type of arrays, and of the built-in data sets."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.arrays.labelled import array_rows, find_array
from drtstudy.inputs.arrays.libsvm import open_libsvm
from drtstudy.inputs.base import InputType, NewRows
from drtstudy.inputs.new_rows import RowReader
from drtstudy.inputs.rows import Rows
from drtstudy.inputs.source import Source, as_array
from drtstudy.messages import listed, quoted


class ArrayInput(InputType):
    noun = "arrays"
    options = ("label", "array")
    fixed_width = True

    def accepts(self, source: Source) -> bool:
        return bool(source.arrays or source.libsvm)

    def read(self, source: Source, like: Rows | None) -> Rows:
        if source.arrays:
            return array_rows(source.arrays, source.options)
        assert source.libsvm
        known = _numbering(like.intake, like.x.shape[1:]) if like else ()
        arrays, first, notes = open_libsvm(source.libsvm, *known)
        if source.options.label not in (None, "first", "1", "label", "y"):
            raise InputError(
                f"{source.origin} is a LIBSVM file, whose label comes first in each line. "
                f"Remove data.label, which is {quoted(source.options.label)}."
            )
        rows = array_rows(arrays, dataclasses.replace(source.options, label=None))
        intake = InputSchema(input_type="arrays", decisions={"first_index": first})
        return dataclasses.replace(rows, intake=intake, notes=notes)

    def read_new(self, source: Source, model: RowReader) -> NewRows:
        refuse_images(source, model)
        notes: list[str] = []
        if source.libsvm:
            arrays, _, notes = open_libsvm(source.libsvm, *_numbering(model.intake, model.shape))
            source = dataclasses.replace(source, given=arrays)
        source = unlabelled(source)
        if source.path:
            from drtstudy.inputs.tables.numbers import NumberReader

            table = source.table(every_row=True)
            reader, origin, notes = (
                NumberReader(table, source.options.decimal, []),
                table.origin,
                table.notes,
            )
            x = np.stack([reader.read(position) for position in range(len(table.columns))], axis=1)
        else:
            origin, x = source.origin, as_array(source.given, source.origin)
        return NewRows(flat_rows(origin, x, model), None, notes)


def _numbering(intake: InputSchema, shape: Sequence[int]) -> tuple[int | None, int]:
    return (intake.decisions or {}).get("first_index"), math.prod(shape)


def unlabelled(source: Source) -> Source:
    """An array file gives way to its one array of rows. Any other source stays as it is."""
    if (arrays := source.arrays) is None:
        return source
    name = find_array(arrays, "X", source.options.array)
    if name is None and (source.options.array or len(arrays.names) != 1):
        raise InputError(
            f"{arrays.origin} holds {listed(arrays.names, 10, quote=False) or 'nothing'}. "
            "Name the array of rows as data.array."
        )
    x = arrays.read(name or arrays.names[0])
    return dataclasses.replace(source, given=x[None] if x.ndim == 1 else x)


def refuse_images(source: Source, model: RowReader) -> None:
    if source.holds_images and len(model.shape) == 1:
        raise InputError(f"{source.origin} holds images, but the model takes rows of features.")
    if source.holds_images:
        raise InputError(
            f"{source.origin} holds image files, but the model was trained on an array, whose "
            "scale it cannot know. Give an array of the same kind."
        )


def flat_rows(origin: str, x: np.ndarray, model: RowReader) -> np.ndarray:
    first = tuple(model.shape)
    last, width = first[1:] + first[:1], math.prod(first)
    grey = [first[1:]] if len(first) == 3 and first[0] == 1 else []
    if x.shape[1:] not in [(width,), first, last, *grey] or x.dtype.kind not in "biuf":
        raise InputError(
            f"{origin} is {x.dtype} of shape {x.shape}, but the model takes (n, {width}) numbers."
        )
    if np.isinf(x).any():
        row = np.isinf(x).reshape(len(x), -1).any(axis=1).argmax()
        raise InputError(f"{origin} holds an infinite value, in row {row + 1}.")
    if x.shape[1:] == last != first or (x.ndim == 2 and model.channels_last):
        x = np.moveaxis(x.reshape(len(x), *last), -1, 1)
    return x.reshape(len(x), width)
