"""The first half of a trial: from training rows and settings to a model."""

import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from drtstudy.learning.batches import Sample
from drtstudy.learning.fit import Fit
from drtstudy.learning.knn import neighbour_spacing
from drtstudy.methods import is_plugin
from drtstudy.methods.base import Task
from drtstudy.models.saved import Description, Model
from drtstudy.models.tuned import TunedBackbone
from drtstudy.study.cells import TrialSpec
from drtstudy.trial.preprocessed import Preprocessed
from drtstudy.trial.workspace import Workspace


def start_fit(
    spec: TrialSpec,
    rows: Preprocessed,
    unlabelled: np.ndarray,
    workspace: Workspace,
    device: torch.device,
) -> tuple[Fit, Model]:
    """The model has the fit's own network, and so is trained once the fit is finished."""

    def cached(key: Hashable, solve: Callable[[], Any]) -> Any:
        return rows.cache.get((rows.key, key), solve, lambda found: found.nbytes)

    config, data = spec.config, rows.split_data.data
    labels = torch.tensor(np.unique(rows.train.labels, return_inverse=True)[1])
    sample = Sample(rows.train.inputs.z, labels, rows.shape)
    if config.method.worst_case or config.training.adversarial:
        sample = _for_an_adversary(sample, rows, unlabelled)
    task = Task(sample, config, spec.seed, device, cached, packs=workspace.packs)
    if config.fine_tunes:  # its inputs are the items' places, and its reference their features
        places = torch.arange(len(labels))[:, None]
        build = partial(TunedBackbone, data.intake, rows.preprocessor, items=rows.train.items())
        sample = replace(sample, inputs=places, reference=sample.inputs)
        task = replace(task, sample=sample, build_network=build)
    fit = config.method.fit(task)
    about = Description(
        objective=spec.objective,
        shape=list(data.shape),
        channels_last=data.channels_last,
        features=config.preprocess.features,
        network_shape=list(rows.shape),
        network=fit.architecture,
        dim=fit.dim,
        distance=config.distance,
        code=workspace.code.get(fit.architecture["kind"], {}),
        intake=data.intake,
        rule=config.rule,
    )
    return fit, Model(about, rows.preprocessor, fit.network.to(device))


def _for_an_adversary(sample: Sample, rows: Preprocessed, unlabelled: np.ndarray) -> Sample:
    """It gets the unit of the stresses, as the preprocessing shows it, and leaves categories be."""
    drawn, levels, movable = rows.pool(rows.space().drawn).inputs, rows.preprocessor.levels, None
    if levels is not None and rows.preprocessor.components is None:
        movable = torch.arange(width := drawn.z.shape[1]) < width - len(levels)
        drawn = drawn.moved_to(drawn.z * movable)
    more = rows.pool(unlabelled).inputs.z if len(unlabelled) else None
    return replace(
        sample, spacing=neighbour_spacing(drawn, drawn), movable=movable, unlabelled=more
    )


@torch.no_grad()
def facts_of(spec: TrialSpec, fit: Fit, earlier: dict[str, float]) -> dict[str, float]:
    """A warning among the facts of the trial's earlier fits is kept."""
    own = fit.objective.facts() if fit.objective else {}
    if is_plugin(spec.objective):  # so that a plug-in cannot overwrite another column
        own = {"fact_" + re.sub(r"\W", "_", name): value for name, value in own.items()}
    found = {"embedding_dim": fit.dim} | fit.curves.facts | own
    facts = {name: float(value) for name, value in found.items()}
    for name, worst in (("converged", min), ("threshold_lowered", max)):
        if name in facts and name in earlier:
            facts[name] = worst(facts[name], earlier[name])
    return facts
