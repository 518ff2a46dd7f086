"""How much better training pairs are told apart than held-out pairs."""

from __future__ import annotations

from drtstudy.measures.base import Measure, Score
from drtstudy.measures.evaluation import Evaluation


class GeneralizationGap(Measure):
    title = "generalisation gap"
    heading = "gap"
    explanation = "`gap` is the ROC AUC on training pairs minus that on held-out pairs."
    sign = -1
    share = alone = False
    signed = on_pairs = on_training_pairs = True

    def score(self, on: Evaluation) -> Score:
        if not (on.pairs.has_both_kinds() and on.train.pairs.has_both_kinds()):
            return Score()
        return Score(on.train.pairs.roc.auc() - on.pairs.roc.auc())
