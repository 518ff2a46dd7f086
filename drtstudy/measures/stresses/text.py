"""Slips in texts. They are made once, so that every method and replicate meets the same ones."""

from __future__ import annotations

import random
import re
from dataclasses import dataclass

from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.stresses.base import Level, Stress, StressOutcome, sizes

_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_BESIDE = {
    key: row[max(0, place - 1) : place] + row[place + 1 : place + 2]
    for row in (*_KEYBOARD, *map(str.upper, _KEYBOARD))
    for place, key in enumerate(row)
}
# Scripts without spaces. Two characters of the first stand for a word, and four of the second.
_CHINESE_JAPANESE = r"\u3040-\u30ff\u3400-\u9fff"
_THAI_TO_KHMER = r"\u0e00-\u109f\u1780-\u17ff"  # with Lao, Tibetan and Burmese
_WORD = re.compile(
    rf"(?:[{_CHINESE_JAPANESE}]{{1,2}}|[{_THAI_TO_KHMER}]{{1,4}}"
    rf"|[^\s{_CHINESE_JAPANESE}{_THAI_TO_KHMER}]+)\s*"
)


@dataclass(frozen=True, eq=False)
class Rewriting(Stress):
    needs = "texts"

    def rewritten(self, text: str, size: float, rng: random.Random) -> str:
        """It draws the same at every size, so a larger size keeps a smaller one's changes."""
        raise NotImplementedError

    def outcome(self, on: Evaluation, level: Level) -> StressOutcome | None:
        pool = on.pools.rewritten(level.name, level.size or 0.0, on.pool)
        return StressOutcome.of(on, on.points_of(pool))


@dataclass(frozen=True, eq=False)
class Typos(Rewriting):
    size_label = "share of the letters"

    size: list[float] = sizes(
        "The chance that a letter is dropped, doubled, swapped with the one before, or replaced by "
        "the key beside it.",
        1,
    )

    def rewritten(self, text: str, size: float, rng: random.Random) -> str:
        typed: list[str] = []
        for letter in text:
            chance, kind, side = rng.random(), int(4 * rng.random()), rng.random()
            if chance >= size or not letter.isalpha():
                typed.append(letter)
            elif kind == 0 and typed and typed[-1] != letter:
                typed.insert(-1, letter)
            elif kind == 1 and (keys := _BESIDE.get(letter)):
                typed.append(keys[int(side * len(keys))])
            elif kind != 2:
                typed += [letter, letter]
        return "".join(typed)


@dataclass(frozen=True, eq=False)
class DroppedWords(Rewriting):
    size_label = "share of the words"

    size: list[float] = sizes("The chance that a word is left out. One word always stays.", 1)

    def rewritten(self, text: str, size: float, rng: random.Random) -> str:
        words = _WORD.findall(text)
        chances = [rng.random() for _ in words]
        least = min(size, max(chances, default=0))
        kept = [word for word, chance in zip(words, chances, strict=True) if chance >= least]
        return text if len(kept) == len(words) else " ".join("".join(kept).split())
