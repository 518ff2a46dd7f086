"""The loader that `mlflow.pyfunc.load_model` calls for a logged or exported model."""

import base64
import binascii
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
            z = self.model.transform(self._content(model_input))
            return z if output == "embedding" else self.model.classify(z)
        except InputError as error:
            from mlflow.exceptions import MlflowException

            raise MlflowException.invalid_parameter_value(str(error)) from None

    def _content(self, given: Any) -> Any:
        if not self.model.description.intake.images:
            if isinstance(given, str):
                raise InputError("The input is one text, but must be rows.")
            return given
        if isinstance(given, dict):
            given = [cell for column in given.values() for cell in np.ravel(column)]
        if hasattr(given, "columns"):
            given = given.to_numpy()
        if isinstance(given, np.ndarray):
            if given.dtype.kind in "biuf":
                return given
            given = given.ravel().tolist()
        items = given if isinstance(given, list | tuple) else [given]
        return [_decoded(item) if isinstance(item, str) else item for item in items]


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except (binascii.Error, ValueError):
        raise InputError(
            "An image must be given as its file's bytes, or those in base64."
        ) from None


def _load_pyfunc(path: str) -> Embedder:
    return Embedder(load_model(path, trust_code=True))  # MLflow has already run its code
