"""fastText's lines, such as `__label__billing why was I charged twice`."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from drtstudy.inputs.packed import first_lines
from drtstudy.inputs.tables.frames import from_arrow
from drtstudy.inputs.tables.table import Table

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")
# In a CSV or TSV file that kept the prefix, a separator stands beside the label.
_LINE = re.compile(r"^__label__[^\s,;|]+ |[^\s,;|] +__label__\S+$")


def is_fasttext(path: Path) -> bool:
    lines = first_lines(path)[:50]
    return sum(bool(_LINE.search(line)) for line in lines) > len(lines) / 3


def fasttext_table(origin: str, text: str) -> Table:
    """A line without a label is a row without one."""
    lines = text.rstrip().split("\n")
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    lines = [lines[number - 1] for number in numbers]
    labels = pa.array([_LABEL.findall(line) for line in lines], pa.list_(pa.string()))
    texts = [_LABEL.sub("", line) for line in lines]
    table = from_arrow(origin, pa.table({"label": labels, "text": texts}))
    # It writes every class as a word, even one that is a number.
    return dataclasses.replace(table, rows=np.array(numbers), types={}, text_name="text")
