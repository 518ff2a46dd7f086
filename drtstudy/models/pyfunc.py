"""The loader that `mlflow.pyfunc.load_model` calls for a logged or exported model."""

from typing import Any

import numpy as np

from drtstudy.errors import InputError
from drtstudy.models.saved import Model, load_model


class Embedder:
    """Its input may come over HTTP, so text in it is never opened as a path."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        output = (params or {}).get("output", "embedding")
        try:
            if output not in ("embedding", "class"):
                raise InputError(f"The parameter output is {output!r}, not embedding or class.")
            z = self.model.transform(self.model.reader.input_type.from_request(model_input))
            return z if output == "embedding" else self.model.classify(z)
        except InputError as error:
            from mlflow.exceptions import MlflowException

            raise MlflowException.invalid_parameter_value(str(error)) from None


def _load_pyfunc(path: str) -> Embedder:
    return Embedder(load_model(path, trust_code=True))  # MLflow has already run its code
