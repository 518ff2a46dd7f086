"""The one way from labelled rows to fitted stages, for trials, refits and estimators alike."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from drtstudy.data.schema import InputSchema
from drtstudy.methods.base import Task
from drtstudy.methods.classifier import Classifier
from drtstudy.methods.config import TrialConfig
from drtstudy.methods.nearest_mean import NearestMean
from drtstudy.models.description import FEWEST_IN_A_MEAN, Description, Member
from drtstudy.models.gallery import as_examples
from drtstudy.models.heads.fitting import fit_head
from drtstudy.models.stages.backbone import FrozenBackbone
from drtstudy.models.stages.base import Stage
from drtstudy.models.stages.chain import Chain
from drtstudy.models.stages.classifiers import scores_of
from drtstudy.models.stages.describe import Describe
from drtstudy.models.stages.encode import Encode
from drtstudy.models.stages.ensemble import Mixture, Probabilities
from drtstudy.models.stages.network import LearnedMap
from drtstudy.models.stages.pca import Components
from drtstudy.models.stages.ramps import Ramps
from drtstudy.models.stages.scale import Scale
from drtstudy.models.stages.tfidf import Tfidf
from drtstudy.models.stages.tuned import Tuning
from drtstudy.settings.shared import BY_RANK, PreprocessSettings
from drtstudy.user_code import Sources


def fixed_stages(intake: InputSchema, shape: Sequence[int], features: str) -> Chain:
    """Those that fit nothing, so that a study computes their output once for all rows."""
    if intake.backbone:
        return Chain([FrozenBackbone(intake.backbone)])
    return Chain([] if features == "none" else [Describe(features, shape)])


def fit_preprocessing(
    x: np.ndarray, one_unit: bool, settings: PreprocessSettings, categorical: Sequence[int] = ()
) -> Chain:
    """On what the fixed stages give. With `one_unit`, the columns belong together, as pixels do."""
    stages: list[Stage] = []
    indicators = 0
    if x.dtype == object:
        stages.append(Tfidf.fit(x))
    elif categorical:
        encode = Encode.fit(x, categorical)
        stages.append(encode)
        indicators = len(encode.levels)
    if stages:
        x = Chain(stages).transform(x).numpy()
    usual = "global" if one_unit else "columns"
    how = usual if settings.scale == "auto" else settings.scale
    siblings = None
    if how in BY_RANK:
        ramps = Ramps.fit(x, how, indicators)
        stages.append(ramps)
        x = Chain([ramps]).transform(x).numpy()
        how = "columns"
        siblings = ramps.siblings
    scale = Scale.fit(x, how, indicators, centred=settings.projects, siblings=siblings)
    if not settings.projects:
        return Chain([*stages, scale])
    centred = Chain([scale]).transform(x).numpy()
    return Chain([*stages, scale, Components.fit(centred, settings.pca, settings.whiten)])


def fit_classifier(method: Classifier, x: np.ndarray, labels: np.ndarray, seed: int) -> Stage:
    places = np.unique(labels, return_inverse=True)[1]
    if not places.any():  # one class is left, which scikit-learn would refuse
        method = NearestMean()
    stage = scores_of(method.fitted(x.astype(np.float64), places, seed), method.holds_rows)
    if isinstance(method, NearestMean) and np.bincount(places).min() < FEWEST_IN_A_MEAN:
        stage.holds_rows = True
    return stage


def fit_mixture(
    members: Sequence[Member], x: np.ndarray, labels: np.ndarray, classifiers: Sequence[Chain]
) -> Stage:
    """On an ensemble's features, with each member's classifier, which for an embedding is empty."""
    places = np.unique(labels, return_inverse=True)[1]
    chains = []
    for member, classifier in zip(members, classifiers, strict=True):
        config = TrialConfig.of(member.objective, member.settings)
        examples = as_examples(classifier.transform(torch.tensor(member.own_features(x))), places)
        head = fit_head(config.rule, config.k, config.distance, examples)
        last = Probabilities(head, head.size(examples), member.confidence)
        last.holds_rows |= (
            config.rule == "mean" and int(np.bincount(places).min()) < FEWEST_IN_A_MEAN
        )
        chains.append(Chain([*classifier, last]))
    return Mixture(chains, members)


def refit_classifier(about: Description, x: np.ndarray, labels: np.ndarray) -> Stage:
    """That of a model, on other examples. An ensemble keeps its weights."""

    def of(objective: str, settings: dict[str, Any], features: np.ndarray) -> list[Stage]:
        method = TrialConfig.of(objective, settings).method
        if not isinstance(method, Classifier):
            return []
        return [fit_classifier(method, features, labels, about.seed)]

    if not about.members:
        return of(about.objective, about.settings, x)[0]
    classifiers = [Chain(of(m.objective, m.settings, m.own_features(x))) for m in about.members]
    return fit_mixture(about.members, x, labels, classifiers)


class Fitting:
    """A method on its way to being fitted. A pack or a pruner may steer its `fit` meanwhile."""

    def __init__(
        self, task: Task, preprocessing: Chain, code: Sources, items: Sequence[Any] = ()
    ) -> None:
        """The task's sample is what `preprocessing` has made of the rows, or of these `items`."""
        self.task = task
        self.preprocessing = preprocessing
        self.code = code
        method = task.config.method
        sample = task.sample
        if task.config.fine_tunes:  # the training loop draws places, and objectives see features
            places = torch.arange(len(items))[:, None]
            task = replace(
                task,
                sample=replace(sample, inputs=places, reference=sample.inputs),
                build_network=partial(Tuning, preprocessing, items),
            )
        self.fit = method.fit(task)
        self.classifier: list[Stage] = []
        if isinstance(method, Classifier):
            x = sample.inputs.numpy()
            fit = partial(fit_classifier, method, x, sample.labels.numpy(), task.seed)
            self.classifier = [fit() if method.draws else task.cached(method, fit)]

    @property
    def dim(self) -> int:
        return int(self.task.sample.labels.max()) + 1 if self.classifier else self.fit.dim

    @property
    def stages(self) -> Chain:
        """As they are now."""
        before = list(self.preprocessing)
        network = self.fit.network
        if self.fit.architecture["kind"] == "identity":
            return Chain([*before, *self.classifier])
        if isinstance(network, Tuning):
            before[0] = network.tuned
            network = network.last_map()
        shape = self.task.sample.shape
        learned = LearnedMap(network, self.fit.architecture, shape, self.fit.dim, self.code)
        return Chain([*before, learned.to(self.task.device)])
