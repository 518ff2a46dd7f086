"""Optuna's proposals for a search, as a pure function of what it remembers."""

import warnings
from functools import partial

import optuna

from drtstudy.ledger.searches import choice_name, optuna_study, parameters_of, quiet
from drtstudy.search.searches import Inquiry
from drtstudy.seeds import seed_for
from drtstudy.settings.forms import Choices, Searched, Value, Values
from drtstudy.study.cells import cells_of, of_repeat
from drtstudy.study.plan import Study


class Proposer:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.cells = {cell.id: cell for cell in cells_of(study)}

    def propose(self, inquiry: Inquiry) -> list[Values]:
        """The Optuna study is built for each batch, so any worker can propose for any search."""
        cell = self.cells[inquiry.cell_id]
        split = inquiry.split
        starts = cell.known_starts(split)
        proposals = []
        with quiet():
            search = optuna_study(self.study, cell, inquiry.remembered)
            for number in inquiry.numbers:
                search.sampler = self._sampler(inquiry, number)
                if number < len(starts):  # what a later one leaves open is drawn at random
                    known = (number and starts[number]) or cell.start(number, split)
                    search.enqueue_trial(parameters_of(cell, known))
                proposed = cell.resolve(partial(_suggest, search.ask()))
                proposals.append(proposed if number else cell.start(0, split))
        return proposals

    def _sampler(self, inquiry: Inquiry, number: int) -> optuna.samplers.TPESampler:
        """The seed leaves the cell out: cells with equal ranges try equal random settings."""
        names = inquiry.split, number, *of_repeat(inquiry.repeat)
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            return optuna.samplers.TPESampler(
                seed=seed_for(self.study.options.seed, "proposal", *names),
                n_startup_trials=self.study.search.startup,
                multivariate=True,
                group=True,  # or settings that only some trials have are drawn one by one
            )


def _suggest(trial: optuna.Trial, name: str, form: Searched) -> Value:
    if isinstance(form, Choices):
        named = {choice_name(choice): choice for choice in form.choices}
        return named[trial.suggest_categorical(name, list(named))]
    if isinstance(form.low, int) and isinstance(form.high, int):
        return trial.suggest_int(name, form.low, form.high, log=form.log)
    # Three digits are plenty, and let the settings that tables print rerun the trial exactly.
    rounded = float(f"{trial.suggest_float(name, form.low, form.high, log=form.log):.3g}")
    return min(max(rounded, form.low), form.high)
