"""A table with a label column, as a study's rows."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from drtstudy.data.schema import Column, InputSchema, TableLayout
from drtstudy.errors import InputError
from drtstudy.inputs.labels import check_classes, is_fraction, several_labels
from drtstudy.inputs.rows import POOL_WORDS, POOLS, Rows, Unlabelled, with_test_pool
from drtstudy.inputs.tables.classes import label_position, labels_in
from drtstudy.inputs.tables.features import aligned, feature_rows, locate
from drtstudy.inputs.tables.keys import keyed
from drtstudy.inputs.tables.label_column import with_label_column
from drtstudy.inputs.tables.numbers import NumberReader, readings
from drtstudy.inputs.tables.pictures import image_names, listed_images
from drtstudy.inputs.tables.roles import (
    ADDED_COLUMNS,
    CHOSEN_BY,
    Kind,
    declared_categories,
    guess_label,
    is_free_text,
    kind_of,
    names_a_group,
    names_a_subject,
    why_useless,
)
from drtstudy.inputs.tables.sheets import marked_random, with_sheet_labels
from drtstudy.inputs.tables.table import Table, holds_pictures
from drtstudy.messages import listed, lookalikes, plain, quoted
from drtstudy.settings.data import NO_UNLABELLED, DataOptions

_NO_FEATURE = {"empty": "empty", "date": "dates", "split": "a split", "image": "image paths"}


def expected_names(options: DataOptions) -> list[str]:
    named = (options.label, options.group, options.split_column, options.image, options.text)
    return [*filter(None, named), *options.ignore, *options.keep, *options.categorical]


def labelled_rows(table: Table, options: DataOptions, folder: Path) -> Rows:
    """Paths in the table start from `folder`. The source's own test rows decide nothing here."""
    if len(table.rows) == 1 and table.header is None:
        raise InputError(f"{table.origin} has no rows of data below its first row.")
    if options.labels:
        table, position = with_label_column(table, options)
        table = with_sheet_labels(table, position, options)
        options = dataclasses.replace(options, label=table.names[position])
    group, split, image, text = (
        _position(table, options, key) for key in ("group", "split_column", "image", "text")
    )
    lists = {
        key: {p for name in getattr(options, key) for p in table.require_all(name, f"data.{key}")}
        for key in ("ignore", "keep", "categorical")
    }
    added = {p for p, name in enumerate(table.names) if name in ADDED_COLUMNS}
    if len(added) > 1 or CHOSEN_BY in table.names:  # another alone may be the user's own
        lists["ignore"] |= added - lists["keep"]
    label = None if options.label is None else label_position(table, options.label, "data.label")
    if text is None and table.text_name:
        text = table.find(table.text_name)
    notes = list(table.notes)
    roles = {}
    if table.from_zero and label is not None and str(label + 1) == options.label:
        notes.append(f"Columns count from 1, so the label is the one that pandas calls {label}.")
    taken = {position for position in (label, group, split, image, text) if position is not None}
    splits = _split_columns(table, taken.union(*lists.values()), options.missing)
    if split is None and len(splits) == 1 and not (options.test or options.pairs):
        split = splits.pop()
        taken.add(split)
        roles["split_column"] = table.names[split]
        notes.append(f"Column {quoted(table.names[split])} is taken as data.split_column.")
    if split is None and splits:
        notes.append(
            f"Rows that {listed(table.names[p] for p in splits)} marks as test are trained on like "
            "any other. To hold them out, name one column as data.split_column."
        )
    if label is None:
        pools = None if split is None else with_test_pool(_pool_numbers(table, split), [])
        known = table.take(_deciding(table, pools))
        label = guess_label(known, taken | lists["ignore"], options.missing)
        notes.append(f"Column {quoted(table.names[label])} is taken as the label.")
    whole = keyed(table, options, label)
    table, labels, rest = _labelled(whole, label, lists["categorical"], notes)
    if split is not None:
        held_out = _pool_numbers(rest, split) > 0 if len(rest.rows) else rest.rows > 0
        notes += _left_out(rest.take(held_out))
        rest = rest.take(~held_out)
    if label not in lists["categorical"] | table.categories:
        remedy = ". If they are classes, list it under data.categorical"
        check_classes(table.origin, f"the label {quoted(table.names[label])}", labels, remedy)
    pools = None if split is None else _pools(table, split, notes)
    deciding = _deciding(table, pools)
    free = [p for p in range(len(table.columns)) if p not in {label, *taken, *lists["ignore"]}]
    judged = table.take(deciding)
    kinds = {
        p: "category" if p in lists["categorical"] else kind_of(judged, p, options.missing)
        for p in free
    }
    for position in declared_categories(judged, kinds, notes):
        kinds[position] = "category"
    roles["label"] = table.names[label]
    if image is None and text is None:
        image = _image_column(judged, kinds, folder)
    reader = NumberReader(table, options.decimal, options.missing)
    phrases = [p for p, k in kinds.items() if k == "category" and is_free_text(judged, p)]
    if image is None and text is None:
        x, columns, left_out = _features(reader, kinds, deciding, lists["keep"], notes)
        text = _text_column(table, phrases, columns, options, notes)
    if text is not None:
        x = table.text(text, verbatim=True)
        columns = [Column(table.names[text], text)]
        left_out = {p: "beside texts" for p in free if p != text}
        roles["text"] = table.names[text]
    elif image is not None:
        x = listed_images(table, image, folder)
        columns = [Column(table.names[image], image)]
        left_out = {p: "beside images" for p in free if p != image}
        roles["image"] = table.names[image]
    plain_columns = (p for p in left_out if kinds[p] not in ("image", "other"))
    trained_on = whole.take(np.isin(whole.rows, np.concatenate([judged.rows, rest.rows])))
    more_to_come = options.unlabelled not in (None, NO_UNLABELLED)
    likely = _likely_groups(trained_on, plain_columns, more_to_come) if group is None else []
    notes += _omissions(table, left_out, likely)
    notes += _lookalikes(table, [c.position for c in columns if c.categorical])
    if not columns:
        raise InputError(" ".join([f"{table.origin} has no column to learn from.", *notes]))
    layout = TableLayout(
        columns,
        len(table.columns),
        label,
        bool(table.header),
        options.missing,
        reader.decimal,
        label_name=table.names[label],
    )
    intake = InputSchema(layout, images=image is not None, label_type=table.types.get(label))
    if text is not None:
        intake = dataclasses.replace(intake, input_type="text")
    return Rows(
        table.origin,
        x,
        labels,
        _groups(table, group),
        pools,
        intake,
        notes,
        likely,
        roles,
        names=None if image is None else image_names(table, image),
        free_text=[table.names[p] for p in phrases if p != text],
        positions=table.positions,
        unlabelled=_unlabelled(rest, group, folder),
        keys=table.keys,
        marked=marked_random(table),
    )


