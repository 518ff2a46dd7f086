"""Writes a commented study file. A user's text stays text in it, whatever it holds."""

import math
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from drtstudy.messages import quoted

WIDTH = 100
COMMENT_COLUMN = 28


@dataclass(frozen=True)
class Entry:
    key: str
    value: Any  # a list of entries is a section
    why: str = ""


def as_yaml(heading: Iterable[str], paragraphs: Iterable[list[Entry]]) -> str:
    wrapper = textwrap.TextWrapper(WIDTH, "# ", "#   ", break_on_hyphens=False)
    comments = [line for text in heading for line in wrapper.wrap(_shown(text))]
    blocks = [comments, *(list(_lines(entries, "")) for entries in paragraphs)]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def as_dict(entries: Iterable[Entry]) -> dict[str, Any]:
    return {e.key: as_dict(e.value) if _is_section(e.value) else e.value for e in entries}


def _is_section(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Entry)


def _lines(entries: list[Entry], indent: str) -> Iterator[str]:
    for entry in entries:
        section = _is_section(entry.value)
        line = f"{indent}{entry.key}:" + ("" if section else f" {_flow(entry.value)}")
        yield f"{line:{COMMENT_COLUMN}}  # {_shown(entry.why)}" if entry.why else line
        if section:
            yield from _lines(entry.value, indent + "  ")


def _flow(value: object) -> str:
    one_line: dict[str, Any] = {"default_flow_style": True, "sort_keys": False, "width": math.inf}
    text = yaml.safe_dump([value], allow_unicode=True, **one_line).strip()
    # Unless escaped, odd spaces and curly quotes are tidied away when the file is read.
    if not text.isprintable() or "“" in text or "‘" in text:
        text = yaml.safe_dump([value], default_style='"', **one_line).strip()
    return text[1:-1]  # outside a list, a lone value would end its document with "..."


def _shown(text: str) -> str:
    """A line break would end a comment."""
    return quoted(text, most=None)[1:-1]
