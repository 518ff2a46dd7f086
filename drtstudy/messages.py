"""How messages quote and list a user's text, and suggest what was meant."""

import difflib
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


def nearest(word: str, names: Iterable[str]) -> str | None:
    lowered = {name.lower(): name for name in names}
    close = difflib.get_close_matches(word.lower(), lowered, n=1)
    return lowered[close[0]] if close else None


def did_you_mean(word: str, names: Iterable[str]) -> str:
    """The nearest of the valid names or, when none is near, all of them."""
    names = list(names)
    close = nearest(word, names)
    return f"Did you mean {close}?" if close else f"Use one of: {', '.join(names)}."
