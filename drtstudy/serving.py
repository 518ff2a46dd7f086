"""The loader that `mlflow.pyfunc.load_model` calls for a logged or exported model."""

import logging
from typing import Any

from drtstudy.errors import InputError
from drtstudy.models.description import OUTPUTS, PARAMETERS, USUAL_FAR
from drtstudy.models.fitted import Model
from drtstudy.saved_models import load_model

log = logging.getLogger("drtstudy")


class ServedModel:
    """Its input may come over HTTP, so text in it is never opened as a path."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        asked = PARAMETERS | (params or {})
        output = asked["output"]
        try:
            if output not in OUTPUTS:
                raise InputError(f"The parameter output is {output!r}, not {' or '.join(OUTPUTS)}.")
            far = asked["far"] or (USUAL_FAR if output == "identity" else None)
            if far and output not in ("details", "identity"):
                raise InputError("The parameter far needs the output identity or details.")
            reader = self.model.reader
            given = reader.input_type.from_request(model_input)
            rows = reader.read(given)
            if rows.doubts:  # a client sees no warning, and MLflow parses CSV with pandas
                raise InputError(
                    f'{rows.doubts[0]} Send JSON, with each category as text and "" for a gap.'
                )
            for note in rows.notes:
                log.warning("%s", note)
            if output == "probabilities":
                return self.model.probabilities_of(rows.x)
            if output in ("details", "identity"):
                return self.model.details_of(rows.x, asked["top"], far)
            if output == "class":
                return self.model.classes_of(rows.x)
            return self.model.embed_rows(rows.x)
        except InputError as error:
            from mlflow.exceptions import MlflowException

            raise MlflowException.invalid_parameter_value(str(error)) from None


def _load_pyfunc(path: str) -> ServedModel:
    return ServedModel(load_model(path, trust_code=True))  # MLflow has already run its code
