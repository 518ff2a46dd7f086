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
    sampling: str
    dim: int | None  # None for `auto`
    architecture: dict[str, Any]  # of the network, with any plug-in's own settings
    training: shared.TrainingSettings
    preprocess: shared.PreprocessSettings
    k: int
    distance: str
    label_noise: float
    rule: str
    class_names: bool
    self_training: int  # its rounds
    surest: float
    augment_last: bool
    unlabelled: int  # the most rows without labels that it takes

    @property
    def trains_network(self) -> bool:
        """Its own, or one that guesses for it."""
        teacher = self.method.teacher if self.self_training > 1 else None
        return self.method.trains_network or bool(teacher and teacher.trains_network)

    @property
    def needs_unit(self) -> bool:
        """Whether its method or its adversary counts in neighbour units."""
        return self.method.needs_unit or bool(self.training.adversarial)

    @property
    def fine_tunes(self) -> bool:
        return self.architecture.get("kind") == "backbone"

    @classmethod
    def of(cls, objective: str, values: Values) -> "TrialConfig":
        method = method_class(objective).of(objective, values)
        dim = build(shared.EmbeddingSettings, values).dim
        evaluate = build(shared.EvaluateSettings, values, "evaluate")
        labels = build(shared.LabelSettings, values, "training")
        guessing = build(shared.SelfTrainingSettings, values)
        sample = build(shared.SampleSettings, values)
        takes_more = guessing.self_training or method.spreads
        return cls(
            method,
            sample.train_per_class,
            sample.sampling,
            None if dim == "auto" else dim,
            {n.removeprefix("network."): v for n, v in values.items() if n.startswith("network.")},
            build(shared.TrainingSettings, values, "training"),
            build(shared.PreprocessSettings, values, "preprocess"),
            evaluate.k,
            method.distance if evaluate.distance == "auto" else evaluate.distance,
            labels.label_noise,
            shared.TOP_SCORE if method.classifies else evaluate.rule,
            labels.class_names,
            0 if method.spreads else guessing.self_training,
            guessing.surest,
            guessing.augment_last,
            guessing.unlabelled if takes_more else method.unlabelled_rows,
        )
