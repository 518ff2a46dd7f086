"""Omniglot's 20 standard one-shot tasks, and the rate of accepted strangers among their classes.

drtstudy run studies/omniglot.yaml
python benchmarks/one_shot.py runs/omniglot [METHOD]

The tasks are of alphabets that the study never sees. Choose no setting by these figures.
"""

import sys
import zipfile

import numpy as np
from harness import Sheet

import drtstudy
from drtstudy.datasets.downloads import cached_file
from drtstudy.datasets.omniglot import URL
from drtstudy.models.model import Model

TASKS = "437c1eeab0af8484112e1b4cc0f3d541ec727f7c47b9b202da738af9dfd6c325"
WAYS, DRAWS, FAR = 20, 40, 0.05


def read_tasks() -> tuple[list[bytes], list[bytes]]:
    """The example and the query of each of the 400 classes, task by task."""
    path = cached_file("omniglot/all_runs.zip", f"{URL}one-shot-classification/all_runs.zip", TASKS)
    with zipfile.ZipFile(path) as archive:
        answers = sorted(name for name in archive.namelist() if name.endswith("class_labels.txt"))
        pairs = [
            line.split() for name in answers for line in archive.read(name).decode().splitlines()
        ]
        return [archive.read(e) for _, e in pairs], [archive.read(q) for q, _ in pairs]


def one_shot(model: Model, examples: np.ndarray, queries: np.ndarray) -> np.ndarray:
    tasks, names = np.arange(len(examples)).reshape(-1, WAYS), np.arange(WAYS)
    found = [model.enrol(examples[t], names, replace=True).predict(queries[t]) for t in tasks]
    return (np.array(found) == names).ravel()


def accepted(model: Model, x: np.ndarray, y: np.ndarray, enrolled: int, own: bool) -> np.ndarray:
    """In each draw, the shares of strangers accepted and of members named.

    Half of the classes that are not enrolled try to get in. With `own`, the other half set the
    threshold, and otherwise the study's held-out classes do.
    """
    rng, found = np.random.default_rng(0), []
    for _ in range(DRAWS):
        members, others = np.split(rng.permutation(len(x)), [enrolled])
        setting, trying = np.array_split(others, 2)
        strangers = y[setting] if own else None
        guard = model.enrol(x[members], members, replace=True, strangers=strangers)
        named = guard.identify(y[members], FAR)["class"] == members
        found.append((guard.identify(y[trying], FAR)["class"].notna().mean(), named.mean()))
    return np.array(found)


def main(folder: str, method: str = "supcon") -> int:
    sheet, results = Sheet(), drtstudy.load(folder)
    models = [results.model(method, n) for n in range(results.view.study.options.replicates)]
    examples, queries = map(models[0].reader.rows, read_tasks())
    right = np.array([one_shot(model, examples, queries) for model in models], dtype=float)
    each = ", ".join(f"{100 * share:.1f}" for share in right.mean(axis=1))
    sheet.at_least("the 20 one-shot tasks", 100 * right.mean(), 90, f"replicates {each}", "%")
    for own, source in ((True, "given strangers"), (False, "held-out classes")):
        for enrolled in (10, 100):
            rates = 100 * accepted(models[0], examples, queries, enrolled, own)
            low, high = np.quantile(rates[:, 0], [0.025, 0.975])
            detail = f"95% of draws from {low:.1f} to {high:.1f}; {rates[:, 1].mean():.1f}% named"
            work = f"accepted at {FAR:.0%}, {enrolled} enrolled, {source}"
            sheet.note(work, f"{rates[:, 0].mean():.1f}%", detail)
    return sheet.status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
