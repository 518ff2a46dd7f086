"""The settings that a study chose, as a scikit-learn Pipeline."""

import numpy as np
from sklearn.pipeline import Pipeline

from drtstudy.data.schema import InputSchema
from drtstudy.estimators.pipeline import pipeline_of
from drtstudy.inputs.new_rows import RowReader
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.status import CellStatus
from drtstudy.ledger.winner import pick_winner
from drtstudy.study.cells import TrialSpec
from drtstudy.workflows.replicates import check_trusted


def chosen_pipeline(
    ledger: Ledger,
    cells: list[CellStatus],
    method: str | None,
    dataset: str | None,
    trust_code: bool,
) -> Pipeline:
    header = ledger.header
    winner = pick_winner(header, cells, method, dataset)
    code = {path: text for part in winner.cell.method.code.values() for path, text in part.items()}
    check_trusted(winner.cell, trust_code)
    facts = header.data[winner.cell.dataset]
    reader = RowReader(facts.shape, facts.channels_last, InputSchema.from_json(facts.intake))
    spec = winner.record.spec
    ratio = _evened_ratio(ledger, spec)
    return pipeline_of(spec, reader, facts.classes, code, winner.record.facts, ratio)


def _evened_ratio(ledger: Ledger, spec: TrialSpec) -> float | None:
    """Of the sample's largest class to its smallest, where the score rests on their evenness."""
    per_class = spec.config.per_class
    if isinstance(per_class, str) or ledger.header.study.search.metric[0] != "balanced_accuracy":
        return None
    labels = ledger.pools(spec.dataset, spec.split)["train_labels"]
    sizes = np.unique(labels, return_counts=True)[1]
    drawn = sizes.clip(max=per_class)
    ratio = float(drawn.max() / drawn.min())
    return ratio if ratio < sizes.max() / sizes.min() else None
