"""`spread` against scikit-learn's LabelSpreading, on 100,000 unlabelled rows of 384 features.

    python benchmarks/unlabelled_scale.py [--rows 100000]

The rows are principal components of MNIST's training images, and of some of them shifted by two
pixels. Ten of each class have labels. Each tool gets one thread and a process of its own, and is
scored on MNIST's test images. Those also choose LabelSpreading's settings, on a tenth of the rows.
"""

import argparse
import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import Sheet, in_new_process, peak_megabytes
from threadpoolctl import threadpool_limits

FEATURES = 384
PER_CLASS = 10
Found = tuple[np.ndarray, float, float]  # whether each test row is right; seconds; megabytes


def write_rows(folder: Path, count: int) -> None:
    from sklearn.decomposition import PCA

    from drtstudy.datasets import LOADERS

    data = LOADERS["mnist"]()
    images, test = np.split(data.x.astype(np.float32) / 255, [-data.test_rows])
    labels, test_labels = np.split(data.labels, [-data.test_rows])
    given = np.concatenate([np.flatnonzero(labels == label)[:PER_CLASS] for label in range(10)])
    rest = np.delete(images, given, axis=0)
    reduce = PCA(FEATURES, random_state=0).fit(rest[:10_000]).transform
    more = np.concatenate([reduce(rest), reduce(np.roll(rest, 2, axis=1))])[:count]
    own = {"X": reduce(images[given]), "y": labels[given]}
    np.savez(folder / "labelled.npz", **own, X_test=reduce(test), y_test=test_labels)
    np.savez(folder / "unlabelled.npz", X=more)


def ours(folder: Path, count: int) -> Found:
    """From the files to the classes of the test rows, as a trial goes."""
    from drtstudy.study.cells import cells_of
    from drtstudy.trial.run import TrialRunner
    from drtstudy.trial.workspace import make_workspace
    from drtstudy.workflows.preparation import prepare
    from drtstudy.workflows.request import read_request

    data = {"source": str(folder / "labelled.npz"), "unlabelled": str(folder / "unlabelled.npz")}
    methods = {"spread": {"unlabelled": count}}
    study = {"data": data, "methods": methods, "stress": {}, "preprocess": {"scale": "none"}}
    began = time.perf_counter()
    ready = prepare(read_request(study, folder / "never-written", []))
    plan = ready.ledger.header.study
    (cell,) = cells_of(plan)
    runner = TrialRunner(make_workspace(plan, ready.split_datasets))
    spec = cell.trial(0, "replicate", 0, cell.start(), 0)
    with runner.isolated(spec), threadpool_limits(1):
        trial = runner.trial(spec)
        model = trial.fit(trial.sample).model
        own = np.load(folder / "labelled.npz")
        right = model.predict(own["X_test"]) == own["y_test"]
    return right, time.perf_counter() - began, peak_megabytes()


def theirs(folder: Path, count: int, neighbours: int, alpha: float) -> Found:
    from sklearn.semi_supervised import LabelSpreading

    began = time.perf_counter()
    own = np.load(folder / "labelled.npz")
    x = np.concatenate([own["X"], np.load(folder / "unlabelled.npz")["X"][:count]])
    y = np.concatenate([own["y"], np.full(count, -1)])
    peer = LabelSpreading("knn", n_neighbors=neighbours, alpha=alpha, max_iter=1000)
    with threadpool_limits(1):
        right = peer.fit(x, y).predict(own["X_test"]) == own["y_test"]
    return right, time.perf_counter() - began, peak_megabytes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000)
    count = parser.parse_args().rows
    sheet = Sheet()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        in_new_process(write_rows, folder, count)
        tried = itertools.product((7, 15), (0.8, 0.95, 0.99))
        best = max(tried, key=lambda settings: theirs(folder, count // 10, *settings)[0].mean())
        found = {
            "spread": in_new_process(ours, folder, count),
            "LabelSpreading, {} neighbours, alpha {}".format(*best): in_new_process(
                theirs, folder, count, *best
            ),
        }
    for name, (right, seconds, megabytes) in found.items():
        sheet.note(name, f"{right.mean():.1%}", f"{seconds:.0f} s, {megabytes:,.0f} MB")
    own, peer = found.values()
    gains = 100 * (own[0].astype(int) - peer[0])
    half = 1.96 * gains.std() / len(gains) ** 0.5
    sheet.note("points ahead", f"{gains.mean():.1f}", f"± {half:.1f}")
    sheet.note("times as fast", f"{peer[1] / own[1]:.2f}×")
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
