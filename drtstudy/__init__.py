"""Fair, resumable studies of metric-learning objectives."""

import importlib
from typing import TYPE_CHECKING, Any

from drtstudy.errors import DrtStudyError, InputError

if TYPE_CHECKING:
    from drtstudy import losses
    from drtstudy.analysis.results import Results, load
    from drtstudy.api import run
    from drtstudy.execution.export import export
    from drtstudy.models.estimators import DML, DRT, MCML, DeepFace
    from drtstudy.models.saved import load_model

__version__ = "0.1.0"
__all__ = ["DrtStudyError", "InputError", "Results", "load", "load_model", "losses", "run"]
__all__ += ["DML", "DRT", "MCML", "DeepFace", "export"]

# Imported on first use, so that `import drtstudy` loads neither Ray, MLflow nor torch.
_HOMES = {
    "Results": "analysis.results",
    "load": "analysis.results",
    "load_model": "models.saved",
    "run": "api",
    "export": "execution.export",
    **dict.fromkeys(("DML", "DRT", "MCML", "DeepFace"), "models.estimators"),
}


def __getattr__(name: str) -> Any:
    if name == "losses":
        return importlib.import_module("drtstudy.losses")
    if name in _HOMES:
        return getattr(importlib.import_module(f"drtstudy.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'drtstudy' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
