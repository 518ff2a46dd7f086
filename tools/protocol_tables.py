"""The tables on what extra labels and repeated searches are worth, from docs/results/."""

from collections.abc import Callable

from result_text import SEPARATED, markdown, read, score


def defaults() -> str:
    cells = read("mnist-defaults").query("method in ('drt', 'robust-drt', 'robust-mcml')")
    measures = ("test_knn_accuracy", "test_attack/0.25")
    rows = (
        [f"`{cell.method}`", *(score(cell, measure, False) for measure in measures)]
        for _, cell in cells.iterrows()
    )
    return markdown(["", "Clean", "Attacked"], rows)


def seeds() -> str:
    """For measures.md."""
    rows, lines = read("seeds"), []
    rows["stressed"] = rows.metric.str.contains("/")
    for design, own in rows.groupby("design", sort=False):
        by_stress = own.conclusion.isin(SEPARATED).groupby(own.stressed)
        lines.append([design.capitalize(), *(f"{s.sum()} of {len(s)}" for _, s in by_stress)])
    return markdown(["Design", "Clean", "Under noise of 1 unit"], lines)


TABLES: dict[str, Callable[[], str]] = {"mnist-defaults": defaults, "seeds": seeds}
