"""The loader that `mlflow.pyfunc.load_model` calls for a logged model."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from drtstudy.models.saved import Model, load_model


class Embedder:
    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, model_input: ArrayLike, params: dict[str, Any] | None = None) -> np.ndarray:
        return self.model.transform(model_input)


def _load_pyfunc(path: str) -> Embedder:
    return Embedder(load_model(path, trust_code=True))  # MLflow has already run its code
