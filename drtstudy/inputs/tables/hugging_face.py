"""What Hugging Face's `datasets` declares about a table's columns, in its Arrow schema."""

import json
from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from drtstudy.errors import InputError
from drtstudy.inputs.tables.table import holds_pictures, tidy
from drtstudy.messages import quoted

NO_LABEL = -1


def with_features(origin: str, table: pa.Table) -> tuple[pa.Table, list[str]]:
    """The table with those declarations in its columns' types, and its columns of classes."""
    features = _features(origin, table.schema)
    labels = []
    for position, name in enumerate(table.column_names):
        column = table[position]
        feature = features.get(name)
        kind = feature.get("_type") if isinstance(feature, dict) else None
        if kind == "ClassLabel" and pa.types.is_integer(column.type):
            column = _classes(f"{origin}: column {quoted(name)}", column, feature)
            labels.append(name)
        elif kind not in (None, "Image") and holds_pictures(column):
            column = pc.make_struct(column, field_names=[str(kind)])  # audio is stored alike
        else:
            continue
        table = table.set_column(position, name, column)
    return table, labels


def _features(origin: str, schema: pa.Schema) -> dict[str, Any]:
    stored = (schema.metadata or {}).get(b"huggingface", b"{}")
    try:
        return dict(json.loads(stored).get("info", {}).get("features") or {})
    except (ValueError, TypeError, AttributeError):
        raise InputError(
            f"{origin}: its Hugging Face metadata is damaged. Save it again."
        ) from None


def _classes(place: str, codes: pa.ChunkedArray, feature: Any) -> pa.ChunkedArray:
    """Classes go by their names, since two files may number them differently."""
    codes = codes.cast(pa.int64())
    codes = pc.if_else(pc.equal(codes, NO_LABEL), None, codes)
    names = [tidy(str(name)) for name in feature.get("names") or []]
    if names == [str(code) for code in range(len(names))]:  # digits, or no names at all
        return pc.dictionary_encode(codes)
    uses = Counter(names)  # ImageNet has two classes called crane
    names = [
        name if name and uses[name] == 1 else f"{name} ({code})".strip()
        for code, name in enumerate(names)
    ]
    try:
        return pc.dictionary_encode(pc.take(pa.array(names), codes))
    except pa.ArrowIndexError:
        raise InputError(f"{place} has a number that none of its {len(names)} names has.") from None
