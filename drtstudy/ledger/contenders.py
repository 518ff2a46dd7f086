"""Which cells of a split may still be its best. Only that split's validation scores enter.

So the test rows have no say in how many replicates a cell gets, and the tests on them stay valid.
"""

import math
from collections.abc import Mapping
from statistics import fmean

from drtstudy.ledger.header import Header
from drtstudy.ledger.records import Record
from drtstudy.study.cells import Cell
from drtstudy.study.extras import StressPlan, extra_of
from drtstudy.study.family import family_of
from drtstudy.study.targets import robustness_measure

STANDARD_ERRORS = 2


def clearly_behind(
    header: Header, cells: list[Cell], first: Mapping[str, list[Record]]
) -> set[str]:
    """The ids of those that are so in every measure that matters, by their `first` replicates.

    The baseline is never among them, since every comparison needs it.
    """
    study = header.study
    family = family_of(study)
    names = [*study.search.metric, robustness_measure(study, cells[0].dataset)]
    behind = {cell.id for cell in cells if cell.method.label != family.baseline}
    for name in filter(None, names):
        scores = {cell.id: _score(header, first[cell.id], name) for cell in cells}
        known = [score for score in scores.values() if score]
        best, best_variance = max(known, default=(0, 0))
        behind &= {
            cell_id
            for cell_id, score in scores.items()
            if score and best - score[0] > STANDARD_ERRORS * math.sqrt(best_variance + score[1])
        }
    return behind


def _score(header: Header, records: list[Record], name: str) -> tuple[float, float] | None:
    """Its mean, signed so that more is better, and the largest variance that the mean can have."""
    measure = header.study.scored_by[name]
    values = [
        record.measures[f"val_{name}"] for record in records if f"val_{name}" in record.measures
    ]
    if not (values and measure.share and measure.outcomes):
        return None
    spec = records[0].spec
    rows = (
        header.data[spec.dataset].pools[spec.split]["validation"] or records[0].facts["train_rows"]
    )
    stress = header.study.dataset(spec.dataset).extras.get(extra_of(name))
    if isinstance(stress, StressPlan):
        rows = min(rows, stress.settings.get("search_rows", rows))
    mean = fmean(values)
    return measure.sign * mean, (abs(mean * (1 - mean)) + 1 / rows) / rows
