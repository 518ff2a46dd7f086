"""Data whose labels are filled in round by round."""

import numpy as np
import pandas as pd

from tests.studies import plain

KINDS = np.array(["ash", "birch", "cedar"])


def trees(rows=400, seed=0, apart=2.5):
    """With every label."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(3, size=rows)
    frame = pd.DataFrame(
        rng.normal(size=(rows, 6)) + apart * np.eye(3, 6)[kind], columns=[*"abcdef"]
    )
    frame.insert(0, "id", [f"t{number}" for number in range(rows)])
    return frame.assign(kind=KINDS[kind])


def labelled_only(frame, rows):
    return frame.assign(kind=frame["kind"].where(frame.index.isin(rows)))


def study_of(source, **changes):
    data = {"source": source if isinstance(source, pd.DataFrame) else str(source), "label": "kind"}
    study = {"name": "trees", "methods": ["lda"], "replicates": 1, "search": {"trials": 0}}
    return plain(study | changes | {"data": data | changes.get("data", {})})


def rows_tested(results, split=0):
    return set(results.view.ledger.source_rows(results.view.plan(None).name, split))
