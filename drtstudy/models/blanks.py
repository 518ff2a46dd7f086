"""Finds samples with next to nothing in them.

Filled gaps and empty pages lie near the middle of the data, and so near every example. No threshold
on the distance turns them away.
"""

from collections.abc import Sequence

import numpy as np

from drtstudy.data.schema import Backbone
from drtstudy.inputs.backbones.features import encoder_of
from drtstudy.inputs.images.decoding import pixels
from drtstudy.models.description import Description
from drtstudy.models.stages.chain import Chain
from drtstudy.models.stages.encode import known_levels
from drtstudy.models.stages.tfidf import Tfidf

BLOCK_ROWS = 256
MOST_EXAMPLES = 2000
WIDE = 64  # so many equal numbers are a flat image or an empty bag of words, and no coincidence
FAINT = 3.0  # of 255: the contrast that a scanner's noise gives an empty page
THUMBNAIL = (64, 64)


def blank_rows(x: np.ndarray, about: Description, stages: Chain, least: float) -> np.ndarray:
    """`x` is what the model's reader gives. A sample with no more content than `least` is blank."""
    backbone = about.intake.backbone
    if backbone and x.dtype == object:  # whose features would not show it
        return np.concatenate([_blank_items(some[:, 0], backbone) for some in _blocks(x)])
    return content(x, about.shape, stages) <= least


def least_content(x: np.ndarray, shape: Sequence[int], stages: Chain) -> float:
    """Half of what nearly all of these real samples have. It is infinite if all are empty."""
    found = content(x[:: max(1, len(x) // MOST_EXAMPLES)], shape, stages)
    return float(np.quantile(found[found > 0], 0.01)) / 2 if found.any() else np.inf


def content(x: np.ndarray, shape: Sequence[int], stages: Chain) -> np.ndarray:
    """An image's contrast, or the share of a text or a row that the model can make use of."""
    if not len(x):
        return np.zeros(0)
    tfidf = stages.find(Tfidf)
    if tfidf:
        return tfidf.known_share(x[:, 0])
    if len(shape) == 3:
        return np.concatenate([_contrast(block, shape[0]) for block in _blocks(x)])
    return np.concatenate([_filled_share(block, known_levels(stages)) for block in _blocks(x)])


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
