"""One table for a paper: every method on several data sets and measures, with the best in bold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from drtstudy.analysis.chance import at_chance, chance
from drtstudy.analysis.comparisons import against_best
from drtstudy.analysis.robustness import gradient_free
from drtstudy.analysis.searches import searches_of, was_searched
from drtstudy.analysis.summary import cell_measures, score_in
from drtstudy.analysis.view import StudyView
from drtstudy.display.formatting import check_choice, enumerated, headed, number
from drtstudy.errors import InputError
from drtstudy.ledger.status import CellStatus
from drtstudy.messages import did_you_mean
from drtstudy.reporting.formats import latex_text, markdown_grid, markdown_text, tabular
from drtstudy.settings.forms import show
from drtstudy.study.extras import spelled
from drtstudy.study.targets import is_stress

LOPSIDED = 1.5  # an interval's longer arm over its shorter, from which both are shown
_READING = (
    "Each entry is a mean on test data with its 95% interval, if it has one. Bold marks the best "
    "mean of each data set and measure, and those that a paired test cannot tell from it (5% "
    "level, with Holm's correction for all pairs of methods)."
)
_MARKS = {"†": "could not be tested against the best", "‡": "does not clearly beat chance"}


@dataclass(frozen=True)
class PaperCell:
    mean: str = ""
    arms: tuple[str, ...] = ()  # of its interval: one for both, or the upper and the lower
    bold: bool = False
    marks: str = ""


@dataclass(frozen=True)
class Contest:
    """The methods on one data set, at one training size, in one measure."""

    place: str
    measure: str
    entries: dict[str, PaperCell]


class PaperTable:
    def __init__(self, contests: list[Contest], caption: str) -> None:
        self.contests = contests
        self.caption = caption
        self.methods = list(dict.fromkeys(label for each in contests for label in each.entries))
        self.methods_in_rows = len(contests) <= len(self.methods)  # which needs fewer columns
        self.numeric = [False, False] + [True] * len(self.methods)
        if self.methods_in_rows:
            self.numeric = [False] + [True] * len(contests)

    def written(self, format: str) -> str:
        check_choice("The format", format, ("markdown", "latex"))
        return self._as_latex() if format == "latex" else self._as_markdown()

    def _as_markdown(self) -> str:
        def entry(own: PaperCell) -> str:
            text = own.mean + ("", " ± {}", " +{}/−{}")[len(own.arms)].format(*own.arms)
            return (f"**{text}**" if own.bold else text or "–") + own.marks

        rows = self._grid(markdown_text, entry)
        if self.methods_in_rows:
            rows[0][1:] = [markdown_text(f"{c.place}: {c.measure}") for c in self.contests]
        return f"{markdown_grid(rows, self.numeric)}\nTable: {markdown_text(self.caption)}\n"

    def _as_latex(self) -> str:
        """A `table` for the packages booktabs and graphicx. It shrinks if it is too wide."""

        def entry(own: PaperCell) -> str:
            arms = ("", r"\,$\pm$\,{}", r"\,$^{{+{}}}_{{-{}}}$")[len(own.arms)]
            text = latex_text(own.mean) + arms.format(*own.arms)
            marks = own.marks.replace("†", r"\dag{}").replace("‡", r"\ddag{}")
            return (rf"\textbf{{{text}}}" if own.bold else text or "--") + marks

        above = self._spans() if self.methods_in_rows else ""
        lines = [
            r"\begin{table}[t]",
            r"\centering",
            rf"\caption{{{latex_text(self.caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            tabular(self._grid(latex_text, entry), self.numeric, above) + "}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def _grid(
        self, text: Callable[[str], str], entry: Callable[[PaperCell], str]
    ) -> list[list[str]]:
        methods = list(map(text, self.methods))
        rows = []
        for contest in self.contests:
            entries = (entry(contest.entries.get(method, PaperCell())) for method in self.methods)
            rows.append([text(contest.place), text(contest.measure), *entries])
        if not self.methods_in_rows:
            return [["Data", "Measure", *methods], *rows]
        columns = [["Method", *methods], *(row[1:] for row in rows)]
        return list(map(list, zip(*columns, strict=True)))

    def _spans(self) -> str:
        """The line of data sets above that of the measures."""
        heads = rules = ""
        first = 2
        for place, group in groupby(self.contests, lambda contest: contest.place):
            count = len(list(group))
            heads += rf" & \multicolumn{{{count}}}{{c}}{{{latex_text(place)}}}"
            rules += rf"\cmidrule(lr){{{first}-{first + count - 1}}}"
            first += count
        return rf"{heads} \\ {rules}" + "\n"


def paper_table(
    views: Sequence[StudyView], measures: Sequence[str] = (), caption: str | None = None
) -> PaperTable:
    """Each method is its best cell on validation. By default the measures are the main ones."""
    measures = list(dict.fromkeys(map(spelled, filter(None, measures))))
    contests = []
    known = {name: measure for view in views for name, measure in view.declared.items()}
    for name in measures:
        if name not in known:
            raise InputError(f"{name} is not a measure. {did_you_mean(name, known)}")
        if known[name].in_units_of_t:
            raise InputError(
                f"{name} depends on each method's thresholds, so it cannot rank methods."
            )
    datasets = [(view, plan) for view in views for plan in view.study.datasets]
    for view, plan in datasets:
        if not view.tested:
            raise InputError(f"{view.ledger.folder} has no test scores, since `replicates` is 0.")
        usual = [view.clean, view.family.metric]
        robust = view.robustness(plan.name)
        if plan.stresses and robust:
            usual.append(robust)
        twice = sum(other.name == plan.name for _, other in datasets) > 1
        name = f"{plan.name} ({view.ledger.folder.resolve().name})" if twice else plan.name
        sizes = view.sizes(plan.name)
        for size in sizes:
            place = f"{name}, {show(size)} per class" if sizes[1:] else name
            for each in measures or dict.fromkeys(usual):
                cells = view.having(each, view.leaders_at(plan.name, size))
                if cells and each in plan.scored_by:
                    entries = _entries(view, cells, each)
                    contests.append(Contest(place, headed(view.declared[each]), entries))
    if not contests:
        raise InputError(
            f"No method has a test score{' in ' * bool(measures)}{enumerated(measures)} yet."
        )
    opening = (caption or "").strip()
    remarks = [opening + "." * opening[-1:].isalnum(), _READING]
    if any(was_searched(c) and len(searches_of(c)) == 1 for view in views for c in view.cells):
        remarks.append(
            "Each method had one search, so the entries compare the settings that it chose, and "
            "not the methods."
        )
    marks = "".join(entry.marks for contest in contests for entry in contest.entries.values())
    remarks += [f"{mark} {meaning}." for mark, meaning in _MARKS.items() if mark in marks]
    if any(view.header.changes_after_test for view in views):
        remarks.append("The study was changed after its first test scores.")
    if any(view.remaining for view in views):
        remarks.append("The study is not finished.")
    return PaperTable(contests, " ".join(" ".join(remarks).split()))


def _entries(view: StudyView, cells: list[CellStatus], name: str) -> dict[str, PaperCell]:
    measure = view.declared[name]
    # A figure from an attack without gradients may be far too high, so it cannot be the best.
    best = max(
        cells, key=lambda c: (not gradient_free(c, name), measure.sign * view.score(c, name).mean)
    )
    conclusions = {c.cell.id: c.conclusion for c in against_best(view.ledger, cells, best, name)}
    level = chance(view, best.cell.dataset, name)
    entries = {}
    for cell in cells:
        score = view.score(cell, name)
        if math.isnan(score.low):  # a slow interval, which is worked out on request
            score = score_in(cell_measures(view.ledger, cell.splits, name), f"test_{name}")
        arms = score.high - score.mean, score.mean - score.low
        past_the_end = score.high <= 1 < score.mean + sum(arms) / 2
        shown = arms if past_the_end or max(arms) > LOPSIDED * min(arms) else (sum(arms) / 2,)
        conclusion = conclusions.get(cell.cell.id)
        idle = not is_stress(view.study, name) and at_chance(view, cell, name, level)
        entries[cell.cell.method.label] = PaperCell(
            number(measure, score.mean),
            tuple(filter(None, (number(measure, arm) for arm in shown))),
            bold=conclusion not in ("worse", "behind", "untested"),
            marks="†" * (conclusion == "untested") + "‡" * idle,
        )
    return entries
