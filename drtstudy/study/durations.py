"""A time as people write it."""

import re

SECONDS = {"h": 3600, "m": 60, "s": 1}
EXAMPLES = "90s, 2m or 1h30m"
_PART = r"(\d{1,9}(?:\.\d+)?) ?(h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?) ?"


def seconds_in(text: str) -> float | None:
    """None unless it is a time above 0. A bare number is seconds."""
    text = text.strip().lower()
    text += "s" if re.fullmatch(r"[\d.]+", text) else ""
    if not re.fullmatch(f"(?:{_PART})+", text):
        return None
    return sum(float(count) * SECONDS[unit[0]] for count, unit in re.findall(_PART, text)) or None