def rows_like(table: Table, like: Rows, options: DataOptions, folder: Path) -> Rows:
    """A test file, whose columns are what the source's were."""
    layout = like.intake.table
    assert layout
    by_name = layout.named and table.header is not None
    table = aligned(table, layout)
    notes = list(table.notes)
    if not by_name and len(table.columns) != layout.width:
        raise InputError(
            f"{table.origin} has {len(table.columns)} columns, but {like.origin} {layout.width}."
        )
    label = label_position(table, like.roles["label"], "data.label") if by_name else layout.label
    group = _position(table, options, "group")
    # Texts that were classes in the source are so here.
    categorical = [label] if several_labels(like.labels) is not None else []
    table, labels, rest = _labelled(keyed_like(table, like, options), label, categorical, notes)
    notes += _left_out(rest)
    positions = locate(table, layout)
    if like.intake.text:
        x = table.text(positions[0], verbatim=True)
    elif like.intake.images:
        x = listed_images(table, positions[0], folder)
    else:
        reader = NumberReader(table, options.decimal, options.missing, layout.decimal)
        x = feature_rows(reader, layout.columns, positions)
        notes += reader.notes()
    intake = dataclasses.replace(like.intake, label_type=table.types.get(label))
    return Rows(
        table.origin,
        x,
        labels,
        _groups(table, group),
        intake=intake,
        notes=notes,
        names=image_names(table, positions[0]) if like.intake.images else None,
        positions=table.positions,
        keys=table.keys,
    )


