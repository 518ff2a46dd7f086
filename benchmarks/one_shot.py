"""Omniglot's 20 standard one-shot tasks.

drtstudy run studies/omniglot.yaml
python benchmarks/one_shot.py runs/omniglot [METHOD]

The tasks are of alphabets that the study never sees. Choose no setting by these figures.
"""

import sys
import zipfile

import numpy as np
from drtstudy.models.model import Model
from harness import Sheet

import drtstudy
from drtstudy.datasets.downloads import cached_file
from drtstudy.datasets.omniglot import URL

TASKS = "437c1eeab0af8484112e1b4cc0f3d541ec727f7c47b9b202da738af9dfd6c325"
WAYS = 20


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


def main(folder: str, method: str = "supcon") -> int:
    sheet, results = Sheet(), drtstudy.load(folder)
    models = [results.model(method, n) for n in range(results.view.study.options.replicates)]
    examples, queries = map(models[0].reader.rows, read_tasks())
    right = np.array([one_shot(model, examples, queries) for model in models], dtype=float)
    each = ", ".join(f"{100 * share:.1f}" for share in right.mean(axis=1))
    sheet.note("the 20 one-shot tasks", f"{100 * right.mean():.2f}%", f"replicates {each}")
    return sheet.status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
