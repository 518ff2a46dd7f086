"""Ways to search and to choose, replayed on a stored table. They see only validation rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from replay_trials import Table, accuracy, row_briers

from drtstudy.models.mixing import greedy_weights, row_shares

TRIALS = 12
STARTUP = 6
LOGARITHMIC = 8  # the ratio of a setting's largest value to its smallest
Sampler = Callable[..., optuna.samplers.BaseSampler]


def portfolio(tables: Sequence[Table], method: str, count: int) -> list[int]:
    """Each entry most lowers the mean test Brier score of the best so far by validation.

    The entries are places among the method's trials. `raw` always begins as the nearest row.
    """
    val = np.array([table.briers[table.of(method), 0] for table in tables])
    test = np.array([table.test_briers[table.of(method)] for table in tables])
    best_val = np.full((len(tables), 1), np.inf)
    its_test = np.zeros((len(tables), 1))
    places: list[int] = []
    for _ in range(min(count, val.shape[1])):
        with_each = np.where(val < best_val, test, its_test)
        means = with_each.mean(axis=0)
        means[places] = np.inf
        places.append(int(means.argmin()) if places or method != "raw" else 0)
        its_test = with_each[:, places[-1:]]
        best_val = np.minimum(best_val, val[:, places[-1:]])
    return places


def by_accuracy(table: Table, tried: Sequence[int]) -> int:
    return tried[table.errors[tried, 0].round(9).argmin()]


def by_brier(table: Table, tried: Sequence[int]) -> int:
    return tried[table.briers[tried, 0].argmin()]


def by_repeated_folds(table: Table, tried: Sequence[int]) -> int:
    return tried[table.briers[tried].mean(axis=1).argmin()]


def by_reshuffled_folds(table: Table, tried: Sequence[int]) -> int:
    sets = np.arange(len(tried)) % table.briers.shape[1]
    return tried[table.briers[tried, sets].argmin()]


def by_rerun_finalists(table: Table, tried: Sequence[int]) -> int:
    return by_repeated_folds(table, np.take(tried, table.briers[tried, 0].argsort()[:3]))


def first_unless_beaten(table: Table, tried: Sequence[int]) -> int:
    """By more than a standard error."""
    best = by_brier(table, tried)
    gain = table.row_briers[tried[0], 0] - table.row_briers[best, 0]
    return best if gain.mean() > gain.std() / np.sqrt(len(gain)) else tried[0]


def searched(
    table: Table,
    among: np.ndarray,
    first: Sequence[int],
    losses: np.ndarray,
    sampler: Sampler,
    seed: int,
) -> list[int]:
    """The `first` trials, and then those of `among` that are nearest to the sampler's proposals."""
    settings = {trial: table.trials[trial]["settings"] for trial in among}
    space = _space(list(settings.values()))
    study = optuna.create_study(sampler=sampler(seed=seed, n_startup_trials=STARTUP))
    tried: list[int] = []
    while len(tried) < min(TRIALS, len(among)):
        if len(tried) < len(first):
            trial = first[len(tried)]
        else:
            asked = study.ask(space)
            study.tell(asked, state=optuna.trial.TrialState.FAIL)
            left = (trial for trial in among if trial not in tried)
            trial = min(left, key=lambda trial: _gap(settings[trial], asked.params, space))
        tried.append(trial)
        own = {name: settings[trial][name] for name in space}
        value = float(losses[trial, 0])
        study.add_trial(optuna.trial.create_trial(params=own, distributions=space, value=value))
    return tried


def _space(settings: list[dict[str, Any]]) -> dict[str, BaseDistribution]:
    space: dict[str, BaseDistribution] = {}
    for name in settings[0]:
        values = sorted({own[name] for own in settings})
        if isinstance(values[0], str):
            space[name] = CategoricalDistribution(values)
        else:
            log = values[-1] > LOGARITHMIC * values[0]
            space[name] = FloatDistribution(values[0], values[-1], log=log)
    return space


def _gap(own: dict[str, Any], asked: dict[str, Any], space: dict[str, BaseDistribution]) -> float:
    total = 0.0
    for name, form in space.items():
        if isinstance(form, CategoricalDistribution):
            total += own[name] != asked[name]
        elif form.high > form.low:
            at = np.array([own[name], asked[name], form.high, form.low])
            at = np.log(at) if form.log else at
            total += ((at[0] - at[1]) / (at[2] - at[3])) ** 2
    return total


def ensemble(table: Table, members: Sequence[int], most: int | None = None) -> float:
    """The test score of the `most` best members, with the weights that validation gives them."""
    members = np.take(members, table.briers[members, 0].argsort()[:most])
    labels = table.val_labels
    weights = greedy_weights(table.val[members, 0], labels, row_shares(labels, balanced=True))
    return 100 * float(accuracy(np.tensordot(weights, table.test[members], 1), table.test_labels))


def ensemble_if_ahead(table: Table, members: Sequence[int], most: int) -> float:
    """Only if it beats the best member when each fold takes its weights from the others."""
    members = np.take(members, table.briers[members, 0].argsort()[:most])
    val = table.val[members, 0]
    labels = table.val_labels
    mixed = np.zeros_like(val[0])
    for own in (table.folds == fold for fold in np.unique(table.folds)):
        weights = greedy_weights(val[:, ~own], labels[~own], row_shares(labels[~own], True))
        mixed[own] = np.tensordot(weights, val[:, own], 1)
    ahead = row_briers(mixed, labels) @ row_shares(labels, True) < table.briers[members[0], 0]
    return ensemble(table, members) if ahead else table.score[members[0]]
