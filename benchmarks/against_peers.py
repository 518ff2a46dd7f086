"""`drtstudy fit` with a minute against its rivals, on data sets that taught no default.

    python benchmarks/against_peers.py tables --peers VENV/bin/python --release CHECKOUT_OF_0.4.0
    python benchmarks/against_peers.py backbones

Two fits run at a time, each on one core. What is already stored is not run again. The score is the
balanced accuracy on rows that no fit was given.
"""

import argparse
import json
import os
import queue
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from cases import CASES, WORK, Case, data_of, table
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

import drtstudy

HERE = Path(__file__).parent
SECONDS = 60
MOST_TEST_ROWS = 3000
COMMAND = [sys.executable, "-P", "-m", "drtstudy"]
Run = Callable[..., None]


def rows_of(case: Case) -> pd.DataFrame:
    """A table with its categories as words, or else the texts or the paths of the images."""
    if case.kind == "table":
        frame, categorical = table(case.name)
        return frame.assign(**{name: "c" + frame[name].astype(str) for name in categorical})
    source = data_of(case)["source"]
    if isinstance(source, pd.DataFrame):
        return source.rename(columns={"label": "target"})
    paths = sorted(Path(source).glob("*/*"))
    return pd.DataFrame({"path": map(str, paths), "target": [path.parent.name for path in paths]})


def divided(case: Case, size: int) -> Path:
    """A class gives at most half of its rows to train on."""
    folder = WORK / "peers" / f"{case.name}-{size}"
    if not (folder / "truth.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        frame = rows_of(case).sample(frac=1, random_state=1)
        classes = frame.groupby("target")["target"]
        trains = classes.cumcount() < np.minimum(size, classes.transform("size") // 2)
        test = frame[~trains].head(MOST_TEST_ROWS)
        frame[trains].to_csv(folder / "train.csv", index=False)
        test.drop(columns="target").to_csv(folder / "test.csv", index=False)
        for path in map(Path, frame[trains].get("path", [])):
            (folder / "train" / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / "train" / path.parent.name)
        test["target"].to_csv(folder / "truth.csv", index=False)
    return folder


def new_rows(folder: Path, name: str) -> pd.DataFrame | list[str]:
    frame = pd.read_csv(folder / name)
    return frame["path"].tolist() if "path" in frame else frame


def ours(case: Case, folder: Path, run: Run) -> float:
    data = {} if case.kind == "table" else data_of(case)
    source = ["train"] if (folder / "train").exists() else ["train.csv", "--label", "target"]
    options = [f"--set=data.{key}={data[key]}" for key in data.keys() - {"source", "label"}]
    for stale in ("runs", "ours"):
        shutil.rmtree(folder / stale, ignore_errors=True)
    began = time.perf_counter()
    run(*COMMAND, "fit", *source, *options, "--budget", SECONDS, "--to", "ours")
    seconds = time.perf_counter() - began
    classes = drtstudy.load_model(folder / "ours").predict(new_rows(folder, "test.csv"))
    pd.DataFrame({"class": classes}).to_csv(folder / "ours.csv", index=False)
    return seconds


def logistic(case: Case, folder: Path, run: Run) -> float:
    """On the backbone's standardised features, which our model's first stage gives."""
    model = drtstudy.load_model(folder / "ours")
    backbone = model.stages.stages[0]
    train, test = (
        backbone.transform(model.reader.rows(new_rows(folder, name)))
        for name in ("train.csv", "test.csv")
    )
    began = time.perf_counter()
    fitted = LogisticRegression(max_iter=1000)
    fitted.fit(train / train.std(), pd.read_csv(folder / "train.csv")["target"])
    classes = fitted.predict(test / train.std())
    pd.DataFrame({"class": classes}).to_csv(folder / "logistic.csv", index=False)
    return time.perf_counter() - began


def released(checkout: str) -> Callable[[Case, Path, Run], float]:
    def fit(case: Case, folder: Path, run: Run) -> float:
        """The whole study that its `init` writes, which has no budget and is not timed."""
        shutil.rmtree(folder / "old", ignore_errors=True)
        own = {"PYTHONPATH": checkout}
        run(*COMMAND, "init", "train.csv", "--label", "target", "--out", "old/study.yaml", **own)
        arguments = ["--out", "old/study", "--in-process", "--no-report", "--set", "stress="]
        run(*COMMAND, "run", "old/study.yaml", *arguments, **own)
        run(*COMMAND, "export", "old/study", "--to", "old/model", "--refit", **own)
        classes = drtstudy.load_model(folder / "old" / "model").predict(
            new_rows(folder, "test.csv")
        )
        pd.DataFrame({"class": classes}).to_csv(folder / "release.csv", index=False)
        shutil.rmtree(folder / "old")
        return np.nan

    return fit


def peer(python: str, name: str) -> Callable[[Case, Path, Run], float]:
    def fit(case: Case, folder: Path, run: Run) -> float:
        began = time.perf_counter()
        run(python, HERE / "peers.py", name, "train.csv", "test.csv", SECONDS, f"{name}.csv")
        return time.perf_counter() - began

    return fit


def scored(case: Case, size: int, fits: dict[str, Callable], cores: queue.Queue) -> list[dict]:
    folder = divided(case, size)
    core = cores.get()

    def run(*words: object, **variables: str) -> None:
        with (folder / "log.txt").open("a") as log:
            command = list(map(str, ["taskset", "-c", core, *words]))
            environment = os.environ | variables
            subprocess.run(
                command,
                cwd=folder,
                env=environment,
                stdout=log,
                stderr=log,
                check=True,
            )

    try:
        for name, fit in fits.items():
            if not (folder / f"{name}.json").exists():
                (folder / f"{name}.json").write_text(json.dumps(fit(case, folder, run)))
    finally:
        cores.put(core)
    truth = pd.read_csv(folder / "truth.csv")
    return [
        {
            "data": case.name,
            "size": size,
            "method": name,
            "score": 100 * balanced_accuracy_score(truth, pd.read_csv(folder / f"{name}.csv")),
            "seconds": json.loads((folder / f"{name}.json").read_text()),
        }
        for name in fits
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kind", choices=["tables", "backbones"])
    parser.add_argument("--peers", metavar="PYTHON", default=sys.executable)
    parser.add_argument("--release", metavar="FOLDER")
    parser.add_argument("--only", nargs="+", metavar="METHOD")
    options = parser.parse_args()
    fits: dict[str, Callable] = {"ours": ours, "logistic": logistic}
    if options.kind == "tables":
        fits = {name: peer(options.peers, name) for name in ("extra_trees", "autogluon", "flaml")}
        fits |= {"release": released(options.release), "ours": ours}
    fits = {name: fit for name, fit in fits.items() if name in (options.only or fits)}
    kind = "table" if options.kind == "tables" else "features"
    work = [(c, size) for c in CASES if c.kind == kind and not c.teaches for size in c.sizes]
    cores: queue.Queue[int] = queue.Queue()
    for core in sorted(os.sched_getaffinity(0))[:2]:
        cores.put(core)
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda each: scored(*each, fits, cores), work)
        frame = pd.DataFrame([row for rows in found for row in rows]).round(1)
    frame.to_csv(HERE.parent / "docs" / "results" / f"peers-{options.kind}.csv", index=False)
    scores = frame.pivot_table("score", ["data", "size"], "method")
    print(scores, scores.mean().round(2), frame.groupby("method")["seconds"].max(), sep="\n\n")


if __name__ == "__main__":
    main()
