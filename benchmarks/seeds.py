"""How often a study separates a method from a copy of it, over many seeds.

    python benchmarks/seeds.py [--seeds 40] [--out docs/results/seeds.csv]

A seed draws the pools, the samples, the searches and the weights afresh. The two methods differ
only in the luck of their searches. What the file already holds is not run again.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from harness import ROOT

import drtstudy

# An exact copy would get the very same proposals. This one has its choices in another order, and
# a range that always rounds to its default, which only shifts the random draws of its search.
COPY = {
    "objective": "drt",
    "t_init": {"choices": ["quantile", "class_mean"]},
    "t_neg_scale": {"low": 1, "high": 1.0001},
}
TWINS = {
    "methods": {"drt": {}, "copy": COPY},
    "stress": {"noise": {"size": 1}},
    "resources": {"gpu": 0},
    "portfolio": "none",
    "preprocess": {"scale": "auto"},
}
FEW_DIGITS = {"data": "digits", "train_per_class": 10, "training": {"steps": 100}, "splits": 1}
BY_ACCURACY = {"metric": "accuracy"}
DESIGNS = {
    "five splits": {"data": "wine", "partition": False, "replicates": 2, "search": BY_ACCURACY},
    "five searches": FEW_DIGITS | {"replicates": 10, "search": BY_ACCURACY},
    "one search": FEW_DIGITS | {"replicates": 10, "search": BY_ACCURACY | {"repeats": 1}},
}
COLUMNS = ["metric", "difference", "ci_low", "ci_high", "p_value", "conclusion"]


def comparisons(seed: int) -> Iterator[dict[str, Any]]:
    for design, study in DESIGNS.items():
        with tempfile.TemporaryDirectory() as folder:
            seeded = TWINS | study | {"seed": seed}
            results = drtstudy.run(seeded, folder, in_process=True, progress=False, report=False)
            for measure in (None, "noise/1"):
                (found,) = results.compare(metric=measure)[COLUMNS].to_dict("records")
                yield {"seed": seed, "design": design} | found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / "results" / "seeds.csv")
    options = parser.parse_args()
    rows = pd.read_csv(options.out).to_dict("records") if options.out.exists() else []
    for seed in sorted(set(range(options.seeds)) - {row["seed"] for row in rows}):
        rows += comparisons(seed)
        pd.DataFrame(rows).to_csv(options.out, index=False, float_format="%.5g")
    print(pd.DataFrame(rows).groupby(["design", "metric"]).conclusion.value_counts().to_string())


if __name__ == "__main__":
    main()
