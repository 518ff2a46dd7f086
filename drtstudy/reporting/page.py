"""Puts a study's verdict, tables and figures on one page, and keeps their files."""

import base64
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import jinja2
import pandas as pd

from drtstudy.analysis.choices import spread_table
from drtstudy.analysis.frames import comparison_frame, recall_frame
from drtstudy.display.palette import colour
from drtstudy.reporting import captions, tables
from drtstudy.reporting.chosen import chosen_files
from drtstudy.reporting.figures import drawing, wanted_figures
from drtstudy.reporting.formats import as_csv, as_latex, as_markdown
from drtstudy.reporting.paper import paper_table
from drtstudy.reporting.provenance import provenance
from drtstudy.reporting.verdict import verdict
from drtstudy.results import Results
from drtstudy.study.family import family_of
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


class Page:
    def __init__(self, results: Results, figure_format: str) -> None:
        self.results, self.view, self.figure_format = results, results.view, figure_format
        self.files: dict[str, File] = {}
        self._stems: set[str] = set()

    def html(self) -> str:
        view, summary = self.view, self.results.summary()
        names = [plan.name for plan in view.study.datasets]
        with drawing():
            datasets = [self._dataset(plan, summary) for plan in view.study.datasets]
        self._keep("tables/trials.csv", as_csv(self.results.trials))
        paper = paper_table([view]) if view.tested and any(map(view.scored, names)) else None
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("drtstudy.reporting"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return environment.get_template("report.html").render(
            name=view.study.options.name,
            stamp=view.ledger.stamp,
            verdict=verdict(self.results.view),
            notes=self.results.notes,
            datasets=datasets,
            paper=paper
            and {
                "Markdown": self._keep("tables/paper.md", paper.as_markdown()),
                "LaTeX": self._keep("tables/paper.tex", paper.as_latex()),
            },
            colours={label: colour(number) for number, label in enumerate(view.labels)},
            provenance=provenance(view),
        )

    def _dataset(self, plan: DatasetPlan, summary: pd.DataFrame) -> dict[str, Any]:
        view, name = self.view, plan.name
        prefix = f"{name}-" if view.study.datasets[1:] else ""
        figures = defaultdict(list)
        for wanted in wanted_figures(self.results, plan):
            if drawn := wanted.render({"svg", self.figure_format}):
                stem = self._stem("figures", prefix + wanted.name)
                self._keep(f"{stem}.{self.figure_format}", drawn[self.figure_format])
                figures[wanted.section].append((File(f"{stem}.svg", drawn["svg"]), wanted.caption))
        own = summary[summary.dataset == name]
        compared = [found for found in view.comparisons() if found.cell.dataset == name]
        if view.tested and (cells := view.scored(name)):
            recall = recall_frame(view, cells).reset_index(allow_duplicates=True)
            self._keep(self._stem("tables", f"{prefix}class-recall") + ".csv", as_csv(recall))
        results = tables.results_table(view, name, settings=False)
        return {
            "name": name,
            "about": captions.data_line(view.header, plan),
            "verdict": verdict(view, name),
            "heading": captions.heading(view),
            "results": self._table(f"{prefix}results", results, own[own.sweep.isna()]),
            "reading": [
                captions.chance_line(view, plan),
                captions.interval_scope(view, plan),
                captions.labels_used(view, plan),
                *captions.other_columns(view),
            ],
            "comparisons": compared
            and self._table(
                f"{prefix}comparisons",
                tables.comparison_table(compared),
                comparison_frame(view, compared),
            ),
            "family": captions.family_scope(view, view.family) if compared else "",
            "sweeps": {
                sweep.label: self._table(
                    f"{prefix}sweep-{sweep.label}",
                    tables.sweep_table(view, name, sweep),
                    own[own.sweep == sweep.label],
                )
                for sweep in (plan.sweeps if view.tested else [])
            },
            "figures": figures,
            "stress_scope": captions.stress_scope(view, plan),
            "stressed": bool(plan.stresses),
            "tables": self._robustness_tables(plan, prefix, own),
            "settings": tables.settings_table(view, name),
            "spread": spread_table(view, name),
            "time": tables.time_table(view, name),
            "chosen": [
                (
                    file,
                    self._keep(
                        self._stem("chosen", prefix + "-".join(file.cells)) + ".yaml", file.text
                    ),
                )
                for file in chosen_files(view, name)
            ],
        }

    def _robustness_tables(
        self, plan: DatasetPlan, prefix: str, summary: pd.DataFrame
    ) -> dict[str, dict[str, dict[str, Any]]]:
        """By section and heading."""
        view, name, found = self.view, plan.name, defaultdict[str, dict[str, dict[str, Any]]](dict)
        if table := tables.front_table(view, name):
            fronts = self.results.fronts()
            kept = self._table(f"{prefix}fronts", table, fronts[fronts.dataset == name])
            found["trade-off"]["The points of each front, with their settings"] = kept
        if plan.stresses:
            table = tables.stress_table(view, name, plan.stresses)
            kept = self._table(f"{prefix}stresses", table, summary[summary.sweep.isna()])
            found["stresses"]["Accuracy under every stress, in per cent"] = kept
            family = family_of(view.study, metric=view.robustness(name))
            if compared := [c for c in view.comparisons(family) if c.cell.dataset == name]:
                table, numbers = tables.comparison_table(compared), comparison_frame(view, compared)
                kept = self._table(f"{prefix}stress-comparisons", table, numbers)
                found["stresses"][f"The paired comparisons under {family.metric}"] = kept
        if costs := [c for c in view.label_noise_costs if c.cell.dataset == name]:
            table, numbers = tables.label_noise_table(costs), comparison_frame(view, costs)
            kept = self._table(f"{prefix}label-noise", table, numbers)
            found["stresses"]["What label noise costs, paired with the run on true labels"] = kept
        return found

    def _table(self, name: str, table: tables.Table, numbers: pd.DataFrame) -> dict[str, Any]:
        stem = self._stem("tables", name)
        forms = {
            "CSV": self._keep(f"{stem}.csv", as_csv(numbers)),
            "Markdown": self._keep(f"{stem}.md", as_markdown(table)),
            "LaTeX": self._keep(f"{stem}.tex", as_latex(table)),
        }
        return {"columns": table, "files": forms}

    def _stem(self, folder: str, name: str) -> str:
        """A user's text is no path, and two names may come to the same."""
        letters = unicodedata.normalize("NFKD", name.lower())
        stem = first = f"{folder}/{re.sub('[^a-z0-9_]+', '-', letters).strip('-')[:80] or 'x'}"
        number = 1
        while stem in self._stems:
            number += 1
            stem = f"{first}-{number}"
        self._stems.add(stem)
        return stem

    def _keep(self, path: str, content: str | bytes) -> File:
        if isinstance(content, str):  # a spreadsheet takes CSV for UTF-8 only after this mark
            marked = path.endswith(".csv") and not content.isascii()
            content = content.encode("utf-8-sig" if marked else "utf-8")
        self.files[path] = File(path, content)
        return self.files[path]
