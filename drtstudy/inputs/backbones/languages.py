"""Whether a backbone can read a user's texts, and which one to suggest for them."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from drtstudy.data.schema import Backbone
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.features import TEXTS_TOGETHER, encoder_of
from drtstudy.messages import listed

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

LOST_LETTERS = 0.25  # a text that loses a larger share of its letters is unreadable
STRAY_TEXTS = 0.01  # this share of them may be, as in any large collection
JUDGED_CHARACTERS = 500  # at the start of each text

Texts = Sequence[str] | np.ndarray


def check_readable(origin: str, backbone: Backbone, texts: Texts) -> None:
    """Texts that become unknown tokens all get about the same features."""
    places = unreadable(backbone, texts)
    if len(places) <= STRAY_TEXTS * len(texts):
        return
    words = [*dict.fromkeys(texts[places[0]][:JUDGED_CHARACTERS].split())]
    unknown = [words[place] for place in unreadable(backbone, words)] or words
    remedy = f"Use a multilingual model, such as {MULTILINGUAL}, or"
    if MULTILINGUAL.partition("/")[2] in backbone.name:
        remedy = "Use a model of their language, or"
    raise InputError(
        f"{origin}: {backbone.name} cannot read {len(places):,} of {len(texts):,} texts. In text "
        f"{places[0] + 1:,}, it makes the unknown token {encoder_of(backbone).tokenizer.unk_token} "
        f"of {listed(unknown, 3)}. {remedy} leave data.backbone out, since TF-IDF reads any script."
    )


def unreadable(backbone: Backbone, texts: Texts) -> list[int]:
    """Their places."""
    encoder, places = encoder_of(backbone), []
    for start in range(0, len(texts), TEXTS_TOGETHER):
        some = [text[:JUDGED_CHARACTERS] for text in texts[start : start + TEXTS_TOGETHER]]
        for place, (text, read) in enumerate(zip(some, encoder.as_read(some), strict=True), start):
            # Emoji count only in a text that has nothing else.
            kinds = "L" if _characters(text, "L") else "NS"
            if len(_characters(read, kinds)) < (1 - LOST_LETTERS) * len(_characters(text, kinds)):
                places.append(place)
    return places


def suggested_backbone(texts: Texts) -> str:
    """Completes "add --backbone". The letters can rule English out, but cannot prove it."""
    sample = texts[:: max(1, len(texts) // TEXTS_TOGETHER)]
    letters = (_characters(text[:JUDGED_CHARACTERS], "L") for text in sample)
    foreign = sum(sum(not c.isascii() for c in own) > LOST_LETTERS * len(own) for own in letters)
    if foreign > STRAY_TEXTS * len(sample):
        return MULTILINGUAL
    return f"{ENGLISH} for English, or else {MULTILINGUAL}"


def _characters(text: str, kinds: str) -> list[str]:
    """Those whose Unicode category starts with one of `kinds`, however they were composed."""
    decomposed = unicodedata.normalize("NFKD", text)
    return [c for c in decomposed if unicodedata.category(c)[0] in kinds]
