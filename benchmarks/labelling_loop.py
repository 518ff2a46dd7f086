"""Labels from nothing with `suggest` and `fit`, and holds what they report against a true test set.

    python benchmarks/labelling_loop.py banking77|tables|curves

Each `fit` has its first round only, so that no result depends on the clock. What the file in
docs/results already holds is not run again.
"""

import argparse
import logging
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cases import CASES, TEXT_BACKBONE, table
from labelling_cases import HELD_OUT, KIND_OF, extend, numbers, settings_for

import drtstudy
from drtstudy.analysis.forecast import curves
from drtstudy.analysis.gains import gain_of
from drtstudy.datasets.downloads import cache_folder

QUIETLY: dict[str, Any] = {"in_process": True, "progress": False, "report": False}
FIRST_ROUND = 0.01  # seconds, a budget under which no other runs
BANKING_TOTALS = (154, 270, 385, 577, 770)
WITHOUT_RANDOM = "banking77 without random rows"
TABLE_TOTALS = (50, 100, 150)
SIZES = (2, 4, 8, 16, 32, 64, 128, 256)
TEACHING = [case.name for case in CASES if case.teaches and case.kind == "table"] + ["usps"]


def loop(
    pool: pd.DataFrame,
    test: pd.DataFrame,
    totals: tuple[int, ...],
    random: int | None,
    settings: dict[str, Any],
) -> list[dict[str, Any]]:
    """The last column is the label. At the end, one more study tests on any labelled rows."""
    label = pool.columns[-1]
    truth = pool[label].astype(str)
    frame = pool.assign(**{label: None})
    model = None
    rows = []

    def fitted(folder: Path, **own: Any) -> tuple[Any, dict[str, Any]]:
        found = drtstudy.fit(
            frame, label, budget=FIRST_ROUND, out=folder, **QUIETLY, **settings, **own
        )
        results = found.results
        measure, low, high = results.leaderboard().loc["pick"].iloc[:3].items()
        row = {"labels": frame[label].count(), "measure": measure[0], "reported": measure[1]}
        row |= {"low": low[1], "high": high[1]}
        for name, each in (("true", results.model(results.best_cell())), ("refitted", found)):
            right = pd.Series(each.predict(test).astype(str) == test[label].astype(str).to_numpy())
            by_class = right.groupby(test[label].to_numpy()).mean().mean()
            row[name] = by_class if measure[0] == "balanced_accuracy" else right.mean()
        gain = gain_of(results.view)
        if gain:
            change = gain.difference
            row |= {"gain": change.mean, "gain_low": change.low, "gain_high": change.high}
        return found, row

    with tempfile.TemporaryDirectory() as scratch:
        for total in totals:
            count = total - frame[label].count()
            chosen = drtstudy.suggest(frame, count, label, model=model, random=random, **settings)
            frame.loc[chosen.index, label] = truth[chosen.index]
            model, row = fitted(Path(scratch, "study"))
            rows.append({"tested": "random rows" if random is None else "chosen rows"} | row)
        if totals == TABLE_TOTALS:
            rows.append({"tested": "any rows"} | fitted(Path(scratch, "any"), test_on="any")[1])
    return rows


def banking77(name: str, seed: int) -> list[dict[str, Any]]:
    """The lottery has no seed, so a later one leaves a random twentieth of the pool out."""
    pool, test = (pd.read_csv(cache_folder() / "banking77" / f"{n}.csv") for n in ("train", "test"))
    pool = pool.sample(frac=0.95, random_state=seed) if seed else pool
    random = 0 if name == WITHOUT_RANDOM else None
    return loop(pool, test, BANKING_TOTALS, random, {"backbone": TEXT_BACKBONE})


def tables(name: str, seed: int) -> list[dict[str, Any]]:
    frame, categorical = table(name)
    frame = frame.sample(frac=1, random_state=seed).head(4000)
    half = len(frame) // 2
    plain = [column for column in frame if column not in ("target", *categorical)]
    frame = frame[[*plain, *categorical, "target"]]
    settings = {"categorical": categorical, "keep": plain}
    return loop(frame[:half], frame[half:], TABLE_TOTALS, None, settings)


def curve(name: str, seed: int) -> list[dict[str, Any]]:
    """The pick's accuracy at each number of random labels, on which forecasts are checked."""
    x, y = numbers(name)
    settings = settings_for(name)
    sizes = [size for size in SIZES if size <= 0.6 * np.median(np.bincount(y))]
    sizes = [size for size in sizes if 12 <= size * (y.max() + 1) <= 2500]
    if len(sizes) < 4:
        return []
    study = settings | {
        "seed": seed,
        "data": {"source": (x, y), "duplicates": "independent"},
        "methods": ["logistic", "lda"] if settings else ["logistic", "extra_trees"],
        "splits": 1,
        "validation": "holdout",
        "train_per_class": {"grid": sizes},
        "sampling": "random",
        "search": {"trials": 0, "metric": "brier"},
        "replicates": 5,
        "stress": {},
    }
    with tempfile.TemporaryDirectory() as scratch:
        view = drtstudy.run(study, Path(scratch, "study"), **QUIETLY).view
        points = curves(view, None)["random"]
    about = {"teaches": name not in KIND_OF, "test_rows": view.header.data["data"].pools[0]["test"]}
    return [
        about
        | {"labels": point.labels}
        | {
            f"accuracy_{r.spec.number}": r.measures["test_accuracy"]
            for r in point.cell.splits[0].complete_replicates
        }
        for point in points
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", choices=["banking77", "tables", "curves"])
    work = parser.parse_args().work
    logging.disable(logging.WARNING)
    names, seeds, rows_of = {
        "banking77": (["banking77"], 3, banking77),
        "tables": ([n for n in HELD_OUT["table"] if len(table(n)[0]) >= 1000], 3, tables),
        "curves": ([*TEACHING, *KIND_OF], 1, curve),
    }[work]
    cases = [(name, seed) for seed in range(seeds) for name in names]
    cases += [(WITHOUT_RANDOM, 0)] if work == "banking77" else []
    extend(f"labelling-{work}.csv", cases, rows_of)


if __name__ == "__main__":
    main()
