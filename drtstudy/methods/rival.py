"""Any scikit-learn classifier or Pipeline, with its parameters as settings."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from drtstudy.errors import InputError
from drtstudy.lazy import np
from drtstudy.methods.base import in_turn
from drtstudy.methods.classifier import Classifier
from drtstudy.methods.estimator_text import built, expression_in, references_in, without_cache
from drtstudy.seeds import seed_for
from drtstudy.settings.declare import Argument, Setting, not_a_setting, setting
from drtstudy.settings.forms import Value, Values
from drtstudy.settings.shared import SELF_TRAINING_SETTINGS, SHARED

ESTIMATOR = "estimator"  # the objective, and its setting
_TAKEN = {name.partition(".")[0] for name in SHARED | SELF_TRAINING_SETTINGS}
_TAKEN |= {ESTIMATOR, "objective", "from"}


@dataclass(frozen=True)
class Rival(Classifier):
    """Its estimator is built only when it is fitted, so that reading results runs no code."""

    holds_rows = True  # for all that is known of it

    text: Argument = setting(
        None,
        key=ESTIMATOR,
        doc="A [scikit-learn classifier or Pipeline](methods.md#your-own-classifier). Its "
        "parameters are further settings, none of which is searched unless the study says so.",
    )
    parameters: Values = not_a_setting()  # those that the study gives

    @classmethod
    def of(cls, objective: str, values: Values) -> Self:
        parameters = {name: value for name, value in values.items() if is_parameter(name)}
        return cls(Argument(values.get(ESTIMATOR)), parameters)

    @classmethod
    def further_settings(
        cls, objective: str, listed: Callable[[str], list[Value]]
    ) -> dict[str, Setting]:
        unfitted = cls.of(objective, {ESTIMATOR: listed(ESTIMATOR)[0]}).unfitted()
        return {
            name: Setting(_as_setting(value), "", type=Argument)
            for name, value in without_cache(unfitted.get_params()).items()
            if is_parameter(name)
        }

    @classmethod
    def problem(cls, values: dict[str, list[Any]]) -> str | None:
        try:
            for chosen in in_turn(values):
                _check(cls.of(ESTIMATOR, chosen).unfitted())
        except ValueError as error:
            return str(error)
        return None

    @property
    def references(self) -> list[str]:
        texts = (self.text, *_texts_in(list(self.parameters.values())))
        return [reference for text in texts for reference in references_in(text)]

    def unfitted(self) -> Any:
        """Raises ValueError, with the rest of a sentence that starts with the method."""
        try:
            found = built(self.text)
            estimator = found() if isinstance(found, type) and _has_params(found) else found
            if not _has_params(estimator):
                raise ValueError(f"has the estimator {self.text}, which lacks get_params.")
            present = estimator.get_params()
            given = without_cache(self.parameters).items()
            estimator.set_params(**{name: _as_argument(v, present.get(name)) for name, v in given})
        except ValueError:
            raise
        except Exception as error:  # whatever a constructor raises
            raise ValueError(f"cannot be built: {type(error).__name__}: {error}.") from error
        return estimator

    def estimator(self, x: np.ndarray) -> Any:
        """It keeps to one job, unless it asks for a number of them."""
        estimator = self.unfitted()
        for part in _parts(estimator):
            jobs = part.get_params(deep=False).get("n_jobs", 1)
            if jobs is None or jobs < 0:
                part.set_params(n_jobs=None if _is_own(part) else 1)  # to others, None may be all
        return estimator

    def fitted(self, x: np.ndarray, labels: np.ndarray, seed: int) -> Any:
        """Whatever has no seed among its parameters, such as a splitter, draws from numpy's own."""
        state = np.random.get_state()
        np.random.seed(seed_for(seed, "weights"))
        try:
            estimator = super().fitted(x, labels, seed)
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            raise InputError(f"The estimator cannot be fitted: {error}") from error
        finally:
            np.random.set_state(state)
        if not hasattr(estimator, "classes_"):
            estimator.classes_ = np.unique(labels)
        return estimator


def is_parameter(name: str) -> bool:
    """Whether a key can be the estimator's. Any other parameter is given in its text."""
    return name not in _TAKEN and bool(re.fullmatch(r"[\w -]+", name))


def _as_setting(value: Any) -> Value:
    """A parameter's present value, at which a search starts if it can."""
    if isinstance(value, list | tuple):
        return [_as_setting(item) for item in value]
    if value is None:
        return "None"
    return value if isinstance(value, int | float | str) else None


def _as_argument(value: Value, present: Any = None) -> Any:
    if isinstance(value, list):
        items = [_as_argument(item) for item in value]
        return tuple(items) if isinstance(present, tuple) else items
    return built(value) if isinstance(value, str) and expression_in(value) else value


def _texts_in(value: Value) -> list[str]:
    if isinstance(value, list):
        return [text for item in value for text in _texts_in(item)]
    return [value] if isinstance(value, str) else []


def _has_params(value: Any) -> bool:
    return hasattr(value, "get_params")


def _is_own(part: Any) -> bool:
    return type(part).__module__.startswith("sklearn.")


def _parts(estimator: Any) -> list[Any]:
    """It, and every estimator inside it."""
    inside = estimator.get_params().values()
    return [estimator, *(p for p in inside if _has_params(p) and not isinstance(p, type))]


def _check(estimator: Any) -> None:
    """What shows without any data. Raises ValueError."""
    from sklearn.compose import ColumnTransformer
    from sklearn.utils import get_tags

    for part in filter(_is_own, _parts(estimator)):
        try:
            if hasattr(part, "_parameter_constraints"):
                part._validate_params()
        except ValueError as error:
            raise ValueError(f"is refused by scikit-learn. {error}") from None
        if isinstance(part, ColumnTransformer):
            columns = [np.ravel(entry[-1]) for entry in part.transformers]
            if any(chosen.dtype.kind == "U" for chosen in columns):
                raise ValueError(
                    "picks columns by name, but its estimator is given the study's preprocessed "
                    "numbers, which have none. Pick them by position, or leave that step out."
                )
    try:
        kind = get_tags(estimator).estimator_type
    except AttributeError:
        raise ValueError("needs an estimator that is a subclass of BaseEstimator.") from None
    if kind != "classifier" and (kind or not hasattr(estimator, "predict")):
        name = type(estimator).__name__
        raise ValueError(f"needs a classifier, but this {name} is a {kind or 'transformer'}.")
