"""The names of classes as texts, which can then be examples of their own classes."""

import re
from collections.abc import Sequence

WORDED_SHARE = 0.8
_WORD = re.compile(r"[^\W\d_]{3,}|[\u3040-\u9fff]{2,}")


def in_words(name: str) -> str:
    """`card_lost`, `card-lost` and `CardLost` all become words apart."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|[_./-]+", " ", name.removeprefix("__label__"))
    return " ".join(apart.split())


def are_words(names: Sequence[str]) -> bool:
    """Whether words tell the names apart, unlike `class_1` and `class_2`, or `A` and `B`."""
    worded = {tuple(_WORD.findall(in_words(name).lower())) for name in names} - {()}
    return len(worded) >= WORDED_SHARE * len(names)
