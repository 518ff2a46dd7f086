"""Optuna's proposals for a cell, as a pure function of that cell's earlier results."""

from functools import partial

import optuna

from drtstudy.ledger.records import Record
from drtstudy.ledger.searches import choice_name, optuna_study, parameters_of, quiet
from drtstudy.seeds import seed_for
from drtstudy.settings.forms import Choices, Searched, Value, Values
from drtstudy.study.cells import Cell, of_repeat
from drtstudy.study.plan import Study


def propose_batch(
    study: Study,
    cell: Cell,
    split: int,
    earlier: list[Record],
    count: int | None = None,
    repeat: int = 0,
) -> list[Values]:
    """Settings for `count` trials, or a batch, that follow `earlier`, which starts at trial 0.

    The cell's Optuna study is rebuilt for each batch. A continued run therefore takes the same
    path through this code as an unbroken one, and neither the budget nor timing can enter.
    """
    proposals = []
    starts = cell.known_starts(split)
    with quiet():
        search = optuna_study(study, cell, earlier)
        for number in range(len(earlier), len(earlier) + (count or study.search.batch)):
            # The seed leaves the cell out: cells with equal ranges try equal random settings.
            seed = seed_for(study.options.seed, "proposal", split, number, *of_repeat(repeat))
            search.sampler = optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=study.search.startup, multivariate=True
            )
            if number < len(starts):  # what a later one leaves open is drawn at random
                known = (number and starts[number]) or cell.start(number, split)
                search.enqueue_trial(parameters_of(cell, known))
            proposed = cell.resolve(partial(_suggest, search.ask()))
            proposals.append(proposed if number else cell.start(0, split))
    return proposals


def _suggest(trial: optuna.Trial, name: str, form: Searched) -> Value:
    if isinstance(form, Choices):
        named = {choice_name(choice): choice for choice in form.choices}
        return named[trial.suggest_categorical(name, list(named))]
    if isinstance(form.low, int) and isinstance(form.high, int):
        return trial.suggest_int(name, form.low, form.high, log=form.log)
    # Three digits are plenty, and let the settings that tables print rerun the trial exactly.
    rounded = float(f"{trial.suggest_float(name, form.low, form.high, log=form.log):.3g}")
    return min(max(rounded, form.low), form.high)
