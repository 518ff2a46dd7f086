"""A user's own objective, named as `module:Class`."""

import pkgutil
from dataclasses import dataclass
from typing import Self

from drtstudy.learning.objective import BaseObjective
from drtstudy.methods.network import TRAINED_DISTANCE, NetworkMethod
from drtstudy.settings.declare import NoSettings, Setting, build
from drtstudy.settings.forms import Values


@dataclass(frozen=True)
class Plugin(NetworkMethod):
    """Its code runs only when it is fitted, so that reading a study's results runs none."""

    reference: str
    values: Values

    @classmethod
    def of(cls, objective: str, values: Values) -> Self:
        return cls(objective, values)

    @classmethod
    def own_settings(cls) -> dict[str, Setting]:
        return {}  # only its code knows them

    @property
    def distance(self) -> str:
        return str(self.values.get(TRAINED_DISTANCE, "euclidean"))

    def objective(self) -> BaseObjective:
        own = pkgutil.resolve_name(self.reference)
        return own(build(getattr(own, "Settings", NoSettings), self.values))
