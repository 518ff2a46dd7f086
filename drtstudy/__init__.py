"""Fair, resumable studies of metric-learning objectives."""

import importlib
from typing import TYPE_CHECKING, Any

from drtstudy.errors import DrtStudyError, InputError

if TYPE_CHECKING:
    from drtstudy import losses, plots
    from drtstudy.analysis.results import Results
    from drtstudy.api import run
    from drtstudy.loading import load, load_data
    from drtstudy.models.estimators import DML, DRT, MCML, DeepFace
    from drtstudy.models.saved import load_model
    from drtstudy.reporting.writing import write_report
    from drtstudy.workflows.export import export

__version__ = "0.2.0"
__all__ = [
    "DML",
    "DRT",
    "MCML",
    "DeepFace",
    "DrtStudyError",
    "InputError",
    "Results",
    "export",
    "load",
    "load_data",
    "load_model",
    "losses",
    "plots",
    "run",
    "write_report",
]

# Imported on first use, so that `import drtstudy` loads neither Ray, MLflow nor torch.
_HOMES = {
    "Results": "analysis.results",
    "load": "loading",
    "load_data": "loading",
    "load_model": "models.saved",
    "run": "api",
    "export": "workflows.export",
    **dict.fromkeys(("DML", "DRT", "MCML", "DeepFace"), "models.estimators"),
    "write_report": "reporting.writing",
}


def __getattr__(name: str) -> Any:
    if name in ("losses", "plots"):
        return importlib.import_module(f"drtstudy.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"drtstudy.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'drtstudy' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
