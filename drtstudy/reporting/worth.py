"""The part of a verdict that says whether metric learning beats doing without it."""

from collections import defaultdict

from drtstudy.analysis.comparisons import Comparison, paired
from drtstudy.analysis.paired import ALPHA
from drtstudy.analysis.view import StudyView
from drtstudy.display.formatting import cell_name, enumerated, title
from drtstudy.ledger.status import CellStatus
from drtstudy.ledger.winner import ranked
from drtstudy.methods import method_class
from drtstudy.reporting.stress_verdict import gap

Duel = tuple[CellStatus, CellStatus, Comparison]
LARGE_GAIN = 0.05
_ANSWERS = {
    "better": "Metric learning is worth it {}",
    "worse": "Metric learning is not worth it {}",
    "no gain": "Metric learning is not worth it {}, as far as the data shows",
    "unclear": "The data cannot tell whether metric learning is worth it {}",
    "one search": "One search cannot tell whether metric learning is worth it {}",
}


def worth(view: StudyView, cells: list[CellStatus]) -> str:
    """Empty unless the cells hold both a classifier and a learned embedding."""
    if not (duel := _duel(view, cells)):
        return ""
    learned, rival, found = duel
    return (
        f"{_ANSWERS[_answer(view, duel)].format('here')}. On validation, the best with it is "
        f"{cell_name(learned)}, and the best without it is {cell_name(rival)}. Their test "
        f"{title(found.measure)} differs by {gap(found)}."
    )


def worth_across(view: StudyView, datasets: list[str]) -> str:
    places = defaultdict(list)
    for name in datasets:
        if duel := _duel(view, view.at_size(name)):
            places[_answer(view, duel)].append(name)
    return " ".join(
        words.format(f"on {enumerated(places[answer])}") + "."
        for answer, words in _ANSWERS.items()
        if places[answer]
    )


def _duel(view: StudyView, cells: list[CellStatus]) -> Duel | None:
    """Validation picks both sides, so that this is one test."""
    kinds = [(method_class(c.cell.method.objective), c) for c in ranked(view.header, cells)]
    learned = [c for kind, c in kinds if kind.learns and kind.uses_labels and not kind.classifies]
    rivals = [c for _, c in kinds if c not in learned]
    decides = view.clean in ("accuracy", "balanced_accuracy")
    if not (view.tested and decides and learned and any(kind.classifies for kind, _ in kinds)):
        return None
    found = paired(view.ledger, learned[0], rivals[0], view.clean)
    return (learned[0], rivals[0], found) if found.pairs else None


def _answer(view: StudyView, duel: Duel) -> str:
    learned, rival, found = duel
    if found.one_search:
        return "one search"
    if found.difference.p < ALPHA:
        return "better" if found.difference.mean > 0 else "worse"
    behind = found.difference.mean <= 0 and view.merit(learned) <= view.merit(rival)
    large_gain_ruled_out = found.difference.high < (found.margin or LARGE_GAIN)
    return "no gain" if (behind and large_gain_ruled_out) or found.within_margin else "unclear"
