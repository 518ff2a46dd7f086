"""The objectives that a study can name, each with its own settings."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from drtstudy.study import settings as shared
from drtstudy.study.declare import Setting, setting, settings_of
from drtstudy.study.forms import Choices, Range

INIT_SCALE = "Mean distance in the untrained embedding, over the mean input distance."
INIT_DISTANCE = "Mean distance in the untrained embedding."


@dataclass(frozen=True)
class ObjectiveSettings:
    implementation: ClassVar[str | None] = None
    """`module:Class`, imported only where a trial runs. None trains nothing."""


@dataclass(frozen=True)
class PairSettings(ObjectiveSettings):
    """What the two hinges share: thresholds t(+1) and t(−1), and how pairs are averaged."""

    t_init: Literal["class_mean", "quantile", "fixed"] = setting(
        "class_mean",
        search=Choices(["class_mean", "quantile"]),
        doc="Takes t(+1) and t(−1) from the untrained embedding's same-class and "
        "different-class distances (their means, or a quantile of each), or from two numbers.",
    )
    t_pos_quantile: float = setting(
        0.25, at_least=0, at_most=1, when=("t_init", "quantile"), doc="Quantile for t(+1)."
    )
    t_neg_quantile: float = setting(
        0.75, at_least=0, at_most=1, when=("t_init", "quantile"), doc="Quantile for t(−1)."
    )
    t_pos: float | None = setting(
        None, at_least=0, when=("t_init", "fixed"), doc="t(+1), a distance in the embedding."
    )
    t_neg: float | None = setting(
        None, above=0, when=("t_init", "fixed"), doc="t(−1), a distance in the embedding."
    )
    t_pos_scale: float = setting(
        1.0, search=Range(0.4, 1.0), at_least=0, doc="Multiplies t(+1), under any `t_init`."
    )
    t_neg_scale: float = setting(1.0, above=0, doc="Multiplies t(−1), under any `t_init`.")
    pair_weighting: Literal["uniform", "balanced"] = setting(
        "uniform",
        search=Choices(["uniform", "balanced"]),
        doc="`uniform` is the mean over all pairs. `balanced` averages the mean over same-class "
        "pairs and the mean over the others.",
    )


@dataclass(frozen=True)
class DrtSettings(PairSettings):
    implementation = "drtstudy.learning.objectives.drt:Drt"

    lam: float = setting(
        0.75,
        key="lambda",
        search=Range(0.1, 1.0),
        at_least=0,
        at_most=1,
        doc="λ: 1 is pure discrimination, 0 pure local isometry.",
    )
    kappa: int = setting(
        7, search=Range(3, 15), at_least=1, doc="κ: same-class neighbours per training row."
    )
    init_scale: float = setting(2.0, search=Range(0.8, 6.0, log=True), above=0, doc=INIT_SCALE)


@dataclass(frozen=True)
class DmlSettings(PairSettings):
    implementation = "drtstudy.learning.objectives.dml:Dml"

    init_scale: float = setting(
        1.0,
        above=0,
        doc=f"{INIT_SCALE} Not searched: unless t is `fixed` it only multiplies this loss, "
        "which AdamW undoes.",
    )


@dataclass(frozen=True)
class SoftmaxSettings(ObjectiveSettings):
    implementation = "drtstudy.learning.objectives.softmax:Softmax"

    init_distance: float = setting(
        10.0, search=Range(2.0, 60.0, log=True), above=0, doc=INIT_DISTANCE
    )


@dataclass(frozen=True)
class McmlSettings(ObjectiveSettings):
    implementation = "drtstudy.learning.objectives.mcml:Mcml"

    init_distance: float = setting(
        2.0,
        search=Range(0.5, 8.0, log=True),
        above=0,
        doc=f"{INIT_DISTANCE} It acts as the inverse temperature.",
    )


OBJECTIVES: dict[str, type[ObjectiveSettings]] = {
    "drt": DrtSettings,
    "dml": DmlSettings,
    "softmax": SoftmaxSettings,
    "mcml": McmlSettings,
    "raw": ObjectiveSettings,
}

FOR_EVERY_METHOD = {
    **settings_of(shared.SampleSettings),
    **settings_of(shared.PreprocessSettings, "preprocess"),
    **settings_of(shared.EvaluateSettings, "evaluate"),
}
FOR_TRAINED_METHODS = {
    **settings_of(shared.EmbeddingSettings),
    **settings_of(shared.NetworkSettings, "network"),
    **settings_of(shared.TrainingSettings, "training"),
}
SHARED = FOR_EVERY_METHOD | FOR_TRAINED_METHODS
OVERRIDABLE_SECTIONS = ("preprocess", "network", "training")


def is_trained(objective: str) -> bool:
    return OBJECTIVES[objective].implementation is not None


def settings_for(objective: str) -> dict[str, Setting]:
    """Every setting of a trial of this objective. One with a `when` follows the one it names."""
    trained = FOR_TRAINED_METHODS if is_trained(objective) else {}
    return settings_of(OBJECTIVES[objective]) | trained | FOR_EVERY_METHOD


def short_name(name: str) -> str:
    """What tables and MLflow call a setting: `lr` for `training.lr`."""
    section, _, key = name.rpartition(".")
    return section if key == "kind" else name.replace(".", "_") if section == "preprocess" else key
