"""Which cells validation picks, and what the test scores then say of that choice."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from drtstudy.analysis.comparisons import Comparison, paired
from drtstudy.analysis.paired import ALPHA
from drtstudy.analysis.robustness import gradient_free
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.ledger.records import UNLABELLED_ROWS
from drtstudy.ledger.status import CellStatus, SplitStatus
from drtstudy.ledger.winner import mean_validation, ranked, unfinished_leader
from drtstudy.methods import method_class
from drtstudy.settings.forms import Value
from drtstudy.settings.shared import SAMPLING
from drtstudy.study.cells import Cell

PICK = "pick"
LARGE_GAIN = 0.05


def pick(view: StudyView, dataset: str | None, size: Value = None) -> CellStatus:
    cells = view.scored(dataset) if size is None else view.at_size(dataset, size)
    return ranked(view.header, cells)[0]


def has_pick(view: StudyView, dataset: str | None) -> bool:
    return bool(view.scored(dataset)) and not unfinished_leader(view.header, view.cells_of(dataset))


def picked_by_split(view: StudyView, cells: list[CellStatus]) -> CellStatus | None:
    """Each split's best of these on its own validation, under the cell that is so most often.

    One split's test rows validate in the others, so they have a say in any overall pick. They
    have none in this one. None if a split has yet to end, or has no result.
    """
    if not cells or any(found.remaining for found in cells):
        return None
    picks = []
    for split in zip(*(found.splits for found in cells), strict=True):
        alone = (CellStatus(status.cell, [status], None) for status in split)
        scored = [found for found in alone if mean_validation(view.header, found) is not None]
        if not scored:
            return None
        picks.append(ranked(view.header, scored)[0].splits[0])
    return CellStatus(max(picks, key=lambda own: times_picked(picks, own.cell)).cell, picks, None)


def times_picked(picks: list[SplitStatus], cell: Cell) -> int:
    return sum(status.cell.id == cell.id for status in picks)


def pick_row(view: StudyView, dataset: str | None, size: Value = None) -> CellStatus | None:
    """The choosing itself, as a cell of its own, at the largest size unless another is given."""
    return pick_among(view, view.at_size(dataset, size), (SIZE,))


def pick_among(
    view: StudyView, cells: list[CellStatus], shared: tuple[str, ...] = (SIZE, SAMPLING)
) -> CellStatus | None:
    """`shared` are the axes on which these cells agree."""
    found = picked_by_split(view, cells) if view.tested else None
    if found is None:
        return None
    cell = found.cell
    axes = {name: value for name, value in cell.axes.items() if name in shared}
    space = {name: form for name, form in cell.space.items() if name in shared}
    method = replace(cell.method, label=PICK)
    row = replace(cell, method=method, axes=axes, space=space, stored={})
    return replace(found, cell=row)


def rivals_of(view: StudyView, best: CellStatus) -> list[CellStatus]:
    """The best cell of every other method, at its training size."""
    leaders = view.leaders_at(best.cell.dataset, best.cell.axes.get(SIZE))
    return [cell for cell in leaders if cell.cell.method.label != best.cell.method.label]


def with_its_peers(view: StudyView, best: CellStatus, stress: str) -> list[CellStatus]:
    """It, and then every other cell on the same labels that has met the stress."""
    alike = (c for c in view.scored(best.cell.dataset) if c.cell.conditions == best.cell.conditions)
    return [best, *(cell for cell in view.having(stress, alike) if cell is not best)]


def well_attacked(cells: list[CellStatus], stress: str) -> list[CellStatus]:
    """Those whose validation score under it can be trusted."""
    return [cell for cell in cells if not gradient_free(cell, stress, validation=True)]


def accurate_and_robust(view: StudyView, cells: list[CellStatus], stress: str) -> list[CellStatus]:
    """The best on validation without the stress and under it. Empty if that cannot be told.

    Only the `well_attacked` are compared. The first of `cells` is the pick, which wins a tie and
    must be among those.
    """
    trusted = well_attacked(cells, stress)
    if not trusted[1:] or trusted[0] is not cells[0]:
        return []
    names = view.clean, stress
    if not all(f"val_{name}" in view.measures(cell) for cell in trusted for name in names):
        return []
    return [max(trusted, key=partial(view.merit, measure=name)) for name in names]


def worth_of_learning(view: StudyView, cells: list[CellStatus]) -> tuple[str, Comparison] | None:
    """The best learned embedding against the best of the rest, if a classifier is among those.

    Each split's validation picks both sides, so that this is one test. An ensemble is on neither.
    The answer is `better`, `worse`, `no gain`, `unclear` or `one search`.
    """
    kinds = [(method_class(c.cell.method.objective), c) for c in cells if not c.cell.mixes]
    learners = [c for kind, c in kinds if kind.learns and kind.uses_labels and not kind.classifies]
    decides = view.clean in ("accuracy", "balanced_accuracy")
    if not (view.tested and decides and any(kind.classifies for kind, _ in kinds)):
        return None
    return _worth(view, learners, [c for _, c in kinds if c not in learners])


def worth_of_unlabelled(view: StudyView, cells: list[CellStatus]) -> tuple[str, Comparison] | None:
    """The same for the best method that has learned from unlabelled rows, against the rest."""
    alone = [cell for cell in cells if not cell.cell.mixes]
    users = [cell for cell in alone if unlabelled_rows(cell)]
    if not (view.tested and users):
        return None
    return _worth(view, users, [cell for cell in alone if cell not in users])


def worth_of_coverage(view: StudyView, cells: list[CellStatus]) -> tuple[str, Comparison] | None:
    """The same for the best on rows chosen for coverage, against random rows if it has those."""
    by_sampling = defaultdict(list)
    for each in cells if view.tested else ():
        by_sampling[each.cell.sampling].append(each)
    return _worth(view, by_sampling["coverage"], by_sampling["random"] or by_sampling["per_class"])


def unlabelled_rows(cell: CellStatus) -> int:
    """The most that any of its trials has learned from."""
    return int(max((record.facts.get(UNLABELLED_ROWS, 0) for record in cell.records), default=0))


def _worth(
    view: StudyView, with_it: list[CellStatus], without_it: list[CellStatus]
) -> tuple[str, Comparison] | None:
    learned = picked_by_split(view, with_it)
    rival = picked_by_split(view, without_it)
    if not (learned and rival):
        return None
    found = paired(view.ledger, learned, rival, view.clean)
    if not found.pairs:
        return None
    if found.one_search:
        return "one search", found
    gain = found.difference
    if gain.p < ALPHA:
        return "better" if gain.mean > 0 else "worse", found
    behind = gain.mean <= 0 and ranked(view.header, [rival, learned])[0] is rival
    no_gain = found.within_margin or (behind and gain.high < (found.margin or LARGE_GAIN))
    searching = view.round and view.round.provisional  # which may yet find the gain
    return "no gain" if no_gain and not searching else "unclear", found
