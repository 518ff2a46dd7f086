"""The params of the cells' runs, which are laid out for MLflow's Compare page.

That page opens on the first three params that differ, with capitals first. Those here are ones that
every cell has: `About.*`, `Axis.*`, `Cell` and `Chosen`. A number that a run lacks is drawn as the
largest value plus 0.01, so a cell says of each setting that it lacks that it does not apply.
"""

from drtstudy.ledger.status import CellStatus
from drtstudy.settings.forms import Values
from drtstudy.study.cells import Cell
from drtstudy.tracking.contents import params, shown

NOT_APPLICABLE = "n/a"
NAME_PARAM = "Cell"
LONGEST_SUMMARY = 500  # characters, which every server takes


def params_of_cells(statuses: list[CellStatus]) -> dict[str, dict[str, str]]:
    """By cell id."""
    axes = {axis for status in statuses if not status.cell.sweep for axis in status.cell.axes}
    own = {status.cell.id: _own_params(status, axes) for status in statuses}
    numeric = {name for each in own.values() for name, text in each.items() if is_number(text)}
    filled = {}
    for status in statuses:
        # A param cannot change, so one that the cell may yet choose is left open.
        open_yet = set() if has_chosen(status) else _choosable(status.cell)
        lacking = dict.fromkeys(numeric - open_yet, NOT_APPLICABLE)
        filled[status.cell.id] = lacking | own[status.cell.id]
    return filled


def are_outdated(stored: dict[str, str], wanted: dict[str, str], status: CellStatus) -> bool:
    """Whether the run of a cell has a param that is no longer true."""
    if stored and NAME_PARAM not in stored:
        return True  # it is laid out otherwise, and its metrics have other names
    if any(stored[name] != wanted[name] for name in stored.keys() & wanted.keys()):
        return True
    dropped = {stored[name] for name in stored.keys() - wanted.keys()}
    return has_chosen(status) and bool(dropped - {NOT_APPLICABLE})


def has_chosen(status: CellStatus) -> bool:
    return bool(status.splits and status.splits[0].chosen)


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _own_params(status: CellStatus, axes: set[str]) -> dict[str, str]:
    """With what its first search chose, which is what `export` takes."""
    cell = status.cell
    found = params(cell, cell.fixed)
    found |= {"About.dataset": cell.dataset, "About.method": cell.label}
    # An axis shows ten characters of a value, and misplaces its labels if two of those are alike.
    found[NAME_PARAM] = f"{cell.id[:4]} {cell.name}"
    on_axes: Values = {axis: cell.fixed.get(axis, NOT_APPLICABLE) for axis in sorted(axes)}
    found |= {f"Axis.{name}": text for name, text in shown(on_axes).items()}
    if has_chosen(status):
        first = status.splits[0].chosen or {}
        chosen = shown({name: value for name, value in first.items() if name not in cell.fixed})
        summary = ", ".join(f"{name}={text}" for name, text in chosen.items())
        found["Chosen"] = f"{cell.label}: {summary or 'nothing is searched'}"[:LONGEST_SUMMARY]
        found |= {f"Chosen.{name}": text for name, text in chosen.items()}
    return found


def _choosable(cell: Cell) -> set[str]:
    return {f"Chosen.{name}" for name in shown(dict.fromkeys(cell.searched, None))}
