"""A cell's search records as an Optuna study. Optuna stores nothing of its own."""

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
from optuna.trial import TrialState

from drtstudy.ledger.selection import Tried
from drtstudy.settings.forms import Choices, Range, Searched, Value, Values, show
from drtstudy.study.cells import Cell
from drtstudy.study.plan import Study


def optuna_study(study: Study, cell: Cell, trials: list[Tried]) -> optuna.Study:
    search = optuna.create_study(
        study_name=cell.name, directions=["maximize"] * len(study.search.metric)
    )
    forms = {name: form for name, form in cell.space.items() if isinstance(form, Range | Choices)}
    known = {name: _distribution(form) for name, form in forms.items()}
    complete = [trial.scores for trial in trials if trial.scores]
    # TPE ignores trials in the state FAIL, and would keep proposing what diverged.
    worst = [
        min((found[i] for found in complete), default=0) - 1 for i in range(len(search.directions))
    ]
    for trial in trials:
        parameters = parameters_of(cell, trial.settings)
        distributions = {name: known[name] for name in parameters}
        create = partial(optuna.trial.create_trial, params=parameters, distributions=distributions)
        if trial.scores:
            search.add_trial(create(values=trial.scores))
        elif study.search.prune:  # TPE ranks these by how far they got, and a failed one last
            search.add_trial(create(state=TrialState.PRUNED, intermediate_values=trial.checks))
        else:
            search.add_trial(create(values=worst))
    return search


def parameters_of(cell: Cell, settings: Values) -> Values:
    """The searched settings as Optuna holds them: a choice as text, since it may be a list."""
    return {
        name: choice_name(settings[name])
        if isinstance(cell.space[name], Choices)
        else settings[name]
        for name in cell.searched
        if name in settings
    }


def choice_name(value: Value) -> str:
    return show(value, digits=17)


def _distribution(form: Searched) -> BaseDistribution:
    if isinstance(form, Choices):
        return CategoricalDistribution([choice_name(choice) for choice in form.choices])
    if isinstance(form.low, int) and isinstance(form.high, int):
        return IntDistribution(form.low, form.high, log=form.log)
    return FloatDistribution(form.low, form.high, log=form.log)


@contextmanager
def quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
