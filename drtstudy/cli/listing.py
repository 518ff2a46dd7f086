"""`drtstudy results`: which table, and in what format."""

import sys
from dataclasses import dataclass
from pathlib import Path

from drtstudy.analysis.view import StudyView
from drtstudy.cli.console import make_console
from drtstudy.cli.formats import FOR_DOCUMENTS, FOR_PROGRAMS
from drtstudy.cli.results import print_comparisons, print_summary, print_trials
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.messages import did_you_mean
from drtstudy.reporting import tables
from drtstudy.reporting.captions import EXPLORATORY, is_declared
from drtstudy.results import Results
from drtstudy.study.extras import spelled
from drtstudy.study.family import checked_family


@dataclass(frozen=True)
class Listing:
    trials: bool
    compare: bool
    format: str
    measure: str | None
    baseline: str | None
    methods: list[str]

    def show(self, folder: Path) -> None:
        self._check()
        ledger, measure = Ledger.open(folder), self.measure and spelled(self.measure)
        study = ledger.header.study
        _check_flag("measure", measure, [*study.scored_by])
        if self.compare:
            self._comparisons(Results(ledger))
        elif writer := FOR_PROGRAMS.get(self.format):
            results = Results(ledger)
            sys.stdout.write(writer(results.trials if self.trials else results.summary()))
        elif self.trials:
            shown = study.scored_by[measure or study.search.metric[0]]
            print_trials(make_console(), Results(ledger).trials, shown)
        elif self.format == "table":
            print_summary(make_console(), ledger, measure)
        else:
            view = StudyView(ledger, measure)
            each = [_named(view, plan.name) for plan in view.study.datasets]
            sys.stdout.write("\n".join(map(FOR_DOCUMENTS[self.format], each)))

    def _comparisons(self, results: Results) -> None:
        view = results.view
        methods = [  # a label may itself hold a comma
            label.strip()
            for given in self.methods
            for label in ([given] if given in view.labels else given.split(","))
        ]
        family = checked_family(view.study, self.baseline, methods, self.measure)
        if not is_declared(view, family) and self.format != "table":
            print(EXPLORATORY, file=sys.stderr)
        if writer := FOR_PROGRAMS.get(self.format):
            sys.stdout.write(writer(results.compare(self.baseline, methods, self.measure)))
        elif self.format == "table":
            print_comparisons(make_console(), view, family)
        else:
            table = tables.comparison_table(view.comparisons(family))
            sys.stdout.write(FOR_DOCUMENTS[self.format](table))

    def _check(self) -> None:
        _check_flag("format", self.format, ["table", *FOR_PROGRAMS, *FOR_DOCUMENTS])
        if self.trials and self.compare:
            raise InputError("--trials and --compare are two tables. Give one of them.")
        if self.trials and self.format in FOR_DOCUMENTS:
            raise InputError(f"--trials has no --format {self.format}. Use table, csv or json.")
        if (self.baseline or self.methods) and not self.compare:
            raise InputError("--baseline and --methods go with --compare.")
        if self.measure and self.format in FOR_PROGRAMS and not self.compare:
            raise InputError(
                f"--measure is for the table; --format {self.format} has every measure."
            )


def _check_flag(flag: str, value: str | None, valid: list[str]) -> None:
    if value is not None and value not in valid:
        raise InputError(f"--{flag} cannot be {value}. {did_you_mean(value, valid)}")


def _named(view: StudyView, dataset: str) -> tables.Table:
    table = tables.results_table(view, dataset)
    name = tables.Column("data set", [dataset] * len(table[0].texts), False)
    return [name, *table] if view.study.datasets[1:] else table
