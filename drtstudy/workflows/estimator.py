"""The settings that a study chose, as a scikit-learn Pipeline."""

import json
from dataclasses import replace

import numpy as np
from sklearn.pipeline import Pipeline

from drtstudy.analysis.view import StudyView
from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.estimators.members import Members
from drtstudy.estimators.pipeline import ending_in_a_vote, pipeline_of
from drtstudy.inputs.new_rows import RowReader
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.winner import pick_winner
from drtstudy.measures.calibration_error import WEIGHTS
from drtstudy.models.description import DESCRIPTION_FILE, Description, Member
from drtstudy.study.cells import TrialSpec, cells_behind
from drtstudy.user_code import merged
from drtstudy.workflows.replicates import check_trusted


def chosen_pipeline(
    view: StudyView, method: str | None, dataset: str | None, trust_code: bool
) -> Pipeline:
    ledger = view.ledger
    winner = pick_winner(view.header, view.cells, method, dataset)
    spec = winner.record.spec
    cells = cells_behind(ledger.header.study, winner.cell, spec)
    check_trusted(cells, trust_code)
    facts = view.header.data[spec.dataset]
    reader = RowReader(facts.shape, facts.channels_last, InputSchema.from_json(facts.intake))
    code = {cell.method.label: merged(cell.method.code.values()) for cell in cells}
    ratio = _evened_ratio(ledger, spec)
    if not spec.members:
        return pipeline_of(
            spec, reader, facts.classes, code[spec.method], winner.record.facts, ratio
        )
    members = _members(ledger, spec)
    pipelines = []
    for member in members:
        own = replace(spec, objective=member.objective, settings=member.settings, members=[])
        known = member.facts | dict(zip(WEIGHTS, member.confidence, strict=True))
        pipelines.append(pipeline_of(own, reader, facts.classes, code[member.method], known))
    weighted = Members(tuple(pipelines), tuple(member.weight for member in members))
    return ending_in_a_vote([("embed", weighted)], spec, facts.classes, winner.record.facts, ratio)


def _members(ledger: Ledger, spec: TrialSpec) -> list[Member]:
    files = ledger.model_files(spec.key)
    if not files:
        raise InputError(
            f"The weights of the ensemble are in its model, which {ledger.folder} lacks. Use the "
            "study's own folder, or name another method."
        )
    return Description.from_json(json.loads(files[DESCRIPTION_FILE])).members


def _evened_ratio(ledger: Ledger, spec: TrialSpec) -> float | None:
    """Of the sample's largest class to its smallest, where the score rests on their evenness."""
    per_class = spec.config.per_class
    if spec.config.sampling != "per_class":
        return None
    if isinstance(per_class, str) or ledger.header.study.shown_metric != "balanced_accuracy":
        return None
    labels = ledger.pools(spec.dataset, spec.split)["train_labels"]
    sizes = np.unique(labels, return_counts=True)[1]
    drawn = sizes.clip(max=per_class)
    ratio = float(drawn.max() / drawn.min())
    return ratio if ratio < sizes.max() / sizes.min() else None
