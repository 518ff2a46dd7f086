"""The modules that only measures use, each imported when one of its names is first used."""

from typing import TYPE_CHECKING

from drtstudy.lazy import Deferred

__all__ = ["attacks", "confidence", "neighbours", "pairs"]

if TYPE_CHECKING:
    from drtstudy import attacks
    from drtstudy.data import pairs
    from drtstudy.models import confidence
    from drtstudy.models.heads import neighbours
else:
    attacks = Deferred("drtstudy.attacks")
    pairs = Deferred("drtstudy.data.pairs")
    confidence = Deferred("drtstudy.models.confidence")
    neighbours = Deferred("drtstudy.models.heads.neighbours")
