"""The accuracy on those rows of a given test set that repeat a training row."""

from dataclasses import replace

from drtstudy.measures.base import Measure, Score
from drtstudy.measures.evaluation import Evaluation


class CopiesAccuracy(Measure):
    title = "accuracy on copies of training rows"
    heading = "copies"
    explanation = "`copies` is the accuracy on the test rows that repeat a training row."
    is_target = False  # it rewards memory

    def score(self, on: Evaluation) -> Score:
        copies = on.pools.copies() if on.is_test else None
        if copies is None:
            return Score()
        predicted = replace(on, pool=copies).predicted
        return Score(float((predicted == copies.labels).mean()))
