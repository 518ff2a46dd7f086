"""Seeds and identifiers that depend on names alone, never on order, time or process."""

import hashlib
import json


def digest(*names: object) -> str:
    """Sixteen hex digits that identify any JSON-like values. Stored folders depend on it."""
    return hashlib.sha256(json.dumps(names, sort_keys=True).encode()).hexdigest()[:16]


def seed_for(*names: object) -> int:
    """A 32-bit seed, the widest that numpy, torch and Optuna all take."""
    return int(digest(*names)[:8], 16)
