"""`identify` against 100,000 enrolled rows on one thread, against scikit-learn's brute force.

python benchmarks/identify.py
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import threadpoolctl
import torch
from harness import Sheet, medians, megabytes_now, peak_megabytes

import drtstudy
from drtstudy.models.model import Model

ROWS, QUERIES, DIM = 100_000, 2000, 128


def rows_of(labels: np.ndarray, seed: int) -> np.ndarray:
    centres = np.random.default_rng(0).standard_normal((labels.max() + 1, DIM), np.float32)
    noise = np.random.default_rng(seed).standard_normal((len(labels), DIM), np.float32)
    return centres[labels] + noise


def plain_model() -> Model:
    """It embeds each row as itself, so that both sides search the same vectors."""
    labels = np.arange(1000) % 200
    study = {"data": {"source": (-rows_of(labels, 1), labels), "split_by": "class"}}
    study |= {"methods": ["raw"], "preprocess": {"scale": "none"}, "replicates": 1}
    with tempfile.TemporaryDirectory() as scratch:
        results = drtstudy.run(study, Path(scratch), in_process=True, progress=False, report=False)
        return results.model("raw", data=study["data"]["source"])


def race(sheet: Sheet, model: Model, classes: int) -> None:
    from sklearn.neighbors import NearestNeighbors

    labels = np.arange(ROWS) % classes
    x = rows_of(labels, 2)
    queries = x[:: ROWS // QUERIES] + rows_of(np.zeros(QUERIES, int), 3)
    enrolled = model.enrol(x, labels + 1000, replace=True)  # no held-out class has such a name
    peer = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(x)
    ours, theirs = medians(
        lambda: enrolled.identify(queries), lambda: peer.kneighbors(queries), rounds=1
    )
    found = enrolled.identify(queries[:200]).distance
    sheet.same("the distances", np.allclose(found, peer.kneighbors(queries[:200])[0][:, 0], 1e-4))
    sheet.at_least(f"{classes:,} classes", theirs / ours, 1, f"{ours:.2f} s and {theirs:.2f} s")


def main() -> int:
    sheet, model = Sheet(), plain_model()
    torch.set_num_threads(1)
    before = megabytes_now()
    with threadpoolctl.threadpool_limits(1):
        for classes in (10, 10_000, ROWS):
            race(sheet, model, classes)
    sheet.note("the most memory added", f"{peak_megabytes() - before:.0f} MB", "with the peer's")
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
