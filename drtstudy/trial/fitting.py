"""The first half of a trial: from training rows and settings to a model."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from drtstudy.data.dataset import Dataset
from drtstudy.learning.batches import Sample
from drtstudy.learning.fit import Fit
from drtstudy.learning.knn import neighbour_spacing
from drtstudy.measures.pool import Pool
from drtstudy.methods import is_plugin
from drtstudy.methods.base import Task
from drtstudy.models.description import Description, Member
from drtstudy.models.fitted import Model
from drtstudy.models.fitting import Fitting
from drtstudy.models.gallery import Gallery
from drtstudy.models.stages.chain import Chain
from drtstudy.models.stages.encode import known_levels
from drtstudy.study.cells import TrialSpec
from drtstudy.trial.preprocessed import Preprocessed, identity_of
from drtstudy.trial.workspace import Workspace


def start_fitting(
    spec: TrialSpec,
    rows: Preprocessed,
    unlabelled: np.ndarray,
    workspace: Workspace,
    device: torch.device,
) -> Fitting:
    more = identity_of(unlabelled)

    def cached(key: Hashable, solve: Callable[[], Any]) -> Any:
        return rows.cache.get((rows.key, more, key), solve, lambda found: found.nbytes)

    config = spec.config
    labels = torch.tensor(np.unique(rows.train.labels, return_inverse=True)[1])
    sample = Sample(rows.train.inputs.z, labels, rows.shape)
    if len(unlabelled):
        sample = replace(sample, unlabelled=rows.unlabelled(unlabelled))
    if config.needs_unit:
        sample = _for_an_adversary(sample, rows)
    task = Task(sample, config, spec.seed, device, cached, packs=workspace.packs)
    items = rows.train.items() if config.fine_tunes else ()
    return Fitting(task, rows.stages, workspace.model_code(spec), items)


def model_of(
    spec: TrialSpec,
    stages: Chain,
    rows: Preprocessed,
    workspace: Workspace,
    members: Sequence[Member] = (),
) -> Model:
    """With the training sample as its gallery. Its classes are all those of the data."""
    config = spec.config
    data = rows.split_data.data
    train = rows.train
    features = train.through(stages.features).cpu().numpy()
    about = Description(
        objective=spec.objective,
        settings=spec.settings,
        seed=spec.seed,
        shape=list(data.shape),
        channels_last=data.channels_last,
        intake=data.intake,
        code=workspace.model_code(spec),
        classes=data.classes,
        dim=len(np.unique(train.labels)) if stages.classifier else features.shape[1],
        distance=config.distance,
        rule=config.rule,
        k=config.k,
        members=list(members),
    )
    return Model.of(about, stages, gallery_of(data, train, features, trained=True))


def gallery_of(data: Dataset, pool: Pool, features: np.ndarray, trained: bool) -> Gallery:
    names = (pool.rows if data.names is None else data.names[pool.rows]).astype(object)
    names[pool.rows < 0] = "its name"
    marks = np.full(len(features), trained)
    return Gallery(features, pool.labels, names, pool.rows, marks)


def _for_an_adversary(sample: Sample, rows: Preprocessed) -> Sample:
    """It gets the unit of the stresses, as the preprocessing shows it, and leaves categories be."""
    drawn = rows.pool(rows.space().drawn).inputs
    levels = known_levels(rows.stages)
    movable = None
    if levels is not None and not rows.settings.projects:
        width = drawn.z.shape[1]
        movable = torch.arange(width) < width - len(levels)
        drawn = drawn.moved_to(drawn.z * movable)
    spacing = neighbour_spacing(drawn, drawn)
    return replace(sample, spacing=spacing, movable=movable, bounds=rows.bounds())


@torch.no_grad()
def facts_of(spec: TrialSpec, fit: Fit, earlier: dict[str, float]) -> dict[str, float]:
    """A warning among the facts of the trial's earlier fits is kept."""
    own = fit.objective.facts() if fit.objective else {}
    if is_plugin(spec.objective):  # so that a plug-in cannot overwrite another column
        own = {"fact_" + re.sub(r"\W", "_", name): value for name, value in own.items()}
    facts = {name: float(value) for name, value in (fit.curves.facts | own).items()}
    for name, worst in (("converged", min), ("threshold_lowered", max)):
        if name in facts and name in earlier:
            facts[name] = worst(facts[name], earlier[name])
    return facts
