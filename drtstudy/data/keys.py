"""Keys that tell rows apart by their content, wherever they stand and however they were saved."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

ROUGH_BITS, FINE_BITS = 10, 24  # of a fraction: about three digits, and seven
TOLD_APART = 0.99  # of the distinct rows
BLOCK_ROWS = 1024


def keys_of(rows: np.ndarray | list[Path]) -> np.ndarray:
    """Of rows of numbers, or of texts, files or files' bytes. Stored studies depend on them."""
    if not isinstance(rows, np.ndarray) or rows.dtype.kind in "OU":
        items = rows.ravel() if isinstance(rows, np.ndarray) else rows
        return _hashed(map(_content, items))
    return _of_numbers(rows, None)


def rough_keys(x: np.ndarray) -> np.ndarray:
    """For a table, whose fractions a spreadsheet rounds. As few digits count as tell rows apart."""
    if x.dtype == object:
        return keys_of(x)
    rough, fine = _of_numbers(x, ROUGH_BITS), _of_numbers(x, FINE_BITS)
    return rough if len(np.unique(rough)) >= TOLD_APART * len(np.unique(fine)) else fine


def joined_keys(*parts: np.ndarray) -> np.ndarray:
    """One key for each row, from several."""
    return _hashed(row.tobytes() for row in np.stack([p.astype("<u8") for p in parts], axis=1))


def places_among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Where `others` first has each of the keys, or −1."""
    distinct, first = np.unique(others, return_index=True)
    if not len(distinct):
        return np.full(len(keys), -1)
    nearest = np.searchsorted(distinct, keys).clip(max=len(distinct) - 1)
    return np.where(distinct[nearest] == keys, first[nearest], -1)


def _content(item: object) -> bytes:
    if not isinstance(item, Path):
        return item if isinstance(item, bytes) else str(item).encode(errors="replace")
    try:
        return item.read_bytes()
    except OSError:  # which its reader reports
        return bytes(item)


def _of_numbers(x: np.ndarray, bits: int | None) -> np.ndarray:
    blocks = np.split(x, range(BLOCK_ROWS, len(x), BLOCK_ROWS))
    return _hashed(row.tobytes() for block in blocks for row in _rounded(block, bits))


def _rounded(block: np.ndarray, bits: int | None) -> np.ndarray:
    """Whole numbers stay exact, since they may be counts or codes."""
    values = block.astype("<f8")
    if bits:
        fractions, exponents = np.frexp(values)
        coarse = np.ldexp((fractions * 2**bits).round(), exponents - bits)
        values = np.where(values == values.round(), values, coarse)
    return np.where(np.isnan(values), np.nan, values + 0.0)  # with one kind of NaN and of 0


def _hashed(contents: Iterable[bytes]) -> np.ndarray:
    digests = b"".join(hashlib.sha256(content).digest()[:8] for content in contents)
    return np.frombuffer(digests, "<u8")