def keyed_like(table: Table, like: Rows, options: DataOptions) -> Table:
    """So that a row which moves between this table and the source keeps its key."""
    return keyed(table, options, table.find(like.roles["label"]))


def _position(table: Table, options: DataOptions, key: str) -> int | None:
    """Of the column that this setting names, if it is set."""
    name = getattr(options, key)
    return None if name is None else table.require(name, f"data.{key}")


def _labelled(
    table: Table, position: int, categorical: Collection[int], notes: list[str]
) -> tuple[Table, np.ndarray, Table]:
    """The rows that have a label, their labels, and the other rows."""
    labels = labels_in(table, position, categorical)
    present = labels != ""
    if not present.any():
        name = quoted(table.names[position])
        raise InputError(f"{table.origin}: the label {name} is empty, or says that no row has one.")
    if doubtful := sorted({"?", "NA", "N/A", "#N/A", "NaN", "nan", "null"} & set(labels)):
        notes.append(f"{listed(doubtful)} counts as a class. Empty such cells if it is a gap.")
    return table.take(present), labels[present], table.take(~present)


def _left_out(held_out: Table) -> list[str]:
    rows = listed(held_out.rows, quote=False)
    return [f"Left out for having no label: row {rows}."] if rows else []


def _unlabelled(table: Table, group: int | None, folder: Path) -> Unlabelled | None:
    if not len(table.rows):
        return None
    return Unlabelled(dataclasses.replace(table, notes=[]), folder, _groups(table, group))


def _groups(table: Table, position: int | None) -> np.ndarray | None:
    if position is None:
        return None
    groups = table.text(position)
    alone = np.array([f"\n{table.origin}, row {row}" for row in table.rows], dtype=object)
    return np.where(groups == "", alone, groups)


def _split_columns(table: Table, taken: set[int], missing: list[str]) -> list[int]:
    firsts = ((p, column[0].as_py()) for p, column in enumerate(table.columns) if p not in taken)
    worded = (p for p, first in firsts if isinstance(first, str) and not readings(first))
    return [p for p in worded if kind_of(table, p, missing) == "split"]


def held_out_rows(table: Table, options: DataOptions) -> tuple[np.ndarray, list[str]]:
    """Marks those that a split column holds out. With that column's name, if there is one."""
    stated = _position(table, options, "split_column")
    found = [stated] if stated is not None else _split_columns(table, set(), options.missing)
    if len(found) != 1:
        return np.zeros(len(table.rows), bool), []
    return _pool_numbers(table, found[0]) > 0, [table.names[found[0]]]


def _deciding(table: Table, pools: np.ndarray | None) -> np.ndarray:
    """The rows outside the source's own test set."""
    if pools is None or (pools == POOLS.index("test")).all():
        return np.ones(len(table.rows), dtype=bool)
    return pools != POOLS.index("test")


def _pool_numbers(table: Table, position: int) -> np.ndarray:
    """With −1 for a word that names no pool."""
    values, places = table.texts(position)
    pools = np.array(
        [POOLS.index(POOL_WORDS[w]) if w in POOL_WORDS else -1 for w in map(plain, values)]
    )
    return pools[places]


def _pools(table: Table, position: int, notes: list[str]) -> np.ndarray:
    pools = _pool_numbers(table, position)
    unknown = pools < 0
    if unknown.any():
        problem = (
            ", but data.split_column takes only train, validation and test. "
            "If the column is no split, list it under data.ignore."
        )
        raise table.error(int(unknown.argmax()), position, problem)
    return with_test_pool(pools, notes)


def _image_column(table: Table, kinds: dict[int, Kind], folder: Path) -> int | None:
    """File names beside measurements or embeddings are ids, unless the files are there."""
    found = [position for position, kind in kinds.items() if kind == "image"]
    numbers = sum(kind == "number" for kind in kinds.values())
    if embedded := [p for p in found if holds_pictures(table.columns[p])]:
        found = embedded
    elif numbers > 1:
        first = {p: table.columns[p][0].as_py().replace("\\", "/") for p in found}
        found = [p for p in found if numbers < 8 and (folder / first[p]).is_file()]
    if len(found) > 1:
        raise InputError(
            f"{table.origin}: {listed(table.names[p] for p in found)} all hold images. "
            "Name one as data.image."
        )
    return found[0] if found else None


