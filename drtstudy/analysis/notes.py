"""What a reader of a study's results should know besides the numbers."""

from drtstudy.ledger.header import Header
from drtstudy.ledger.standing import Standing


def study_notes(header: Header, standings: list[Standing]) -> list[str]:
    notes = list(header.data.notes)
    if remaining := sum(standing.remaining for standing in standings):
        notes.append(f"The study is not finished. Trials still to run: {remaining:,}.")
    for standing in standings:
        name = standing.cell.name
        failed = sum(record.state == "failed" for record in standing.replicates)
        if standing.hopeless and not standing.cell.sweep:
            notes.append(f"{name} has no result: every search trial failed.")
        elif failed:
            rest = ", and its mean leaves them out" if failed < len(standing.replicates) else ""
            notes.append(f"{name}: {failed} of {len(standing.replicates)} replicates failed{rest}.")
        if any(record.facts.get("threshold_lowered") for record in standing.replicates):
            notes.append(f"{name}: t(+1) came out at or above t(−1), and was lowered below it.")
    if failed := sum(r.state == "failed" for standing in standings for r in standing.search):
        notes.append(f"Search trials that failed: {failed}. They count against the budget.")
    notes += [
        f"{method.label} has its own {', '.join(method.overrides)}, unlike the other methods."
        for method in header.study.methods
        if method.overrides
    ]
    if header.changes_after_test:
        changes = "; ".join(header.changes_after_test)
        notes.append(f"The study was changed after test scores existed: {changes}.")
    return notes
