"""Measures that earlier releases stored. Their scores still show, but none is computed."""

from drtstudy.measures.base import Accuracy, Measure

PERTURBED = "perturbed_accuracy"


class PerturbedAccuracy(Accuracy):
    """With noise on the preprocessed inputs, which differ between methods."""

    name = PERTURBED
    title = "accuracy under noise"
    heading = "noisy"
    explanation = "`noisy` is accuracy when the held-out inputs get noise."
    outcomes = "perturbed_predicted"


RETIRED: dict[str, Measure] = {PERTURBED: PerturbedAccuracy()}
