"""Lets Python find the modules of earlier releases that pickles and logged models name."""

import importlib
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_PICKLES = "drtstudy.ledger.migrations.pickles"
_NOW_IN = {
    "drtstudy.data.intake": _PICKLES,
    "drtstudy.data.new_rows": _PICKLES,
    "drtstudy.data.preprocess": _PICKLES,
    "drtstudy.learning.classifiers": _PICKLES,
    "drtstudy.learning.rules": _PICKLES,
    "drtstudy.models.decisions": _PICKLES,
    "drtstudy.models.estimators": _PICKLES,
    "drtstudy.models.model": _PICKLES,
    "drtstudy.models.pipeline": _PICKLES,
    "drtstudy.models.pyfunc": "drtstudy.serving",
    "drtstudy.models.saved": _PICKLES,
}


class FormerModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _NOW_IN else None

    def exec_module(self, module: ModuleType) -> None:
        names = vars(importlib.import_module(_NOW_IN[module.__name__]))
        vars(module).update({name: own for name, own in names.items() if name[:2] != "__"})
