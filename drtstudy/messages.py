"""How messages quote and list a user's text, suggest what was meant, and hide secrets."""

import difflib
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote


def quoted(text: object, most: int | None = 60) -> str:
    """Short, and without control characters that a terminal would obey."""
    shown = f"{str(text)[:most]}…" if most and len(str(text)) > most else str(text)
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


def without_credentials(text: str, uri: str | None = None) -> str:
    """`text` with the user, password and query of every URI in it left out.

    The password of `uri` goes also where it stands alone, as in a parser's complaint.
    """
    if uri and (secret := re.search(r"://[^:/]*:(.+)@", uri)):
        text = text.replace(secret[1], "…").replace(unquote(secret[1]), "…")
    text = re.sub(r"(?<=://)(?!/)\S*@", "", text)
    return re.sub(r"(://[^\s?]*)\?\S*", r"\1", text)


def natural_order(name: str) -> list[str | int]:
    """A key that puts 2.png before 10.png."""
    parts = re.split(r"([0-9]+)", as_text(name).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def plain(text: str) -> str:
    """Without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def lookalikes(values: Iterable[str]) -> list[list[str]]:
    """The sets of words that are the same when they are `plain`."""
    spellings = defaultdict(set)
    for value in values:
        spellings[plain(value) if any(c.isalpha() for c in value) else value].add(value)
    return [sorted(found) for found in spellings.values() if len(found) > 1]
