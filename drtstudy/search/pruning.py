"""The scores that a search trial must reach, as a pure function of its cell's earlier batches."""

import dataclasses
import math

from drtstudy.ledger.records import Record
from drtstudy.study.cells import TrialSpec
from drtstudy.study.plan import Study

LEAST_SCORES = 2  # at a rung, before any trial is ended there


def with_cutoffs(spec: TrialSpec, study: Study, earlier: list[Record]) -> TrialSpec:
    """The rule is the same for every method that trains a network. Other trials run whole."""
    search = study.search
    if not search.prune or not spec.config.method.trains_network:
        return spec
    # A trial that failed later sets no cutoff, so whatever is pruned has lost to a complete trial.
    reached = [record.checks for record in earlier if record.state != "failed"]
    cutoffs = [
        _cutoff(study, [checks[rung] for checks in reached if rung < len(checks)])
        for rung in range(len(search.prune_at))
    ]
    return dataclasses.replace(spec, rungs=search.prune_at, cutoffs=cutoffs)


def _cutoff(study: Study, checks: list[float | None]) -> float | None:
    """The last score within the best share."""
    rising = study.scored_by[study.search.metric[0]].sign > 0
    scores = sorted((score for score in checks if score is not None), reverse=rising)
    if len(scores) < LEAST_SCORES:
        return None
    return scores[max(1, math.ceil(study.search.prune_keep * len(scores) - 1e-9)) - 1]
