"""Finds samples with next to nothing in them.

Filled gaps and empty pages lie near the middle of the data, and so near every example. No threshold
on the distance turns them away.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from drtstudy.data.preprocess import Preprocessor
from drtstudy.data.schema import Backbone
from drtstudy.data.tfidf import _vectoriser
from drtstudy.inputs.backbones.features import encoder_of
from drtstudy.inputs.images.decoding import pixels
from drtstudy.inputs.new_rows import AS_FOUND
from drtstudy.settings.data import DataOptions

if TYPE_CHECKING:
    from drtstudy.models.model import Model

BLOCK_ROWS = 256
MOST_EXAMPLES = 2000
WIDE = 64  # so many equal numbers are a flat image or an empty bag of words, and no coincidence
FAINT = 3.0  # of 255: the contrast that a scanner's noise gives an empty page
THUMBNAIL = (64, 64)


def blank_rows(
    model: "Model", x: np.ndarray, given: Any, options: DataOptions = AS_FOUND
) -> np.ndarray:
    """`x` is what the model's reader made of `given`."""
    about = model.description
    if not len(x):
        return np.zeros(0, bool)
    if backbone := about.intake.backbone:  # whose features do not show it
        items = x if x.dtype == object else replace(model.reader, tuned=True).read(given, options).x
        if items.dtype == object:
            return np.concatenate([_blank_items(some[:, 0], backbone) for some in _blocks(items)])
    return content(x, about.shape, model.preprocessor) <= about.least_content


def least_content(x: np.ndarray, shape: Sequence[int], preprocessor: Preprocessor) -> float:
    """Half of what nearly all of these real samples have. It is infinite if all are empty."""
    found = content(x[:: max(1, len(x) // MOST_EXAMPLES)], shape, preprocessor)
    return float(np.quantile(found[found > 0], 0.01)) / 2 if found.any() else np.inf


def content(x: np.ndarray, shape: Sequence[int], preprocessor: Preprocessor) -> np.ndarray:
    """An image's contrast, or the share of a text or a row that the model can make use of."""
    if not len(x):
        return np.zeros(0)
    if preprocessor.terms is not None:
        return _known_share(x[:, 0], preprocessor.terms)
    if len(shape) == 3:
        return np.concatenate([_contrast(block, shape[0]) for block in _blocks(x)])
    return np.concatenate([_filled_share(block, preprocessor.levels) for block in _blocks(x)])


def _blocks(x: np.ndarray) -> list[np.ndarray]:
    return np.split(x, range(BLOCK_ROWS, len(x), BLOCK_ROWS))


def _blank_items(items: np.ndarray, backbone: Backbone) -> np.ndarray:
    if not backbone.text:
        return _contrast(pixels(list(items), THUMBNAIL), 3) <= FAINT
    tokenizer = encoder_of(backbone).tokenizer
    tokens = tokenizer(list(items), add_special_tokens=False, truncation=True)["input_ids"]
    unknown = tokenizer.unk_token_id
    known = (tokenizer.decode([token for token in each if token != unknown]) for each in tokens)
    return np.array([not any(map(str.isalnum, text)) for text in known])


def _known_share(texts: np.ndarray, terms: np.ndarray) -> np.ndarray:
    known, pieces_of = set(json.loads(terms.tobytes())), _vectoriser().build_analyzer()
    shares = np.zeros(len(texts))
    for row, text in enumerate(texts):
        if any(map(str.isalnum, text)):
            shares[row] = np.mean([piece in known for piece in pieces_of(text)])
    return shares


def _contrast(x: np.ndarray, channels: int) -> np.ndarray:
    """The standard deviation of the pixels in the channel where it is largest."""
    values = np.ma.masked_invalid(x.reshape(len(x), channels, -1).astype(np.float64))
    from_darkest = values - values.min(axis=2, keepdims=True)  # so that a plain image gets just 0
    return from_darkest.std(axis=2).filled(0).max(axis=1)


def _filled_share(x: np.ndarray, levels: np.ndarray | None) -> np.ndarray:
    """A category that the model does not know tells it as little as a gap."""
    filled = ~np.isnan(x)
    if levels is not None:
        for column in np.unique(levels[:, 0]).astype(int):
            filled[:, column] = np.isin(x[:, column], levels[levels[:, 0] == column, 1])
    if x.shape[1] >= WIDE:
        filled[(x == x[:, :1]).all(axis=1)] = False
    return filled.mean(axis=1)
