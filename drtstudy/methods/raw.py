"""No learning: nearest neighbours on the preprocessed input."""

from __future__ import annotations

from dataclasses import dataclass

from drtstudy.methods.base import Method


@dataclass(frozen=True)
class Raw(Method):
    learns = False
    quick = True
