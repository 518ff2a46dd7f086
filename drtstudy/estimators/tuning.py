"""A method that fine-tunes a backbone, as a step of a scikit-learn Pipeline."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from drtstudy.data.schema import Backbone
from drtstudy.errors import InputError
from drtstudy.estimators.embeddings import fitted, labelled
from drtstudy.inputs.backbones.crops import Crop
from drtstudy.inputs.backbones.features import encoder_of
from drtstudy.learning.batches import Sample
from drtstudy.methods.base import Task
from drtstudy.methods.config import TrialConfig
from drtstudy.models.fitting import fit_preprocessing
from drtstudy.models.stages.backbone import FrozenBackbone
from drtstudy.models.stages.chain import Chain
from drtstudy.settings.forms import Values
from drtstudy.user_code import Sources


@dataclass(eq=False, repr=False)
class FineTuning(TransformerMixin, BaseEstimator):
    """It takes one column of texts or images, and preprocesses the backbone's features itself."""

    backbone: Backbone
    objective: str
    settings: Values
    code: Sources | None = None
    random_state: int = 0
    device: str = "cpu"
    partly_labelled: bool = False  # the label −1 marks a row without a class

    def fit(self, X: np.ndarray, y: ArrayLike) -> Self:
        known = labelled(y, self.partly_labelled)
        if X.dtype != object:
            raise InputError("Fine-tuning needs texts or images, and no features.")
        x = X[known]
        self.classes_, labels = np.unique(np.asarray(y)[known], return_inverse=True)
        config = TrialConfig.of(self.objective, self.settings)
        frozen = FrozenBackbone(self.backbone)
        features = frozen.transform(x)
        scaling = fit_preprocessing(features, True, config.preprocess)
        rows = scaling.transform(features)
        sample = Sample(rows, torch.tensor(labels), rows.shape[1:])
        task = Task(sample, config, self.random_state, torch.device(self.device))
        items = list(x[:, 0])
        if not self.backbone.text:
            items = [
                Crop(np.frombuffer(encoder_of(self.backbone).crop(i), np.uint8)) for i in items
            ]
        self.stages_ = fitted(task, Chain([frozen, *scaling]), self.code or {}, items).stages
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return self.stages_.taking(X).transform(X).cpu().numpy()
