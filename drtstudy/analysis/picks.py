"""Which cells validation picks, and what the test scores then say of that choice."""

import math
from functools import partial

from drtstudy.analysis.comparisons import Comparison, paired
from drtstudy.analysis.intervals import Interval
from drtstudy.analysis.paired import ALPHA
from drtstudy.analysis.robustness import gradient_free
from drtstudy.analysis.summary import cell_measures, score_in
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.ledger.status import CellStatus
from drtstudy.ledger.winner import ranked, unfinished_leader
from drtstudy.methods import method_class
from drtstudy.settings.forms import Value

LARGE_GAIN = 0.05


def pick(view: StudyView, dataset: str | None, size: Value = None) -> CellStatus:
    cells = view.scored(dataset) if size is None else view.at_size(dataset, size)
    return ranked(view.header, cells)[0]


def has_pick(view: StudyView, dataset: str | None) -> bool:
    return bool(view.scored(dataset)) and not unfinished_leader(view.header, view.cells_of(dataset))


def score_of_picking(view: StudyView, best: CellStatus) -> Interval | None:
    """If each split picks for itself, and they do not all pick `best`.

    One split's test rows validate in the others, so they had a say in the overall pick.
    """
    cells = view.at_size(best.cell.dataset, best.cell.axes.get(SIZE))
    if not (view.tested and best.splits[1:] and all(cell.state == "done" for cell in cells)):
        return None
    picks = [
        ranked(view.header, [CellStatus(status.cell, [status], None) for status in split])[0]
        for split in zip(*(cell.splits for cell in cells), strict=True)
    ]
    if all(found.cell == best.cell for found in picks):
        return None
    measures = cell_measures(view.ledger, [found.splits[0] for found in picks])
    score = score_in(measures, f"test_{view.family.metric}")
    return None if math.isnan(score.low) else score


def accurate_and_robust(view: StudyView, cells: list[CellStatus], stress: str) -> list[CellStatus]:
    """The best on validation without the stress and under it. Empty if that cannot be told.

    The first of `cells` is the pick, which wins a tie and must be among those compared.
    """
    trusted = [cell for cell in cells if not gradient_free(cell, stress, validation=True)]
    if not trusted[1:] or trusted[0] is not cells[0]:
        return []
    names = view.clean, stress
    if not all(f"val_{name}" in view.measures(cell) for cell in trusted for name in names):
        return []
    return [max(trusted, key=partial(view.merit, measure=name)) for name in names]


def worth_of_learning(view: StudyView, cells: list[CellStatus]) -> tuple[str, Comparison] | None:
    """The best learned embedding against the best of the rest, if a classifier is among those.

    Validation picks both sides, so that this is one test. Its answer is `better`, `worse`,
    `no gain`, `unclear` or `one search`.
    """
    kinds = [(method_class(c.cell.method.objective), c) for c in ranked(view.header, cells)]
    learned = [c for kind, c in kinds if kind.learns and kind.uses_labels and not kind.classifies]
    rivals = [c for _, c in kinds if c not in learned]
    decides = view.clean in ("accuracy", "balanced_accuracy")
    if not (view.tested and decides and learned and any(kind.classifies for kind, _ in kinds)):
        return None
    found = paired(view.ledger, learned[0], rivals[0], view.clean)
    if not found.pairs:
        return None
    if found.one_search:
        return "one search", found
    gain = found.difference
    if gain.p < ALPHA:
        return "better" if gain.mean > 0 else "worse", found
    behind = gain.mean <= 0 and view.merit(learned[0]) <= view.merit(rivals[0])
    no_gain = found.within_margin or (behind and gain.high < (found.margin or LARGE_GAIN))
    return "no gain" if no_gain else "unclear", found
