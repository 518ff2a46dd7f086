"""The few rows that go with the short answer."""

from drtstudy.analysis.picks import has_pick, pick, pick_row, unlabelled_rows
from drtstudy.analysis.view import StudyView
from drtstudy.display.formatting import cell_name, number, pool_name, span
from drtstudy.ledger.status import CellStatus
from drtstudy.ledger.winner import ranked
from drtstudy.reporting.tables import Column, Columns, mean_text
from drtstudy.study.targets import is_stress

LEADERS = 5
MOST_DATASETS = 8


def leaderboard(view: StudyView, most: int = LEADERS) -> tuple[str, Columns]:
    """A heading and a table, which is empty while nothing has a score."""
    return _picks(view) if view.several_datasets else leading_methods(view, None, most)


def leading_methods(
    view: StudyView, dataset: str | None, most: int = LEADERS
) -> tuple[str, Columns]:
    """The best on validation, and the baseline wherever it stands."""
    cells = ranked(view.header, view.at_size(dataset))
    ranks = list(range(min(most, len(cells))))
    labels = [found.cell.method.label for found in cells]
    if view.family.baseline in labels[most:] and view.family.baseline not in labels[:most]:
        ranks[-1] = labels.index(view.family.baseline)
    shown = [cells[rank] for rank in ranks]
    if not shown:
        return "", []
    table = [
        Column("rank", [str(rank + 1) for rank in ranks]),
        Column("method", [cell_name(found.cell) for found in shown], False),
        *_scores(view, shown),
    ]
    if any(map(unlabelled_rows, shown)):
        table.append(Column("unlabelled rows", [f"{unlabelled_rows(c):,}" for c in shown]))
    count = f"{len(shown)} of {len(cells)}, ranked" if len(shown) < len(cells) else "Ranked"
    return f"{count} by validation{_unit(view)}", table


def _picks(view: StudyView) -> tuple[str, Columns]:
    names = [plan.name for plan in view.study.datasets if has_pick(view, plan.name)]
    shown = names[:MOST_DATASETS]
    if not shown:
        return "", []
    picks = [pick(view, name) for name in shown]
    choosing = [pick_row(view, name) or best for name, best in zip(shown, picks, strict=True)]
    splits = view.tested and any(len(found.splits) > 1 for found in choosing)
    table = [
        Column("data set", shown, False),
        Column(
            "overall pick" if splits else "method",
            [cell_name(found.cell) for found in picks],
            False,
        ),
        *_scores(view, choosing),
    ]
    count = (
        f"{len(shown)} of {len(names)} data sets" if len(shown) < len(names) else "each data set"
    )
    return f"The pick on {count}{_unit(view)}" + " of each split's own pick" * splits, table


def _unit(view: StudyView) -> str:
    return f", with {pool_name(view)} scores" + " in %" * view.declared[view.measure].share


def _scores(view: StudyView, cells: list[CellStatus]) -> Columns:
    main = view.declared[view.measure]
    scores = [view.score(found, main.name) for found in cells]
    stressed = is_stress(view.study, main.name)
    table = [
        Column("under stress" if stressed else main.name, [number(main, s.mean) for s in scores]),
        Column("95% interval", [span(main, score) for score in scores]),
    ]
    if stressed:
        clean = view.declared[view.clean]
        means = [number(clean, view.score(found, clean.name).mean) for found in cells]
        table.append(Column(clean.name, means))
    else:
        table.append(Column("under stress", [_under_stress(view, found) for found in cells]))
    return [column for column in table if any(column.texts)]


def _under_stress(view: StudyView, found: CellStatus) -> str:
    stress = view.robustness(found.cell.dataset)
    return mean_text(view, found, stress) if stress else ""
