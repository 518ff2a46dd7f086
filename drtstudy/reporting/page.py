"""Puts a study's answer, tables and figures on one page, and keeps their files."""

import base64
import html
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import jinja2
import pandas as pd

from drtstudy.analysis.comparisons import Comparison
from drtstudy.analysis.forecast import forecasts
from drtstudy.analysis.frames import recall_frame
from drtstudy.analysis.mistakes import confusions, shown_replicate
from drtstudy.analysis.picks import has_pick, pick
from drtstudy.analysis.view import BaseResults
from drtstudy.display.palette import colour
from drtstudy.ledger.examples import Examples, read_examples
from drtstudy.reporting import captions, tables
from drtstudy.reporting.answer import answer
from drtstudy.reporting.chosen import chosen_files
from drtstudy.reporting.figures import DatasetFigures, drawing
from drtstudy.reporting.formats import as_csv, as_latex, as_markdown, csv_bytes
from drtstudy.reporting.frames import comparison_frame, front_frame, summary_frame, trial_frame
from drtstudy.reporting.labelling import confusion_table, forecast_frame, forecast_table
from drtstudy.reporting.leaderboard import leaderboard, leading_methods
from drtstudy.reporting.notes import study_notes, urgent_notes
from drtstudy.reporting.paper import paper_table
from drtstudy.reporting.provenance import provenance
from drtstudy.reporting.terms import glossary
from drtstudy.reporting.verdict import verdict
from drtstudy.study.plan import DatasetPlan

_TYPES = {"svg": "image/svg+xml", "csv": "text/csv"}


@dataclass(frozen=True)
class File:
    path: str
    content: bytes

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def uri(self) -> str:
        kind = _TYPES.get(self.path.rpartition(".")[2], "text/plain")
        return f"data:{kind};base64,{base64.b64encode(self.content).decode()}"


def _words(markup: str) -> str:
    """What a reader sees of it, but for the study files that it quotes."""
    return html.unescape(re.sub(r"(?s)<(style|pre|metadata)\b.*?</\1>|<[^>]*>", " ", markup))


