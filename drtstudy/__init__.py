"""Fair, resumable studies of metric-learning objectives.

A study trains several methods of embedding labelled data, tunes each with the same budget on
validation data, and compares them on test data. `fit` gives the best model that the default study
finds in a given time, and `suggest` the rows to label next. `run` runs any study, and `load`
reads one back as `Results`.
`plots` and `write_report` show the results, and `export` takes the best model away.
`DRT`, `DML`, `DeepFace` and `MCML` are the methods as scikit-learn transformers, and `losses` has
two of them as torch functions. `drtstudy.plugins` is for an objective of your own.

These words recur in the documentation:

cell
    One method at one point of the study's grids, such as `drt dim=2 train_per_class=5`.
split, pool
    A split divides the data into three pools, for training, validation and testing.
trial
    One training of a method at given settings, with its scores. A cell's search trials choose its
    settings on validation data.
replicate
    A trial that repeats the chosen settings with a fresh seed, and is scored on the test pool.
sweep
    Further replicates that vary some settings, and keep the others as the search chose them.

Examples
--------
The examples throughout the package take `study` and `results` to be those of this small study,
which runs in seconds and writes the folder `runs/wine`.

>>> import drtstudy
>>> study = {
...     "name": "wine",
...     "data": "wine",
...     "methods": ["raw", "drt"],
...     "train_per_class": {"grid": [5, 10]},
...     "dim": {"grid": [2, 4]},
...     "training": {"steps": 10},
...     "evaluate": {"k": 1},
...     "preprocess": {"scale": "columns"},
...     "stress": {"noise": {"size": 1}},
...     "splits": 1,
...     "search": {"trials": 5, "repeats": 1},
...     "replicates": 2,
...     "sweeps": {"balance": {"from": "drt", "lambda": {"grid": [0.5, 1.0]}}},
... }
>>> results = drtstudy.run(study, in_process=True, progress=False, report=False)
>>> results.complete
True
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from drtstudy.errors import DrtStudyError, InputError
from drtstudy.ledger.migrations.module_names import FormerModules

if TYPE_CHECKING:
    from drtstudy import losses, plots
    from drtstudy.api import fit, run, suggest
    from drtstudy.estimators.embeddings import DML, DRT, MCML, DeepFace
    from drtstudy.reporting.writing import write_report
    from drtstudy.results import Results, load, load_data
    from drtstudy.saved_models import load_model
    from drtstudy.workflows.export import export

__version__ = "0.5.0"
__all__ = [
    "DML",
    "DRT",
    "MCML",
    "DeepFace",
    "DrtStudyError",
    "InputError",
    "Results",
    "export",
    "fit",
    "load",
    "load_data",
    "load_model",
    "losses",
    "plots",
    "run",
    "suggest",
    "write_report",
]

# Imported on first use, so that `import drtstudy` loads neither Ray, MLflow nor torch.
_HOMES = {
    "Results": "results",
    "load": "results",
    "load_data": "results",
    "load_model": "saved_models",
    "run": "api",
    "fit": "api",
    "suggest": "api",
    "export": "workflows.export",
    **dict.fromkeys(("DML", "DRT", "MCML", "DeepFace"), "estimators.embeddings"),
    "write_report": "reporting.writing",
}

sys.meta_path.append(FormerModules())


def __getattr__(name: str) -> Any:
    if name in ("losses", "plots"):
        return importlib.import_module(f"drtstudy.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"drtstudy.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'drtstudy' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
