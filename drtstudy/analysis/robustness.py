"""What a study's results say of its stresses: their sizes, their curves, and what to distrust."""

from collections.abc import Collection

from drtstudy.ledger.records import DRIFT
from drtstudy.ledger.status import CellStatus
from drtstudy.measures.base import Measure
from drtstudy.measures.stresses.attack import GRADIENT_FREE
from drtstudy.measures.stresses.measure import AdmittedMeasure, StressMeasure
from drtstudy.study.extras import StressPlan, extra_of


def levels(
    plan: StressPlan, certified: bool = False, admitted: bool = False
) -> list[StressMeasure]:
    """Its measures of one kind, the mildest first."""
    found = [
        measure
        for measure in plan.measures().values()
        if isinstance(measure, StressMeasure)
        and measure.level.certified == certified
        and isinstance(measure, AdmittedMeasure) == admitted
    ]
    return found[::-1] if plan.stress.mildest else found


def gradient_free(found: CellStatus, measure: str, validation: bool = False) -> bool:
    """Whether its figure under this attack, by default the test one, rests on decisions alone."""
    counted = (r for s in found.splits for r in s.replicates or filter(None, [s.best]))
    return not measure.endswith("/certified") and any(
        f"{extra_of(measure)}/{'val_' * (validation or r.spec.phase == 'search')}{GRADIENT_FREE}"
        in r.facts
        for r in counted
    )


def unstressed(measure: Measure) -> str:
    """The measure that a stress would equal if it changed nothing."""
    if isinstance(measure, AdmittedMeasure):
        return "open_set_rate"
    return "balanced_accuracy" if measure.per_class else "accuracy"


def drift(found: CellStatus, extras: Collection[str]) -> float:
    """The most by which a model that was scored later missed its own clean accuracy."""
    drifts = (r.facts.get(f"{name}/{DRIFT}", 0) for r in found.records for name in extras)
    return max(drifts, default=0)
