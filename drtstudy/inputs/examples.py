"""Labelled examples for a model to enrol, from a file or folder like the study's own."""

import dataclasses
from pathlib import Path

import numpy as np

from drtstudy.errors import InputError
from drtstudy.inputs import input_type
from drtstudy.inputs.base import NewRows
from drtstudy.inputs.images.folders import IMAGES, TEXTS, class_folders, item_files
from drtstudy.inputs.new_rows import RowReader
from drtstudy.inputs.rows import Rows
from drtstudy.inputs.source import Source
from drtstudy.inputs.tables.classes import label_position, labels_in
from drtstudy.inputs.tables.roles import guess_label
from drtstudy.inputs.text.files import read_texts
from drtstudy.settings.data import DataOptions


def read_examples(
    path: Path, model: RowReader, options: DataOptions, own_level: bool = False
) -> tuple[NewRows, np.ndarray]:
    """Without `own_level`, classes lie as deep as the study's did, if the folders go that deep."""
    source = Source.at(path, options)
    if source.folder and (model.intake.images or model.intake.text):
        kind = TEXTS if model.intake.text else IMAGES
        if not own_level:
            files = item_files(source.folder, source.origin, kind)[0]
            depth = max(len(file.relative_to(source.folder).parts) for file in files) - 1
            level = max(1, min(model.intake.class_level, depth))
            options = dataclasses.replace(options, class_level=level)
        rows = class_folders(source.folder, source.origin, options, kind, unwrap=not path.is_dir())
        items = read_texts(rows.paths, options.encoding)[0] if model.intake.text else rows.paths
        found = model.read(list(items))
        names = [str(name) for name in (rows.paths if rows.names is None else rows.names)]
        notes = [*rows.notes, *found.notes]
        return dataclasses.replace(found, names=names, notes=notes), rows.labels
    if source.holds_images:
        raise InputError(f"{path} gives no classes for this model. Use data like the study's own.")
    if source.arrays or source.libsvm:
        like = Rows("the model", np.zeros((0, *model.shape)), np.zeros(0), intake=model.intake)
        rows = input_type("arrays").read(source, like)
        found = model.read(rows.x)
        return dataclasses.replace(found, notes=[*rows.notes, *found.notes]), rows.labels
    return _of_table(source, model)


def _of_table(source: Source, model: RowReader) -> tuple[NewRows, np.ndarray]:
    layout, options = model.intake.table, source.options
    name = options.label or (layout.label_name if layout and layout.named else None)
    table = source.table([*filter(None, [name]), *model.intake.names], every_row=True)
    if table.text_name and not options.label:  # its format says where the classes are
        label = guess_label(table, (), ())
    elif name:
        label = label_position(table, name, "the classes (--label)")
    elif layout and layout.named:
        taken = [place for place, own in enumerate(table.names) if own in model.intake.names]
        label = guess_label(table, taken, ())
    elif layout and len(table.columns) == layout.width:
        label = layout.label
    else:
        label = guess_label(table, (), ())
    labels = labels_in(table, label)
    if (labels == "").any():
        raise table.error((labels == "").argmax(), label, ", but every example needs a class.")
    if layout or model.intake.images or model.intake.text:
        return model.read(source.given, options), labels
    import pandas as pd

    features = (column.to_pandas() for p, column in enumerate(table.columns) if p != label)
    return model.read(pd.concat(features, axis=1, ignore_index=True), options), labels
