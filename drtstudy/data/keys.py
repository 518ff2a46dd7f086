"""Keys that tell rows apart by their content, wherever they stand and however they were saved."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

KEPT_BITS = 20  # of a fraction: about six digits, which any spreadsheet keeps
BLOCK_ROWS = 1024


def keys_of(rows: np.ndarray | list[Path]) -> np.ndarray:
    """Of rows of numbers, or of texts, files or files' bytes. Stored studies depend on them."""
    if not isinstance(rows, np.ndarray) or rows.dtype.kind in "OU":
        items = rows.ravel() if isinstance(rows, np.ndarray) else rows
        return _hashed(map(_content, items))
    blocks = np.split(rows, range(BLOCK_ROWS, len(rows), BLOCK_ROWS))
    return _hashed(row.tobytes() for block in blocks for row in _rounded(block))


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


def _rounded(block: np.ndarray) -> np.ndarray:
    """Whole numbers stay exact, since they may be counts or codes."""
    values = block.astype("<f8")
    if block.dtype.kind != "f":
        return values
    fractions, exponents = np.frexp(values)
    coarse = np.ldexp((fractions * 2**KEPT_BITS).round(), exponents - KEPT_BITS)
    exact = values == values.round()
    return np.where(np.isnan(values), np.nan, np.where(exact, values, coarse) + 0.0)


def _hashed(contents: Iterable[bytes]) -> np.ndarray:
    digests = b"".join(hashlib.sha256(content).digest()[:8] for content in contents)
    return np.frombuffer(digests, "<u8")
