"""How messages about data quote and list a user's text."""

import os
import unicodedata
from collections.abc import Iterable


def quoted(text: object) -> str:
    """Short, and without control characters that a terminal would obey."""
    shown = str(text) if len(str(text)) <= 60 else f"{str(text)[:60]}…"
    return '"' + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown) + '"'


def listed(items: Iterable[object], most: int = 5, quote: bool = True) -> str:
    items = list(items)
    shown = ", ".join(quoted(item) if quote else str(item) for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def as_text(name: str) -> str:
    """A file's name, spelled the same on any system, and fit for JSON whatever its bytes."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))
