"""The first half of a trial: from training rows and settings to a model."""

import re
from collections.abc import Callable, Hashable

import numpy as np
import torch

from drtstudy.learning import Fit, Projection, Sample
from drtstudy.methods.base import Task
from drtstudy.models.saved import Description, Model
from drtstudy.settings.declare import is_reference
from drtstudy.study.cells import TrialSpec
from drtstudy.study.plugins import Sources
from drtstudy.trial.preprocessed import Preprocessed


def start_fit(
    spec: TrialSpec, rows: Preprocessed, code: dict[str, Sources], device: torch.device
) -> tuple[Fit, Model]:
    """The model has the fit's own network, and so is trained once the fit is finished."""

    def cached(key: Hashable, solve: Callable[[], Projection]) -> Projection:
        return rows.cache.get((rows.key, key), solve, lambda found: found.nbytes)

    config, data = spec.config, rows.split_data.data
    labels = torch.tensor(np.unique(rows.train.labels, return_inverse=True)[1])
    sample = Sample(rows.train.inputs.z, labels, rows.shape)
    fit = config.method.fit(Task(sample, config, spec.seed, device, cached))
    about = Description(
        objective=spec.objective,
        shape=list(data.shape),
        channels_last=data.channels_last,
        features=config.preprocess.features,
        network_shape=list(rows.shape),
        network=fit.architecture,
        dim=fit.dim,
        distance=config.distance,
        code=code.get(fit.architecture["kind"], {}),
        intake=data.intake,
    )
    return fit, Model(about, rows.preprocessor, fit.network.to(device))


@torch.no_grad()
def facts_of(spec: TrialSpec, fit: Fit, earlier: dict[str, float]) -> dict[str, float]:
    """A warning among the facts of the trial's earlier fits is kept."""
    own = fit.objective.facts() if fit.objective else {}
    if is_reference(spec.objective):  # so that a plug-in cannot overwrite another column
        own = {"fact_" + re.sub(r"\W", "_", name): value for name, value in own.items()}
    found = {"embedding_dim": fit.dim} | fit.curves.facts | own
    facts = {name: float(value) for name, value in found.items()}
    for name, worst in (("converged", min), ("threshold_lowered", max)):
        if name in facts and name in earlier:
            facts[name] = worst(facts[name], earlier[name])
    return facts
