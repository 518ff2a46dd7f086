"""The objectives that a study can name, each with its own settings."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from drtstudy.settings.declare import Condition, setting
from drtstudy.settings.forms import Choices, Range
from drtstudy.settings.shared import Distance

INIT_SCALE = "Mean distance in the untrained embedding, over the mean input distance."
INIT_DISTANCE = "Mean distance in the untrained embedding."
PENALTY = "Weight of the trace of A in the loss."


@dataclass(frozen=True)
class ObjectiveSettings:
    """Code is named as `module:name`, and imported only where a trial runs."""

    implementation: ClassVar[str | None] = None  # an Objective for the training loop
    solver: ClassVar[str | None] = None  # a function that finds a projection without a network
    deep_when: ClassVar[Condition | None] = None  # decides between them, if there are both
    only_when: ClassVar[dict[str, Condition]] = {}  # conditions on inherited settings

    @property
    def solves_each_dim(self) -> bool:
        """False where one solution serves every dimension, by keeping its leading components."""
        return True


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
        search=Range(0.3, 1.0),
        at_least=0,
        at_most=1,
        doc="λ: 1 is pure discrimination, 0 pure local isometry.",
    )
    neighbourhood: Literal["kappa", "radius", "quantile", "class"] = setting(
        "kappa",
        doc="A row's neighbours: its κ nearest classmates, those within γ (given as a distance, "
        "or as a quantile), or its whole class.",
    )
    kappa: int = setting(
        7,
        search=Range(3, 15),
        at_least=1,
        when=("neighbourhood", "kappa"),
        doc="κ: same-class neighbours per training row.",
    )
    gamma: float | None = setting(
        None,
        above=0,
        when=("neighbourhood", "radius"),
        doc="γ, a distance between preprocessed inputs.",
    )
    gamma_quantile: float = setting(
        0.25,
        search=Range(0.02, 0.8, log=True),
        at_least=0,
        at_most=1,
        when=("neighbourhood", "quantile"),
        doc="γ, as a quantile of the same-class input distances.",
    )
    init_scale: float = setting(2.0, search=Range(0.8, 8.0, log=True), above=0, doc=INIT_SCALE)
    input_distance: Distance = setting("euclidean", doc="ρ between inputs.")
    feature_distance: Distance = setting("euclidean", doc="ρ between embeddings.")


@dataclass(frozen=True)
class DmlSettings(PairSettings):
    implementation = "drtstudy.learning.objectives.dml:Dml"
    only_when: ClassVar[dict[str, Condition]] = dict.fromkeys(
        ("t_init", "t_pos_scale", "t_neg_scale"), ("form", "hinge")
    )

    form: Literal["hinge", "smooth"] = setting(
        "hinge", doc="The DRT paper's hinge on squared distances, or Hu, Lu and Tan's smooth one."
    )
    init_scale: float = setting(
        1.0,
        above=0,
        when=("form", "hinge"),
        doc=f"{INIT_SCALE} Not searched: unless t is `fixed` it only multiplies this loss, "
        "which the optimiser's step can undo.",
    )
    tau: float = setting(
        3.0,
        search=Range(1.2, 30.0, log=True),
        above=0,
        when=("form", "smooth"),
        doc="τ: same-class d² is pushed below τ − 1, and other d² above τ + 1.",
    )
    beta: float = setting(
        2.0,
        search=Range(0.5, 8.0, log=True),
        above=0,
        when=("form", "smooth"),
        doc="β: the larger, the nearer to a true hinge.",
    )
    init_distance: float = setting(
        2.0, search=Range(0.5, 8.0, log=True), above=0, when=("form", "smooth"), doc=INIT_DISTANCE
    )


@dataclass(frozen=True)
class SoftmaxSettings(ObjectiveSettings):
    implementation = "drtstudy.learning.objectives.softmax:Softmax"

    init_distance: float = setting(
        10.0, search=Range(2.0, 60.0, log=True), above=0, doc=INIT_DISTANCE
    )


@dataclass(frozen=True)
class SolverSettings(ObjectiveSettings):
    max_iterations: int = setting(1000, at_least=1, doc="Of the solver.")
    stop_below: float = setting(
        1e-5, at_least=0, doc="It has converged once ten iterations lower the loss by less."
    )

    @property
    def solves_each_dim(self) -> bool:
        return getattr(self, "form", None) == "nonconvex"


_SOLVED, _KERNEL = ("form", "convex", "kernel", "nonconvex"), ("form", "kernel")


@dataclass(frozen=True)
class McmlSettings(SolverSettings):
    implementation = "drtstudy.learning.objectives.mcml:Mcml"
    solver = "drtstudy.learning.solvers.mcml:solve"
    deep_when = ("form", "deep")
    only_when: ClassVar[dict[str, Condition]] = {"max_iterations": _SOLVED, "stop_below": _SOLVED}

    form: Literal["deep", "convex", "kernel", "nonconvex"] = setting(
        "deep", doc="`deep` trains the study's network. The others are the paper's."
    )
    init_distance: float = setting(
        2.0,
        search=Range(0.5, 8.0, log=True),
        above=0,
        when=("form", "deep"),
        doc=f"{INIT_DISTANCE} It acts as the inverse temperature.",
    )
    penalty: float = setting(
        0.0,
        at_least=0,
        when=("form", "convex", "nonconvex"),
        doc=f"{PENALTY} The paper has none; search it when features outnumber rows.",
    )
    kernel: Literal["rbf", "polynomial", "linear"] = setting("rbf", when=_KERNEL, doc="The kernel.")
    kernel_width: float = setting(
        1.0,
        search=Range(0.1, 10.0, log=True),
        above=0,
        when=("kernel", "rbf"),
        doc="w in exp(−d² / (w·m)), where m is the training rows' mean d².",
    )
    kernel_degree: int = setting(
        2,
        search=Range(2, 4),
        at_least=1,
        at_most=10,
        when=("kernel", "polynomial"),
        doc="p in (1 + x·y / m)ᵖ, where m is the training rows' mean ‖x‖².",
    )
    kernel_penalty: float = setting(
        1e-3, search=Range(1e-4, 3e-2, log=True), at_least=0, when=_KERNEL, doc=PENALTY
    )


@dataclass(frozen=True)
class PcaSettings(ObjectiveSettings):
    solver = "drtstudy.learning.solvers.baselines:pca"
    only_when: ClassVar[dict[str, Condition]] = {"variance": ("dim", "auto")}

    variance: float = setting(
        0.95, search=Range(0.6, 1.0), above=0, at_most=1, doc="Share of the variance to keep."
    )


@dataclass(frozen=True)
class LdaSettings(ObjectiveSettings):
    solver = "drtstudy.learning.solvers.baselines:lda"

    shrinkage: float = setting(
        0.1,
        search=Range(1e-3, 1.0, log=True),
        at_least=0,
        at_most=1,
        doc="Moves the within-class covariance towards a sphere. 0 is Fisher's LDA.",
    )


@dataclass(frozen=True)
class NcaSettings(ObjectiveSettings):
    solver = "drtstudy.learning.solvers.baselines:nca"

    max_iterations: int = setting(
        50, search=Range(2, 100, log=True), at_least=1, doc="Stopping early is its regulariser."
    )
    init_distance: float = setting(
        4.0,
        search=Range(1.0, 16.0, log=True),
        above=0,
        doc="Mean distance of the principal components that it starts from.",
    )


@dataclass(frozen=True)
class XingSettings(SolverSettings):
    solver = "drtstudy.learning.solvers.xing:solve"

    penalty: float = setting(
        0.0,
        at_least=0,
        doc=f"{PENALTY} The paper has none; search it when features outnumber rows.",
    )


OBJECTIVES: dict[str, type[ObjectiveSettings]] = {
    "drt": DrtSettings,
    "dml": DmlSettings,
    "softmax": SoftmaxSettings,
    "mcml": McmlSettings,
    "raw": ObjectiveSettings,
    "pca": PcaSettings,
    "lda": LdaSettings,
    "nca": NcaSettings,
    "xing": XingSettings,
}
DEFAULT_METHODS = ("drt", "dml", "softmax", "mcml", "raw")