def _text_column(
    table: Table, phrases: list[int], columns: list[Column], options: DataOptions, notes: list[str]
) -> int | None:
    """The one column of free text, if there is no other feature or a backbone is set."""
    used = {column.position for column in columns}
    unused = [p for p in phrases if p not in used]
    kept = [p for p in phrases if p in used]
    if unused[1:] and (options.backbone or not columns):
        raise InputError(
            f"{table.origin}: {listed(table.names[p] for p in unused)} all hold free text. "
            "Name one as data.text."
        )
    if len(phrases) == 1 and (options.backbone or not columns):
        notes.append(f"Column {quoted(table.names[phrases[0]])} is taken as data.text.")
        return phrases[0]
    if kept:
        notes.append(
            f"Free text that is kept as a category: {listed(table.names[p] for p in kept)}. A new "
            "text matches no category, so it scores at chance. Name the column as data.text."
        )
    if unused:
        notes.append(
            f"To learn from {quoted(table.names[unused[0]])} instead, name it as data.text."
        )
    return None


def _features(
    reader: NumberReader,
    kinds: dict[int, Kind],
    deciding: np.ndarray,
    keep: set[int],
    notes: list[str],
) -> tuple[np.ndarray, list[Column], dict[int, str]]:
    table = reader.table
    left_out = {p: _NO_FEATURE[k] for p, k in kinds.items() if k in _NO_FEATURE and p not in keep}
    for position in kinds.keys() - keep:
        if table.header and not table.header[position]:  # an index, or remarks beside the table
            left_out[position] = "nameless"
    columns = [
        Column(table.names[position], position, kind not in ("number", "empty"))
        for position, kind in kinds.items()
        if position not in left_out
    ]
    # An id is often part number and part text, which must not be taken for a typing error.
    for place, column in enumerate(columns):
        if names_a_group(column.name) and column.position not in keep:
            values = set(table.text(column.position)[deciding])
            if not any(map(is_fraction, values)):
                columns[place] = Column(column.name, column.position, categorical=True)
    x = feature_rows(reader, columns, [column.position for column in columns])
    useful = []
    for place, column in enumerate(columns):
        reason = why_useless(table, column.position, x[deciding, place], column.categorical)
        if reason and column.position not in keep:
            left_out[column.position] = reason
        else:
            useful.append(place)
            if table.header:
                table.find(column.name)  # refuses a name that would not find its column again
    if commas := [table.names[position] for position in sorted(reader.comma_columns)]:
        notes.append(f"Read with decimal commas: {listed(commas)}.")
    x = x if len(useful) == len(columns) else x[:, useful]
    return x, [columns[place] for place in useful], dict(sorted(left_out.items()))


def _omissions(table: Table, left_out: dict[int, str], likely_groups: list[str]) -> list[str]:
    by_reason = defaultdict(list)
    for position, reason in left_out.items():
        by_reason[reason].append(table.names[position])
    notes = [f"Columns left out ({why}): {listed(names, 12)}." for why, names in by_reason.items()]
    return notes + [
        f"Rows share values of {quoted(name)}, but are not kept together by it. If they belong "
        "together, the scores are too good."
        for name in likely_groups
    ]


def _likely_groups(table: Table, positions: Iterable[int], more_to_come: bool) -> list[str]:
    """Subjects first, and then the largest groups. Any other id may repeat a little by accident.

    A subject with a single row here may have more in a second file.
    """
    found = []
    for position in positions:
        name = table.names[position]
        if not names_a_group(name):
            continue
        values = len(table.texts(position)[0])
        rows = len(table.rows)
        if 1 < values < (rows + more_to_come if names_a_subject(name) else 0.9 * rows):
            found.append((not names_a_subject(name), values, name))
    return [name for *_, name in sorted(found)]


def _lookalikes(table: Table, positions: Iterable[int]) -> list[str]:
    notes = []
    for position in positions:
        for alike in lookalikes(table.texts(position)[0])[:1]:
            notes.append(
                f"In column {quoted(table.names[position])}, {listed(alike)} differ only in case "
                "or punctuation, and count as different."
            )
    return notes
