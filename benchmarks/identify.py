"""How many strangers `identify` and `verify` let in, and how fast `identify` is.

python benchmarks/identify.py rates ORL     # the folder or archive of the ORL faces
python benchmarks/identify.py speed         # 100,000 enrolled rows, against scikit-learn

No strangers are given. Those who try to get in are of classes that the study neither trained nor
validated on.
"""

import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import threadpoolctl
import torch
from drtstudy.models.model import Model
from harness import Sheet, medians, megabytes_now, peak_megabytes
from one_shot import read_tasks

import drtstudy

ROWS, QUERIES, DIM = 100_000, 2000, 128
RATES, DRAWS, PAIRS, FACE_STUDIES = (0.05, 0.01), 40, 2000, 5
ONE_FIT = {"search": {"trials": 0, "repeats": 1}, "replicates": 1, "validation": "holdout"}
ONE_FIT |= {"stress": {}, "preprocess": {"pca": "none"}, "evaluate": {"distance": "euclidean"}}
SUPCON = {"steps": 400, "batch_size": 128, "lr": 0.005, "weight_decay": 0.7, "augment": "both"}
OMNIGLOT = {
    "data": {"source": "omniglot", "image_size": 28},
    "splits": "predefined",
    "network": {"kind": "convblocks", "filters": [32, 32, 32]},
    "methods": {"raw": {}, "supcon": {"temperature": 0.07, "training": SUPCON}},
}

Population = tuple[Model, np.ndarray, np.ndarray]  # with rows and labels that are new to it


def finished(study: dict[str, Any], folder: Path) -> drtstudy.Results:
    return drtstudy.run(ONE_FIT | study, folder, in_process=True, progress=False, report=False)


def characters(folder: Path) -> dict[str, list[Population]]:
    """The 400 characters of the standard one-shot tasks, with two drawings of each."""
    results, (examples, queries) = finished(OMNIGLOT, folder), read_tasks()
    models = {name: results.model(name) for name in OMNIGLOT["methods"]}
    x, y = models["raw"].reader.rows(examples + queries), np.tile(np.arange(len(examples)), 2)
    return {name: [(model, x, y)] for name, model in models.items()}


def people(source: str, folder: Path) -> dict[str, list[Population]]:
    """Each study trains on 17 people, validates on 8, and leaves 15."""
    data = {"source": source, "split_by": "class", "image_size": 32, "test_fraction": 0.375}
    methods = {"raw": {}, "drt": {"training": {"steps": 100}}}
    found: dict[str, list[Population]] = {name: [] for name in methods}
    for seed in range(FACE_STUDIES):
        study = {"data": data, "splits": 1, "seed": seed, "methods": methods}
        results = finished(study, folder / str(seed))
        x, tested = drtstudy.load_data(results).x, results.predictions("raw")
        for name in methods:
            found[name].append((results.model(name), x[tested.row], tested.label.to_numpy(str)))
    return found


def draws(populations: list[Population], enrolled: int, shots: int) -> Iterator[list[list[float]]]:
    """For each rate, of identify and then verify: strangers let in, members let in, the bound."""
    rng = np.random.default_rng(0)
    for model, x, y in populations * (DRAWS // len(populations)):
        members = rng.permutation(np.unique(y))[:enrolled]
        examples = np.concatenate(
            [rng.permutation(np.flatnonzero(y == c))[:shots] for c in members]
        )
        guard = model.enrol(x[examples], y[examples], replace=True)
        strangers = np.flatnonzero(~np.isin(y, members))
        queries = np.setdiff1d(np.flatnonzero(np.isin(y, members)), examples)
        z = model.transform(x[strangers])
        first, second = rng.integers(len(z), size=(2, PAIRS))
        same = np.argwhere(np.triu(y[strangers, None] == y[strangers], 1))
        differ = y[strangers[first]] != y[strangers[second]]
        found = []
        for far in RATES:
            let_in = guard.identify(x[strangers], far)["class"].notna().mean()
            named = (guard.identify(x[queries], far)["class"] == y[queries]).mean()
            confused = guard.compare(z[first[differ]], z[second[differ]], far).same.mean()
            matched = guard.compare(z[same[:, 0]], z[same[:, 1]], far).same.mean()
            found.append([let_in, named, guard.highest_far(far)])
            found.append([confused, matched, guard.highest_far(far, pairs=True)])
        yield found


def rates(faces: str) -> int:
    sheet = Sheet()
    with tempfile.TemporaryDirectory() as scratch:
        sets = {
            "Omniglot": (characters(Path(scratch, "omniglot")), [(10, 1), (100, 1)]),
            "ORL": (people(faces, Path(scratch, "orl")), [(5, 1), (5, 5)]),
        }
    for data, (by_method, sizes) in sets.items():
        for (method, populations), (enrolled, shots) in product(by_method.items(), sizes):
            found = 100 * np.array([*draws(populations, enrolled, shots)]).transpose(1, 2, 0)
            calls = product(RATES, ("identify", "verify"))
            for (far, call), (strangers, members, bound) in zip(calls, found, strict=True):
                above = (strangers > bound).sum()
                detail = (
                    f"{members.mean():.0f}% of members; at most {strangers.max():.1f}%; "
                    f"above the stated {bound.mean():.0f}% in {above} of {DRAWS}"
                )
                work = f"{call}, {data}, {method}, {enrolled} × {shots}, far {far:g}"
                sheet.note(work, f"{strangers.mean():.2f}%", detail)
    return sheet.status


def rows_of(labels: np.ndarray, seed: int) -> np.ndarray:
    centres = np.random.default_rng(0).standard_normal((labels.max() + 1, DIM), np.float32)
    noise = np.random.default_rng(seed).standard_normal((len(labels), DIM), np.float32)
    return centres[labels] + noise


def plain_model() -> Model:
    """It embeds each row as itself, so that both sides search the same vectors."""
    labels = np.arange(1000) % 200
    study = {"data": {"source": (-rows_of(labels, 1), labels), "split_by": "class"}}
    study |= {"methods": ["raw"], "preprocess": {"scale": "none", "pca": "none"}, "splits": 1}
    with tempfile.TemporaryDirectory() as scratch:
        results = finished(study, Path(scratch))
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
    sheet.note(f"{classes:,} classes", f"{theirs / ours:.2f}×", f"{ours:.2f} s and {theirs:.2f} s")


def speed() -> int:
    sheet, model = Sheet(), plain_model()
    torch.set_num_threads(1)
    before = megabytes_now()
    with threadpoolctl.threadpool_limits(1):
        for classes in (10, 10_000, ROWS):
            race(sheet, model, classes)
    sheet.note("the most memory added", f"{peak_megabytes() - before:.0f} MB", "with the peer's")
    return sheet.status


if __name__ == "__main__":
    if sys.argv[1:] == ["speed"]:
        sys.exit(speed())
    sys.exit(rates(sys.argv[2]) if sys.argv[1:2] == ["rates"] and sys.argv[2:] else __doc__)
