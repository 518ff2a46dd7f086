"""From a stage and a trial's settings to a model: by training a network, by a solver, or as is."""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
import torch

from drtstudy.learning.curves import Curves
from drtstudy.learning.objectives.base import Objective
from drtstudy.learning.solvers.projection import Projection
from drtstudy.models.learner import Learned, Learner, Watch
from drtstudy.models.saved import Description, Model
from drtstudy.settings import shared as shared
from drtstudy.settings.declare import build, is_reference
from drtstudy.study.cells import TrialSpec
from drtstudy.study.plugins import Sources
from drtstudy.trial.preprocessed import Preprocessed


@dataclass(frozen=True)
class Fitted:
    model: Model
    objective: Objective | None
    curves: Curves
    classes: np.ndarray  # the data set's label for each label that the objective saw

    @torch.no_grad()
    def facts(self) -> dict[str, float]:
        about = self.model.description
        own = self.objective.facts() if self.objective else {}
        if is_reference(about.objective):  # so that a plug-in cannot overwrite another column
            own = {"fact_" + re.sub(r"\W", "_", name): value for name, value in own.items()}
        found = {"embedding_dim": about.dim} | self.curves.facts | own
        return {name: float(value) for name, value in found.items()}


def fit_model(
    spec: TrialSpec,
    preprocessed: Preprocessed,
    code: dict[str, Sources],
    device: torch.device,
    goes_on: Callable[[Fitted, int], bool] | None = None,
) -> Fitted:
    """`goes_on` sees the model at each of the spec's rungs, with the steps taken."""

    def recall(key: Hashable, solve: Callable[[], Projection]) -> Projection:
        """Solvers draw nothing at random, so a solution serves every trial with the same rows."""
        return preprocessed.cache.get(
            (preprocessed.key, key),
            solve,
            lambda found: found.matrix.nbytes + (found.kernel.rows.nbytes if found.kernel else 0),
        )

    def fitted(learned: Learned) -> Fitted:
        about = _describe(spec, preprocessed, code, learned)
        model = Model(about, preprocessed.preprocessor, learned.network.to(device))
        return Fitted(model, learned.objective, learned.curves, classes)

    classes, numbers = np.unique(preprocessed.train.labels, return_inverse=True)
    watch = goes_on and Watch(spec.rungs, lambda learned, taken: goes_on(fitted(learned), taken))
    learner = Learner(spec.objective, spec.settings, spec.seed, device, watch)
    return fitted(
        learner.learn(
            preprocessed.train.inputs.z, torch.tensor(numbers), preprocessed.shape, recall
        )
    )


def _describe(
    spec: TrialSpec, preprocessed: Preprocessed, code: dict[str, Sources], learned: Learned
) -> Description:
    objective = learned.objective
    distance: str = build(shared.EvaluateSettings, spec.settings, "evaluate").distance
    if distance == "auto":
        distance = (
            objective.hinge.feature_distance if objective and objective.hinge else "euclidean"
        )
    data = preprocessed.split_data.data
    return Description(
        objective=spec.objective,
        shape=list(data.shape),
        channels_last=data.channels_last,
        features=preprocessed.settings.features,
        network_shape=list(preprocessed.shape),
        network=learned.architecture,
        dim=learned.dim,
        distance=distance,
        code=code.get(learned.architecture["kind"], {}),
        intake=data.intake,
    )
