"""Optuna's proposals for a cell, as a pure function of that cell's earlier results."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from drtstudy.ledger.records import Record
from drtstudy.ledger.selection import scores
from drtstudy.study.cells import Cell
from drtstudy.study.forms import Choices, Range, Searched, Value, Values, show
from drtstudy.study.plan import Study
from drtstudy.study.seeds import seed_for


def propose_batch(
    study: Study, cell: Cell, split: int, earlier: list[Record], count: int | None = None
) -> list[Values]:
    """Settings for `count` trials, or a batch, that follow `earlier`, which starts at trial 0.

    The cell's Optuna study is rebuilt for each batch. A continued run therefore takes the same
    path through this code as an unbroken one, and neither the budget nor timing can enter.
    """
    proposals = []
    with _quiet():
        search = optuna_study(study, cell, earlier)
        for number in range(len(earlier), len(earlier) + (count or study.search.batch)):
            # The seed leaves the cell out: cells with equal ranges try equal random settings.
            seed = seed_for(study.options.seed, "proposal", split, number)
            search.sampler = optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=study.search.startup, multivariate=True
            )
            if number == 0:
                search.enqueue_trial(_parameters(cell, cell.start()))
            proposals.append(cell.settle(partial(_suggest, search.ask())))
    return proposals


def optuna_study(study: Study, cell: Cell, records: list[Record]) -> optuna.Study:
    search = optuna.create_study(
        study_name=cell.name, directions=["maximize"] * len(study.search.metric)
    )
    forms = {name: form for name, form in cell.space.items() if isinstance(form, Range | Choices)}
    complete = [scores(study.search, record) for record in records if record.state == "complete"]
    # TPE ignores trials in the state FAIL, and would keep proposing what diverged.
    worst = [
        min((found[i] for found in complete), default=0) - 1 for i in range(len(search.directions))
    ]
    for record in records:
        parameters = _parameters(cell, record.spec.settings)
        values = scores(study.search, record) if record.state == "complete" else worst
        distributions = {name: _distribution(forms[name]) for name in parameters}
        search.add_trial(
            optuna.trial.create_trial(params=parameters, distributions=distributions, values=values)
        )
    return search


def _parameters(cell: Cell, settings: Values) -> Values:
    """The searched settings as Optuna holds them: a choice as text, since it may be a list."""
    return {
        name: _choice_name(settings[name])
        if isinstance(cell.space[name], Choices)
        else settings[name]
        for name in cell.searched
        if name in settings
    }


def _choice_name(value: Value) -> str:
    return show(value, digits=17)


def _distribution(form: Searched) -> BaseDistribution:
    if isinstance(form, Choices):
        return CategoricalDistribution([_choice_name(choice) for choice in form.choices])
    if isinstance(form.low, int) and isinstance(form.high, int):
        return IntDistribution(form.low, form.high, log=form.log)
    return FloatDistribution(form.low, form.high, log=form.log)


def _suggest(trial: optuna.Trial, name: str, form: Searched) -> Value:
    if isinstance(form, Choices):
        named = {_choice_name(choice): choice for choice in form.choices}
        return named[trial.suggest_categorical(name, list(named))]
    if isinstance(form.low, int) and isinstance(form.high, int):
        return trial.suggest_int(name, form.low, form.high, log=form.log)
    # Three digits are plenty, and let the settings that tables print rerun the trial exactly.
    rounded = float(f"{trial.suggest_float(name, form.low, form.high, log=form.log):.3g}")
    return form.start if trial.number == 0 else min(max(rounded, form.low), form.high)


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
