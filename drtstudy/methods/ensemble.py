"""A weighted mean of the probabilities of the study's other methods."""

from __future__ import annotations

from dataclasses import dataclass

from drtstudy.methods.base import Method
from drtstudy.settings.declare import Setting


@dataclass(frozen=True)
class Ensemble(Method):
    classifies = True
    mixes = True

    @classmethod
    def shared_settings(cls) -> dict[str, Setting]:
        return {}

    @property
    def linear(self) -> bool:
        return False
