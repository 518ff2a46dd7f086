"""Tries ways to search and to choose on the stored table of trials, and learns the portfolios.

    python benchmarks/replay_table.py      # once
    python benchmarks/replay.py [--gp] [--learn]

Portfolios are learned on the teaching data sets, and every figure is from the others. It is the
mean balanced accuracy on their test rows, in per cent.
"""

import argparse
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import replay_rules as rules
from replay_trials import Table, tables

from drtstudy.ledger.status import MOST_MEMBERS
from drtstudy.study.defaults import METHODS

ROOT = Path(__file__).parent.parent
PORTFOLIOS = ROOT / "drtstudy" / "study" / "portfolios.json"
OBJECTIVES = ("drt", "dml", "softmax", "mcml")
LEARNED = [label for label in METHODS if label != "ensemble"]
FORMER = [label for label in LEARNED if label != "extra_trees"] + ["forest"]
SEEDS = 3
TPE = partial(optuna.samplers.TPESampler, multivariate=True)
Portfolios = dict[str, list[int]]


def former_search(table: Table, method: str, seed: int) -> int:
    """As in release 0.4.0: one scale, the defaults, random trials and TPE, by accuracy."""
    own = table.of(method)
    scales = [table.trials[trial]["settings"].get("preprocess.scale", "") for trial in own]
    among = own[np.equal(scales, scales[0])]
    tried = rules.searched(table, among, _at_random(among, seed), table.errors, TPE, seed)
    return rules.by_accuracy(table, tried)


def _at_random(among: np.ndarray, seed: int, count: int = rules.STARTUP) -> list[int]:
    return [among[0], *np.random.default_rng(seed).permutation(among[1:])[: count - 1]]


def searches(table: Table, method: str, learned: Portfolios, seed: int, gp: bool) -> dict[str, int]:
    """The trial that each way of searching ends with."""
    own = table.of(method)
    first = list(own[learned[method]])
    search = partial(rules.searched, table, own, seed=seed)
    tried = search(first, table.briers, TPE)
    at_random = search(_at_random(own, seed), table.briers, TPE)
    others = np.random.default_rng(seed).permutation(np.setdiff1d(own, first))
    found = {
        "declared defaults, no search": own[0],
        "learned defaults, no search": first[0],
        "release 0.4.0": former_search(table, method, seed),
        "random start, TPE": rules.by_brier(table, at_random),
        "portfolio alone": rules.by_brier(table, first),
        "portfolio, random": rules.by_brier(table, [*first, *others][: rules.TRIALS]),
        "portfolio, TPE": rules.by_brier(table, tried),
        "by accuracy": rules.by_accuracy(table, search(first, table.errors, TPE)),
        "default unless beaten": rules.first_unless_beaten(table, tried),
        "repeated folds": rules.by_repeated_folds(table, tried),
        "reshuffled folds": rules.by_reshuffled_folds(table, tried),
        "finalists rerun": rules.by_rerun_finalists(table, tried),
        "best in hindsight": own[table.score[own].argmax()],
    }
    if gp and not seed:
        found["portfolio, GP"] = rules.by_brier(
            table, search(first, table.briers, optuna.samplers.GPSampler)
        )
    return found


def picks(table: Table, learned: Portfolios, seed: int) -> dict[str, float]:
    """The test score of each way of choosing among the methods."""
    firsts = [list(table.of(method)[learned[method]]) for method in LEARNED]
    defaults = [first[0] for first in firsts]
    tried = [
        rules.searched(table, table.of(method), first, table.briers, TPE, seed)
        for method, first in zip(LEARNED, firsts, strict=True)
    ]
    chosen = [rules.by_brier(table, own) for own in tried]
    former = [former_search(table, method, seed) for method in FORMER]
    return {
        "extra trees": table.score[table.of("extra_trees")[0]],
        "release 0.4.0": table.score[rules.by_accuracy(table, former)],
        "best by accuracy": table.score[rules.by_accuracy(table, chosen)],
        "best by Brier": table.score[rules.by_brier(table, chosen)],
        "ensemble of defaults": rules.ensemble(table, defaults, MOST_MEMBERS),
        "ensemble of portfolios": rules.ensemble(
            table, [rules.by_brier(table, first) for first in firsts], MOST_MEMBERS
        ),
        "ensemble if ahead": rules.ensemble_if_ahead(table, chosen, MOST_MEMBERS),
        "ensemble": rules.ensemble(table, chosen, MOST_MEMBERS),
        "ensemble of all": rules.ensemble(table, chosen),
    }


def replayed(held_out: list[Table], learned: dict[str, Portfolios], gp: bool) -> Iterator[tuple]:
    for table in held_out:
        kind = table.case.kind
        for seed in range(SEEDS):
            for method in OBJECTIVES:
                for rule, trial in searches(table, method, learned[kind], seed, gp).items():
                    yield kind, method, rule, table.score[trial]
            for rule, score in picks(table, learned[kind], seed).items():
                yield kind, "pick", rule, score


def write_portfolios(found: list[Table], learned: dict[str, Portfolios]) -> None:
    """Robust DRT's come from `robust_defaults.py`, since this table holds no attack."""
    stored = json.loads(PORTFOLIOS.read_text())
    for kind, portfolios in learned.items():
        table = next(table for table in found if table.case.kind == kind)
        no_gain = OBJECTIVES if kind == "pixels" else ()
        for method in (label for label in LEARNED if label not in ("robust-drt", *no_gain)):
            trials = table.of(method)[portfolios[method]]
            stored.setdefault(kind, {})[method] = [table.trials[n]["settings"] for n in trials]
    PORTFOLIOS.write_text(json.dumps(stored, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gp", action="store_true", help="also try Optuna's slow GP sampler")
    parser.add_argument("--learn", action="store_true", help="only write the package's portfolios")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    found = tables()
    learned = {}
    for kind in dict.fromkeys(table.case.kind for table in found):
        teaching = [table for table in found if table.case.kind == kind and table.case.teaches]
        learned[kind] = {m: rules.portfolio(teaching, m, rules.STARTUP) for m in LEARNED}
    if options.learn:
        write_portfolios(found, learned)
        return
    rows = replayed([table for table in found if not table.case.teaches], learned, options.gp)
    frame = pd.DataFrame(rows, columns=["kind", "method", "rule", "score"])
    means = frame.groupby(["kind", "method", "rule"], sort=False)["score"].mean().round(2)
    means.to_csv(ROOT / "docs" / "results" / "replay.csv")
    print(means.unstack(["kind", "method"], sort=False).to_string())


if __name__ == "__main__":
    main()
