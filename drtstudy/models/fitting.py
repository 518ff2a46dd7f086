"""The one way from labelled rows to fitted stages, for trials, refits and estimators alike."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from drtstudy.data.schema import InputSchema
from drtstudy.learning.batches import Sample
from drtstudy.learning.prototypes import LearnedPrototypes
from drtstudy.methods.base import Task
from drtstudy.methods.classifier import Classifier
from drtstudy.methods.config import TrialConfig
from drtstudy.methods.nearest_mean import NearestMean
from drtstudy.methods.spread import SpreadLabels
from drtstudy.models.description import FEWEST_IN_A_MEAN, Description, Member
from drtstudy.models.gallery import Gallery, as_examples
from drtstudy.models.heads.fitting import fit_head
from drtstudy.models.self_training import with_guesses
from drtstudy.models.stages.backbone import FrozenBackbone
from drtstudy.models.stages.base import Stage
from drtstudy.models.stages.chain import Chain
from drtstudy.models.stages.classifiers import scores_of
from drtstudy.models.stages.describe import Describe
from drtstudy.models.stages.encode import Encode
from drtstudy.models.stages.ensemble import Mixture, Probabilities
from drtstudy.models.stages.network import LearnedMap
from drtstudy.models.stages.pca import Components
from drtstudy.models.stages.prototypes import PrototypeScores
from drtstudy.models.stages.ramps import Ramps
from drtstudy.models.stages.scale import Scale
from drtstudy.models.stages.self_trained import SelfTrained
from drtstudy.models.stages.spread import SpreadScores
from drtstudy.models.stages.tfidf import Tfidf
from drtstudy.models.stages.tuned import Tuning
from drtstudy.settings.shared import BY_RANK, PreprocessSettings
from drtstudy.user_code import Sources

USUAL_ROWS = 25  # of a class, where none is left to go by. Some trees need 20 for a leaf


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


def fit_classifier(task: Task) -> Stage:
    """After any self-training."""
    method = task.config.method
    assert isinstance(method, Classifier)
    sizes = task.sample.labels.bincount()
    if len(sizes) == 1:  # one class is left, which scikit-learn would refuse
        method = NearestMean()
    taught = with_guesses(task) if len(sizes) > 1 else task
    fitted = method.fitted_to(taught)
    if isinstance(fitted, SpreadLabels):
        return SpreadScores.of(fitted)
    if isinstance(fitted, LearnedPrototypes):
        return PrototypeScores.of(fitted)
    stage = scores_of(fitted, method.holds_rows)
    if isinstance(method, NearestMean) and sizes.min() < FEWEST_IN_A_MEAN:
        stage.holds_rows = True
    if taught is task or task.sample.unlabelled is None:
        return stage
    return SelfTrained(stage, task.sample.unlabelled.float().numpy())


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


def refit_classifier(
    about: Description, former: Stage, gallery: Gallery, places: np.ndarray
) -> Stage:
    """That of a model, on other examples. An ensemble keeps its weights.

    `places` has the place among the gallery's classes of each class of the `former`, or −1.
    """
    rows = _with_repeats(gallery.labels, np.isin(about.classes, about.new_classes))
    labels = np.unique(gallery.labels[rows], return_inverse=True)[1]

    def of(objective: str, settings: dict[str, Any], z: np.ndarray, before: Stage) -> list[Stage]:
        config = TrialConfig.of(objective, settings)
        if not config.method.classifies:
            return []
        if isinstance(before, PrototypeScores):
            return [before.with_examples(replace(gallery, z=z), places)]
        x = torch.tensor(z[rows])
        sample = Sample(x, torch.tensor(labels), x.shape[1:], unlabelled=before.unlabelled())
        return [fit_classifier(Task(sample, config, about.seed, torch.device("cpu")))]

    if not isinstance(former, Mixture):
        return of(about.objective, about.settings, gallery.z, former)[0]
    classifiers = [
        Chain(of(member.objective, member.settings, member.own_features(gallery.z), chain[0]))
        for member, chain in zip(about.members, former.chains, strict=True)
    ]
    return fit_mixture(about.members, gallery.z[rows], labels, classifiers)


def _with_repeats(labels: np.ndarray, is_new: np.ndarray) -> np.ndarray:
    """The places of the examples. A new class repeats its own until it has the usual size."""
    sizes = np.bincount(labels)
    usual = max(np.median(sizes), USUAL_ROWS) if is_new.all() else np.median(sizes[~is_new])
    repeats = np.where(is_new, np.ceil(usual / sizes), 1).astype(int)
    return np.repeat(np.arange(len(labels)), repeats[labels])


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
        self.classifier: list[Stage] = []
        if isinstance(method, Classifier):
            fit = partial(fit_classifier, task)
            alone = method.draws or task.config.self_training
            self.classifier = [fit() if alone else task.cached(method, fit)]
        elif method.learns:
            task = with_guesses(task)
        self.fit = method.fit(task)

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
