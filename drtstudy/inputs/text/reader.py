"""The input type of texts, which become a backbone's features, or in each trial TF-IDF."""

import dataclasses
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.data.schema import Backbone, InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.features import cached_features, encoder_of, items_digest
from drtstudy.inputs.backbones.files import pin
from drtstudy.inputs.backbones.languages import check_readable, unreadable
from drtstudy.inputs.base import InputType, NewRows
from drtstudy.inputs.images.folders import TEXTS, class_folders, holds_texts, item_files
from drtstudy.inputs.new_rows import MANY_ROWS, RowReader
from drtstudy.inputs.rows import Rows, to_dataset
from drtstudy.inputs.source import Source
from drtstudy.messages import as_text, listed, quoted
from drtstudy.settings.data import DataOptions

_FILE_NAME = re.compile(r"(?i)\S+\.(csv|tsv|txt|xlsx|parquet|jsonl?|zip|gz)")


class TextInput(InputType):
    noun = "texts"
    options = ("labels", "class_level", "encoding", "backbone", "backbone_revision", "text_prefix")

    def accepts(self, source: Source) -> bool:
        return source.folder is not None and holds_texts(source.folder)

    def read(self, source: Source, like: Rows | None) -> Rows:
        from drtstudy.inputs.text.files import read_texts, readable_texts

        assert source.folder
        rows = class_folders(source.folder, source.origin, source.options, TEXTS)
        texts, notes = read_texts(rows.paths, source.options.encoding)
        intake = InputSchema(input_type="text", class_level=rows.intake.class_level)
        if rows.unlabelled:
            more, unreadable_notes = readable_texts(rows.unlabelled.given, source.options.encoding)
            notes += unreadable_notes
            rows = dataclasses.replace(
                rows, unlabelled=dataclasses.replace(rows.unlabelled, given=more)
            )
        return dataclasses.replace(rows, x=texts, intake=intake, notes=rows.notes + notes)

    def dataset(self, rows: Rows, options: DataOptions, base: Path) -> Dataset:
        backbone, texts = _pinned(options, base), rows.x
        if backbone:
            x, identity = cached_features(backbone, list(texts))
        else:
            x, identity = texts[:, None], items_digest(list(texts))
        intake = dataclasses.replace(rows.intake, backbone=backbone)
        notes = rows.notes + _notes(texts, backbone)
        return to_dataset(
            dataclasses.replace(rows, x=x, intake=intake, notes=notes), identity, texts
        )

    def source(self, given: Any, options: DataOptions) -> Source:
        """A string is a text, unless it is a path that exists or is spelled like a file's name."""
        if isinstance(given, str):
            exists = re.search(r"\w[./\\]|[./\\]\w", given) and os.path.exists(given)  # noqa: PTH110
            given = given if exists or _FILE_NAME.fullmatch(given) else [given]
        return super().source(given, options)

    def read_new(self, source: Source, model: RowReader) -> NewRows:
        texts, names, notes = _new_texts(source, model.intake)
        if len(texts) >= MANY_ROWS and (texts == "").all():
            raise InputError(f"{source.origin}: all {len(texts):,} texts are empty.")
        backbone = model.intake.backbone
        if backbone:
            check_readable(source.origin, backbone, texts)
        return NewRows(texts[:, None], names, notes + _notes(texts, backbone))

    def contents(self, data: Dataset, options: DataOptions) -> str:
        if data.intake.backbone:
            return f"texts, each as {data.shape[0]:,} features of {options.backbone},"
        return "texts"

    def details(self, schema: InputSchema) -> list[str]:
        prefix = schema.backbone and schema.backbone.prefix
        return [f"Each text gets the prefix {quoted(prefix)}."] if prefix else []

    def requirements(self, schema: InputSchema) -> list[str]:
        return ["pandas", "pyarrow"]

    def from_request(self, given: Any) -> Any:
        return [given] if isinstance(given, str) else given


def _pinned(options: DataOptions, base: Path) -> Backbone | None:
    if not options.backbone:
        return None
    backbone = pin(options.backbone, options.backbone_revision, base, text=True)
    from drtstudy.inputs.backbones.texts import own_prefix  # which needs transformers

    prefix = own_prefix(backbone) if options.text_prefix == "auto" else options.text_prefix
    return dataclasses.replace(backbone, prefix="" if prefix == "none" else prefix)


def _notes(texts: np.ndarray, backbone: Backbone | None) -> list[str]:
    notes = []
    if empty := int((texts == "").sum()):
        notes.append(f"Empty texts, which all get the same features: {empty:,}.")
    if backbone and (cut := encoder_of(backbone).count_cut(texts)):
        length = encoder_of(backbone).length
        notes.append(f"Texts of which the backbone reads only the first {length} tokens: {cut:,}.")
    if backbone and (places := unreadable(backbone, texts)):
        numbers = listed((place + 1 for place in places), quote=False)
        notes.append(f"Texts that the backbone cannot read, by their number: {numbers}.")
    return notes


def _new_texts(
    source: Source, intake: InputSchema
) -> tuple[np.ndarray, list[str] | None, list[str]]:
    """With the names of their files, and notes."""
    from drtstudy.inputs.tables.fasttext import is_fasttext
    from drtstudy.inputs.tables.texts import new_texts
    from drtstudy.inputs.text.files import read_lines, read_texts

    path, encoding = source.path, source.options.encoding
    if folder := source.folder:
        paths, strays = item_files(folder, source.origin, TEXTS)
        texts, notes = read_texts(paths, encoding)
        return texts, [as_text(p.relative_to(folder).as_posix()) for p in paths], strays + notes
    if source.holds_images or source.arrays:
        raise InputError(f"{source.origin} holds images or arrays, but the model takes texts.")
    if not path or path.suffix.lower() not in TEXTS.suffixes or is_fasttext(path):
        texts, notes = new_texts(source, intake)
        return texts, None, notes
    if not intake.table:  # as the study's own files were
        texts, notes = read_texts([path], encoding)
        return texts, [as_text(path.name)], notes
    texts, notes = read_lines(path, encoding)
    if intake.names[0] in (cell.strip('"') for cell in _cells(texts[0])):  # a table, after all
        texts, notes = new_texts(source, intake)
    return texts, None, notes


def _cells(line: str) -> list[str]:
    return line.translate(str.maketrans(",;|", "\t\t\t")).split("\t")
