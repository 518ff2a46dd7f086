"""The modules that only measures use, each imported when one of its names is first used."""

from typing import TYPE_CHECKING

from drtstudy.lazy import Deferred

__all__ = ["attacks", "backbone", "confidence", "input_space", "neighbours", "pairs"]

if TYPE_CHECKING:
    from drtstudy import attacks
    from drtstudy.data import input_space, pairs
    from drtstudy.models import confidence
    from drtstudy.models.heads import neighbours
    from drtstudy.models.stages import backbone
else:
    attacks = Deferred("drtstudy.attacks")
    backbone = Deferred("drtstudy.models.stages.backbone")
    input_space = Deferred("drtstudy.data.input_space")
    pairs = Deferred("drtstudy.data.pairs")
    confidence = Deferred("drtstudy.models.confidence")
    neighbours = Deferred("drtstudy.models.heads.neighbours")
