"""A trial's settings, which the ledger stores by dotted name, as typed objects."""

from dataclasses import dataclass
from typing import Any

from drtstudy.methods import method_class
from drtstudy.methods.base import Method
from drtstudy.settings import shared
from drtstudy.settings.declare import build
from drtstudy.settings.forms import Values


@dataclass(frozen=True)
class TrialConfig:
    method: Method
    per_class: int | str
    dim: int | None  # None for `auto`
    architecture: dict[str, Any]  # of the network, with any plug-in's own settings
    training: shared.TrainingSettings
    preprocess: shared.PreprocessSettings
    k: int
    distance: str
    label_noise: float
    rule: str

    @property
    def fine_tunes(self) -> bool:
        return self.architecture.get("kind") == "backbone"

    @classmethod
    def of(cls, objective: str, values: Values) -> "TrialConfig":
        method = method_class(objective).of(objective, values)
        dim = build(shared.EmbeddingSettings, values).dim
        evaluate = build(shared.EvaluateSettings, values, "evaluate")
        return cls(
            method,
            build(shared.SampleSettings, values).train_per_class,
            None if dim == "auto" else dim,
            {n.removeprefix("network."): v for n, v in values.items() if n.startswith("network.")},
            build(shared.TrainingSettings, values, "training"),
            build(shared.PreprocessSettings, values, "preprocess"),
            evaluate.k,
            method.distance if evaluate.distance == "auto" else evaluate.distance,
            build(shared.LabelSettings, values, "training").label_noise,
            shared.TOP_SCORE if method.classifies else evaluate.rule,
        )
