"""One table for a paper: every method on several data sets and measures, with the best in bold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from drtstudy.analysis.chance import beats, chance
from drtstudy.analysis.comparisons import adjusted, paired
from drtstudy.analysis.robustness import gradient_free
from drtstudy.analysis.summary import cell_measures
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.display.formatting import enumerated, number, title
from drtstudy.errors import InputError
from drtstudy.ledger.status import CellStatus
from drtstudy.messages import did_you_mean
from drtstudy.reporting.formats import latex_text, markdown_text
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
class Entry:
    mean: str = ""
    arms: tuple[str, ...] = ()  # of its interval: one for both, or the upper and the lower
    bold: bool = False
    marks: str = ""


@dataclass(frozen=True)
class Contest:
    """The methods on one data set, at one training size, in one measure."""

    place: str
    measure: str
    entries: dict[str, Entry]


@dataclass(frozen=True)
class PaperTable:
    contests: list[Contest]
    caption: str

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(label for contest in self.contests for label in contest.entries))

    @property
    def methods_in_rows(self) -> bool:
        """Whichever way needs fewer columns."""
        return len(self.contests) <= len(self.methods)

    def written(self, format: str) -> str:
        writers = {"markdown": self.as_markdown, "latex": self.as_latex}
        if format not in writers:
            raise InputError(f"The format cannot be {format}. {did_you_mean(format, writers)}")
        return writers[format]()

    def as_markdown(self) -> str:
        def entry(own: Entry) -> str:
            text = own.mean + ("", " ± {}", " +{}/−{}")[len(own.arms)].format(*own.arms)
            return (f"**{text}**" if own.bold else text or "–") + own.marks

        heading, *rows = self._grid(markdown_text, entry)
        names = 1 if self.methods_in_rows else 2
        if self.methods_in_rows:
            heading[1:] = [markdown_text(f"{c.place}: {c.measure}") for c in self.contests]
        rule = ["---"] * names + ["---:"] * (len(heading) - names)
        lines = "".join(f"| {' | '.join(row)} |\n" for row in (heading, rule, *rows))
        return f"{lines}\nTable: {markdown_text(self.caption)}\n"

    def as_latex(self) -> str:
        """A `table` for the packages booktabs and graphicx. It shrinks if it is too wide."""

        def entry(own: Entry) -> str:
            arms = ("", r"\,$\pm$\,{}", r"\,$^{{+{}}}_{{-{}}}$")[len(own.arms)]
            text = latex_text(own.mean) + arms.format(*own.arms)
            marks = own.marks.replace("†", r"\dag{}").replace("‡", r"\ddag{}")
            return (rf"\textbf{{{text}}}" if own.bold else text or "--") + marks

        heading, *rows = (" & ".join(row) + r" \\" for row in self._grid(latex_text, entry))
        columns = "ll" + "r" * len(self.methods)
        if self.methods_in_rows:
            columns, heading = "l" + "r" * len(self.contests), f"{self._spans()}\n{heading}"
        lines = [
            r"\begin{table}[t]",
            r"\centering",
            rf"\caption{{{latex_text(self.caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def _grid(self, text: Callable[[str], str], entry: Callable[[Entry], str]) -> list[list[str]]:
        rows = [["Data", "Measure", *map(text, self.methods)]] + [
            [
                text(c.place),
                text(c.measure),
                *(entry(c.entries.get(m, Entry())) for m in self.methods),
            ]
            for c in self.contests
        ]
        if not self.methods_in_rows:
            return rows
        _, heading, *turned = map(list, zip(*rows, strict=True))
        return [["Method", *heading[1:]], *turned]

    def _spans(self) -> str:
        """The line of data sets above that of the measures."""
        heads, rules, first = [""], "", 2
        for place, group in groupby(self.contests, lambda contest: contest.place):
            count = len(list(group))
            heads.append(rf"\multicolumn{{{count}}}{{c}}{{{latex_text(place)}}}")
            rules += rf"\cmidrule(lr){{{first}-{first + count - 1}}}"
            first += count
        return " & ".join(heads) + rf" \\ {rules}"


def paper_table(
    views: Sequence[StudyView], measures: Sequence[str] = (), caption: str | None = None
) -> PaperTable:
    """Each method is its best cell on validation. By default the measures are the main ones."""
    measures = list(dict.fromkeys(map(spelled, filter(None, measures))))
    contests: list[Contest] = []
    known = {name: measure for view in views for name, measure in view.declared.items()}
    for name in (name for name in measures if name not in known):
        raise InputError(f"{name} is not a measure. {did_you_mean(name, known)}")
    for name in (name for name in measures if known[name].in_units_of_t):
        raise InputError(f"{name} depends on each method's thresholds, so it cannot rank methods.")
    datasets = [(view, plan) for view in views for plan in view.study.datasets]
    for view, plan in datasets:
        if not view.tested:
            raise InputError(f"{view.ledger.folder} has no test scores, since `replicates` is 0.")
        usual = [view.clean, view.family.metric]
        if plan.stresses and (robust := view.robustness(plan.name)):
            usual.append(robust)
        twice = sum(other.name == plan.name for _, other in datasets) > 1
        name = f"{plan.name} ({view.ledger.folder.resolve().name})" if twice else plan.name
        for size in (sizes := view.sizes(plan.name)):
            cells = view.leaders(view.at_size(plan.name, size))
            place = f"{name}, {show(size)} per class" if sizes[1:] else name
            wanted = (m for m in measures or dict.fromkeys(usual) if m in plan.scored_by)
            contests += filter(None, (_contest(view, cells, place, each) for each in wanted))
    if not contests:
        raise InputError(
            f"No method has a test score{' in ' * bool(measures)}{enumerated(measures)} yet."
        )
    opening = (caption or "").strip()
    remarks = [opening + "." * opening[-1:].isalnum(), _READING]
    if any(_searched_once(cell) for view in views for cell in view.cells):
        remarks.append(
            "Each method had one search, so the entries compare the settings that it chose, and "
            "not the methods."
        )
    marks = "".join(entry.marks for contest in contests for entry in contest.entries.values())
    remarks += [f"{mark} {meaning}." for mark, meaning in _MARKS.items() if mark in marks]
    if any(view.header.changes_after_test for view in views):
        remarks.append("The study was changed after its first test scores.")
    if any(cell.remaining for view in views for cell in view.cells):
        remarks.append("The study is not finished.")
    return PaperTable(contests, " ".join(" ".join(remarks).split()))


def _searched_once(cell: CellStatus) -> bool:
    return sum(len(status.searches) for status in cell.splits if status.budget) == 1


def _contest(view: StudyView, cells: list[CellStatus], place: str, name: str) -> Contest | None:
    if not (cells := [cell for cell in cells if view.has(cell, name)]):
        return None
    measure, key = view.declared[name], f"test_{name}"
    # A figure from an attack without gradients may be far too high, so it cannot be the best.
    best = max(
        cells, key=lambda c: (not gradient_free(c, name), measure.sign * view.score(c, name).mean)
    )
    others = [cell for cell in cells if cell is not best]
    # Any method could have come out best, so the family is that of all pairs.
    tests = [paired(view.ledger, cell, best, name) for cell in others]
    found = adjusted(tests, unmade=math.comb(len(others), 2))
    conclusions = {c.cell.id: c.conclusion for c in found} | {best.cell.id: "equal"}
    dataset, size = best.cell.dataset, best.cell.axes.get(SIZE)
    entries, level = {}, None if is_stress(view.study, name) else chance(view, dataset, name, size)
    for cell in cells:
        scores = view.measures(cell)
        if f"{key}_ci_low" not in scores:  # a slow interval, which is worked out on request
            scores = cell_measures(view.ledger, cell.splits, [name])
        low, high = (scores.get(f"{key}_ci_{end}", math.nan) for end in ("low", "high"))
        conclusion, arms = conclusions[cell.cell.id], (high - scores[key], scores[key] - low)
        shown = arms if max(arms) > LOPSIDED * min(arms) else (sum(arms) / 2,)
        idle = level and not beats(view, cell, name, level.rate)
        entries[cell.cell.method.label] = Entry(
            number(measure, scores[key]),
            tuple(filter(None, (number(measure, arm) for arm in shown))),
            bold=conclusion not in ("worse", "behind", "untested"),
            marks="†" * (conclusion == "untested") + "‡" * bool(idle),
        )
    return Contest(place, title(measure) + " (%)" * measure.share, entries)
