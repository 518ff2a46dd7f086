"""From a stage and a trial's settings to a model: by training a network, by a solver, or as is."""

import math
import pkgutil
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from drtstudy.learning.curves import Curves
from drtstudy.learning.networks import Network, build_network
from drtstudy.learning.objectives.base import Objective
from drtstudy.learning.solvers.projection import Projection
from drtstudy.learning.training import fit
from drtstudy.models.saved import Description, Model
from drtstudy.study import settings as shared
from drtstudy.study.cells import TrialSpec
from drtstudy.study.declare import NoSettings, build, is_reference
from drtstudy.study.objectives import OBJECTIVES
from drtstudy.study.plugins import Sources
from drtstudy.study.seeds import seed_for
from drtstudy.trial.stage import Stage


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
    spec: TrialSpec, stage: Stage, code: dict[str, Sources], device: torch.device
) -> Fitted:
    values = spec.settings
    classes, numbers = np.unique(stage.train.labels, return_inverse=True)
    labels = torch.tensor(numbers)
    asked = build(shared.EmbeddingSettings, values).dim
    wanted = None if asked == "auto" else asked
    architecture: dict[str, Any] = {"kind": "identity"}
    objective, curves, dim = None, Curves(), math.prod(stage.shape)
    if "network.kind" in values:
        architecture = {
            n.removeprefix("network."): v for n, v in values.items() if n.startswith("network.")
        }
        dim = wanted or shared.AUTO_DIM
        network, objective, curves = _train(spec, stage, labels, architecture, dim, device)
    elif "dim" in values:
        projection = _solve(spec, stage, labels, wanted)
        (architecture, network, dim), curves = projection.network(dim, wanted), projection.curves
    else:
        network = build_network(architecture, stage.shape, dim)

    distance: str = build(shared.EvaluateSettings, values, "evaluate").distance
    if distance == "auto":
        distance = (
            objective.hinge.feature_distance if objective and objective.hinge else "euclidean"
        )
    data = stage.division.data
    description = Description(
        objective=spec.objective,
        shape=list(data.shape),
        channels_last=data.channels_last,
        features=stage.settings.features,
        network_shape=list(stage.shape),
        network=architecture,
        dim=dim,
        distance=distance,
        code=code.get(architecture["kind"], {}),
    )
    return Fitted(
        Model(description, stage.preprocessor, network.to(device)), objective, curves, classes
    )


def _train(
    spec: TrialSpec,
    stage: Stage,
    labels: torch.Tensor,
    architecture: dict[str, Any],
    dim: int,
    device: torch.device,
) -> tuple[Network, Objective, Curves]:
    group = OBJECTIVES.get(spec.objective)
    kind = pkgutil.resolve_name(str(group.implementation) if group else spec.objective)
    training = build(shared.TrainingSettings, spec.settings, "training")
    torch.default_generator.manual_seed(seed_for(spec.seed, "weights"))
    network = build_network(architecture, stage.shape, dim, training.dropout)
    objective = kind(build(group or getattr(kind, "Settings", NoSettings), spec.settings))
    x = stage.train.inputs.z.clone().view(-1, *stage.shape)  # other trials share the original
    seed = seed_for(spec.seed, "batches")
    return network, objective, fit(network, objective, x, labels, training, seed, device)


def _solve(spec: TrialSpec, stage: Stage, labels: torch.Tensor, dim: int | None) -> Projection:
    """Solvers draw nothing at random, so a solution serves every trial with the same rows."""
    group = OBJECTIVES[spec.objective]
    settings = build(group, spec.settings)
    solve = pkgutil.resolve_name(str(group.solver))
    return stage.memory.get(
        (stage.key, settings, dim if settings.solves_each_dim else None),
        lambda: solve(stage.train.inputs.z, labels, settings, dim),
        lambda found: found.matrix.nbytes + (found.kernel.rows.nbytes if found.kernel else 0),
    )