class Page:
    def __init__(self, results: BaseResults, figure_format: str) -> None:
        self.results = results
        self.view = results.view
        self.figure_format = figure_format
        self.files: dict[str, File] = {}
        self._drawings: list[str] = []  # as SVG, whose words the glossary must know
        self._stems: set[str] = set()
        self._prefix = ""  # of the files of the data set at hand

    def html(self) -> str:
        view = self.view
        summary = summary_frame(view)
        with drawing():
            datasets = [self._dataset(plan, summary) for plan in view.study.datasets]
        self._keep("tables/trials.csv", as_csv(trial_frame(view)))
        paper = {}
        if view.tested and any(view.scored(plan.name) for plan in view.study.datasets):
            table = paper_table([view])
            paper["Markdown"] = self._keep("tables/paper.md", table.written("markdown"))
            paper["LaTeX"] = self._keep("tables/paper.tex", table.written("latex"))
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("drtstudy.reporting"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        content = {
            "name": view.study.options.name,
            "stamp": view.ledger.stamp,
            "answer": answer(view),
            "warnings": urgent_notes(view),
            "leaderboard": leaderboard(view),
            "verdict": verdict(view),
            "notes": study_notes(view),
            "datasets": datasets,
            "paper": paper,
            "colours": {label: colour(number) for number, label in enumerate(view.labels)},
            "provenance": provenance(view),
        }
        template = environment.get_template("report.html")
        said = _words(" ".join([template.render(content, terms={}), *self._drawings]))
        return template.render(content, terms=glossary(view, said))

    def _dataset(self, plan: DatasetPlan, summary: pd.DataFrame) -> dict[str, Any]:
        view = self.view
        name = plan.name
        self._prefix = f"{name}-" if view.several_datasets else ""
        figures = defaultdict(list)
        for wanted in DatasetFigures(self.results, plan):
            drawn = wanted.render({"svg", self.figure_format})
            if drawn:
                stem = self._stem("figures", wanted.name)
                self._keep(f"{stem}.{self.figure_format}", drawn.files[self.figure_format])
                svg = File(f"{stem}.svg", drawn.files["svg"])
                figures[wanted.section].append((svg, drawn.title, wanted.caption))
                self._drawings.append(svg.content.decode())
        own = summary[summary.dataset == name]
        cells = own[own.sweep.isna()]
        compared = view.comparisons(dataset=name)
        if view.tested and view.scored(name):
            recall = recall_frame(view, view.scored(name)).reset_index(allow_duplicates=True)
            self._keep(self._stem("tables", "class-recall") + ".csv", as_csv(recall))
        return {
            "name": name,
            "about": captions.data_line(view.header, plan),
            "answer": answer(view, name) if view.several_datasets else {},
            "leaderboard": leading_methods(view, name),
            "verdict": verdict(view, name),
            "heading": captions.heading(view),
            "results": self._table(
                "results", tables.results_table(view, name, settings=False), cells
            ),
            "reading": captions.reading(view, plan) + captions.other_columns(view),
            "comparisons": compared and self._compared("comparisons", compared),
            "family": compared and captions.family_scope(view, view.family),
            "sweeps": {
                sweep.label: self._table(
                    f"sweep-{sweep.label}",
                    tables.sweep_table(view, name, sweep),
                    own[own.sweep == sweep.label],
                )
                for sweep in (plan.sweeps if view.tested else [])
            },
            "figures": figures,
            "stress_scope": captions.stress_scope(view, plan),
            "stressed": bool(plan.stresses),
            "tables": {"trade-off": self._fronts(name), "stresses": self._stresses(plan, cells)},
            "forecast": self._forecast(name),
            "confusions": self._confusions(name),
            "examples": self._examples(plan),
            "settings": tables.settings_table(view, name),
            "differing": captions.differing_choices(view),
            "spread": tables.spread_table(view, name),
            "time": tables.time_table(view, name),
            "chosen": [
                (file, self._keep(self._stem("chosen", "-".join(file.cells)) + ".yaml", file.text))
                for file in chosen_files(view, name)
            ],
        }

    def _forecast(self, dataset: str) -> dict[str, Any] | None:
        frame = forecast_frame(forecasts(self.view, dataset))
        return self._table("forecast", forecast_table(frame), frame) if len(frame) else None

    def _confusions(self, dataset: str) -> dict[str, Any] | None:
        view = self.view
        if not (view.tested and has_pick(view, dataset)):
            return None
        frame = confusions(view, pick(view, dataset))
        errors = frame[frame["label"] != frame["predicted"]]
        return self._table("confusions", confusion_table(errors), frame) if len(errors) else None

    def _examples(self, plan: DatasetPlan) -> Examples | None:
        """Unless they are those of another pick."""
        stored = read_examples(self.view.ledger).get(plan.name) if plan.data.in_report else None
        shown = stored and shown_replicate(self.view, plan.name)
        if not (stored and shown and shown[1].id == stored["trial"]):
            return None
        return stored if stored["mistakes"] or stored["attacked"] else None

    def _fronts(self, dataset: str) -> dict[str, Any]:
        """By heading, as in `_stresses`."""
        table = tables.front_table(self.view, dataset)
        if not table:
            return {}
        fronts = front_frame(self.view)
        kept = self._table("fronts", table, fronts[fronts.dataset == dataset])
        return {"The points of each front, with their settings": kept}

    def _stresses(self, plan: DatasetPlan, cells: pd.DataFrame) -> dict[str, Any]:
        view = self.view
        found = {}
        if plan.stresses:
            table = tables.stress_table(view, plan.name, plan.stresses)
            found["Accuracy under every stress, in per cent"] = self._table(
                "stresses", table, cells
            )
            stress = view.robustness(plan.name)
            compared = view.comparisons(view.family_in(stress), plan.name)
            if compared:
                kept = self._compared("stress-comparisons", compared)
                found[f"The paired comparisons under {stress}"] = kept
        costs = view.label_noise_costs(plan.name)
        if costs:
            kept = self._table(
                "label-noise", tables.label_noise_table(costs), comparison_frame(view, costs)
            )
            found["What label noise costs, paired with the run on true labels"] = kept
        return found

    def _compared(self, name: str, found: list[Comparison]) -> dict[str, Any]:
        return self._table(name, tables.comparison_table(found), comparison_frame(self.view, found))

    def _table(self, name: str, table: tables.Columns, numbers: pd.DataFrame) -> dict[str, Any]:
        stem = self._stem("tables", name)
        forms = {
            "CSV": self._keep(f"{stem}.csv", as_csv(numbers)),
            "Markdown": self._keep(f"{stem}.md", as_markdown(table)),
            "LaTeX": self._keep(f"{stem}.tex", as_latex(table)),
        }
        return {"columns": table, "files": forms}

    def _stem(self, folder: str, name: str) -> str:
        """A user's text is no path, and two names may come to the same."""
        letters = unicodedata.normalize("NFKD", (self._prefix + name).lower())
        stem = first = f"{folder}/{re.sub('[^a-z0-9_]+', '-', letters).strip('-')[:80] or 'x'}"
        number = 1
        while stem in self._stems:
            number += 1
            stem = f"{first}-{number}"
        self._stems.add(stem)
        return stem

    def _keep(self, path: str, content: str | bytes) -> File:
        if isinstance(content, str):
            content = csv_bytes(content) if path.endswith(".csv") else content.encode()
        self.files[path] = File(path, content)
        return self.files[path]
