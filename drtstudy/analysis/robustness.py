"""What a study's results say of its stresses: their sizes, their curves, and what to distrust."""

from collections.abc import Iterator

import numpy as np

from drtstudy.data.schema import InputSchema
from drtstudy.ledger.header import Header
from drtstudy.ledger.records import DRIFT
from drtstudy.ledger.status import CellStatus
from drtstudy.measures.base import Measure
from drtstudy.measures.stresses.attack import GRADIENT_FREE
from drtstudy.measures.stresses.measure import StressMeasure
from drtstudy.study.extras import StressPlan, extra_of

NORMS = {"l2": "ℓ2", "linf": "ℓ∞"}


def levels(plan: StressPlan, certified: bool = False) -> list[StressMeasure]:
    """Its measures, the mildest first."""
    found = [
        measure
        for measure in plan.measures().values()
        if isinstance(measure, StressMeasure) and measure.level.certified == certified
    ]
    return found[::-1] if plan.stress.mildest else found


def unit_length(header: Header, dataset: str, plan: StressPlan) -> tuple[float, str] | None:
    """For a size in `neighbour` units: how long one is, and words for that length's own unit."""
    facts = header.data[dataset]
    if (length := plan.stress.length) is None or length[1] != "neighbour":
        return None
    pixels, features = len(facts.shape) > 1, InputSchema.from_json(facts.intake).backbone
    unit = "pixel values" if pixels else "features" if features else "standardised columns"
    return facts.neighbour[length[0]], f"{NORMS[length[0]]} length in {unit}"


def size_in_words(header: Header, dataset: str, measure: Measure) -> str:
    """Such as `ℓ2 length 1.58`. Empty unless the name alone hides it."""
    if not isinstance(measure, StressMeasure) or not measure.level.size:
        return ""
    plan = header.study.dataset(dataset).extras[measure.level.name]
    assert isinstance(plan, StressPlan)
    if not (plan.stress.length and (unit := unit_length(header, dataset, plan))):
        return ""
    return f"{NORMS[plan.stress.length[0]]} length {measure.level.size * unit[0]:.3g}"


def gradient_free(found: CellStatus, measure: str, validation: bool = False) -> bool:
    """Whether its figure under this attack, by default the test one, rests on decisions alone."""
    counted = (r for s in found.splits for r in s.replicates or filter(None, [s.best]))
    return not measure.endswith("/certified") and any(
        f"{extra_of(measure)}/{'val_' * (validation or r.spec.phase == 'search')}{GRADIENT_FREE}"
        in r.facts
        for r in counted
    )


def stress_remarks(header: Header, found: CellStatus) -> Iterator[str]:
    extras = header.study.dataset(found.cell.dataset).extras
    for name in (name for name in extras if gradient_free(found, name)):
        yield (
            f"The gradients are absent or masked, so {name} fell back on decisions alone. Its "
            "figures may be far too high, and are not comparable with the others'"
        )
    drifts = [r.facts.get(f"{name}/{DRIFT}", 0) for r in found.records for name in extras]
    if (drift := np.max(drifts, initial=0)) > 0.002:
        yield (
            "Models that were scored later did not repeat their clean accuracy, by up to "
            f"{100 * drift:.1f} points, as can happen on other hardware"
        )
