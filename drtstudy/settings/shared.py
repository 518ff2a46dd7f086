"""Settings that the methods of a study share. Each takes any of the four forms."""

from dataclasses import dataclass
from typing import Literal

from drtstudy.settings.declare import Reference, setting, settings_of
from drtstudy.settings.forms import Fixed, Range, Space

LABEL_NOISE = "training.label_noise"
SAMPLING = "sampling"
CLASS_NAMES = "training.class_names"
SELF_TRAINING = "self_training"
RULE = "evaluate.rule"
SCALE = "preprocess.scale"
BY_RANK = ("quantile", "bins")  # the scales that bend each column
TOP_SCORE = "top_score"  # the rule of a classifier
AUTO_DIM = 128
AUTO_FULL_BATCH_ROWS = 512
AUTO_BATCH_ROWS = 256
MAX_BATCH_ROWS = 8192  # the pair losses hold several rows × rows matrices
MAX_UNLABELLED = 100_000  # a graph takes time in the square of its rows
USUAL_UNLABELLED = 20_000
MAX_SELF_TRAINING = 5
IMAGE_NETWORKS = {"lenet": 16, "convnet": 24, "convblocks": 8}  # and the least side that each takes

Distance = Literal["euclidean", "cosine", "manhattan"]
BuiltInNetwork = Literal[
    "linear", "mlp", "lenet", "convnet", "convblocks", "lipschitz", "residual", "backbone"
]
_ADAM, _DESCENT = ("solver", "adam"), ("solver", "descent")


@dataclass(frozen=True)
class SampleSettings:
    train_per_class: int | Literal["all"] = setting(
        "all", at_least=1, doc="Training rows per class. A smaller class gives all it has."
    )
    sampling: Literal["per_class", "random", "coverage"] = setting(
        "per_class",
        doc="How those rows are drawn. `random` and `coverage` take as many in all as `per_class` "
        "does, but look at no label. `coverage` takes the rows that `suggest` would. It takes a "
        "value or a grid.",
    )


@dataclass(frozen=True)
class LabelSettings:
    label_noise: float = setting(
        0.0,
        at_least=0,
        at_most=0.9,
        doc="Share of the training sample that gets the label of another class, for every method. "
        "Held-out labels stay true. It takes a value or a grid.",
    )
    class_names: bool = setting(
        False, doc="For texts: the name of each class is one more training example of it."
    )


_SELF_TRAINS = (SELF_TRAINING, *range(1, MAX_SELF_TRAINING + 1))


@dataclass(frozen=True)
class SelfTrainingSettings:
    """Any method has these once its entry names `self_training`."""

    self_training: int = setting(
        0,
        at_least=0,
        at_most=MAX_SELF_TRAINING,
        doc="How many times the labels are spread to the unlabelled rows, and the method is "
        "trained on the surest of them. Each later round spreads in what the last has learned.",
    )
    surest: float = setting(
        0.7,
        above=0,
        at_most=1,
        when=_SELF_TRAINS,
        doc="The share of each class's guessed rows that the first round trains on. Each later "
        "round leaves out half as many.",
    )
    augment_last: bool = setting(
        True,
        when=_SELF_TRAINS,
        doc="Whether `training.augment` holds in the last round too. Warps improve the guesses, "
        "but can hinder the training against an attack that follows.",
    )
    unlabelled: int = setting(
        USUAL_UNLABELLED,
        at_least=0,
        at_most=MAX_UNLABELLED,
        when=_SELF_TRAINS,
        doc="The most unlabelled rows that it takes. Of more, a sample is drawn.",
    )


@dataclass(frozen=True)
class EmbeddingSettings:
    dim: int | Literal["auto"] = setting(
        "auto",
        at_least=1,
        at_most=16384,
        doc=f"Dimension of the embedding. `auto` is {AUTO_DIM} for a network, the input's own for "
        "`residual` and `backbone`, and otherwise all that the method can give. `raw` and the "
        "classifiers ignore it.",
    )


@dataclass(frozen=True)
class PreprocessSettings:
    features: Literal["none", "lbp", "hog", "hog-mirrored"] = setting(
        "none",
        doc="Replaces each image by histograms of its local binary patterns, or of its oriented "
        "gradients. `hog-mirrored` is the same for an image and its mirror image.",
    )
    scale: Literal["auto", "columns", "global", "quantile", "bins", "none"] = setting(
        "auto",
        doc="`columns` gives each column mean 0 and variance 1. `global` does so for all values "
        "together, which keeps the geometry. `quantile` first replaces each number by its rank in "
        "its column, and `bins` by its progress through six bins of equally many rows. `auto` is "
        "`global` for images and texts, else `columns`.",
    )
    pca: int | Literal["none"] = setting(
        "none", at_least=1, doc="Principal components to keep, or as many as the sample has."
    )
    whiten: bool = setting(False, doc="Gives each principal component variance 1.")

    @property
    def projects(self) -> bool:
        return self.pca != "none" or self.whiten


@dataclass(frozen=True)
class NetworkSettings:
    kind: BuiltInNetwork | Reference = setting(
        "mlp",
        doc="`lenet` needs images of at least 16×16 pixels, `convnet` of 24×24, and "
        "`convblocks` of 8×8. "
        "`lipschitz` has a proven bound on its stretch, and so a certified accuracy. `residual` "
        "starts as the identity. `backbone` fine-tunes `data.backbone`.",
    )
    layers: int | Literal["all"] = setting(
        2,
        at_least=1,
        when=("kind", "backbone"),
        doc="How many of the backbone's last blocks are trained, or all that it has if fewer.",
    )
    hidden: list[int] = setting(
        [256],
        at_least=1,
        at_most=16384,
        when=("kind", "mlp", "lipschitz", "residual"),
        doc="Widths of the hidden layers.",
    )
    filters: list[int] = setting(
        [],
        at_least=1,
        at_most=4096,
        when=("kind", "lipschitz", "convblocks"),
        doc="For images: the channels of the convolutions before the hidden layers. Each halves "
        "the image's sides. `convblocks` has three of 64 by default.",
    )
    activation: Literal["relu", "tanh"] = setting(
        "relu", when=("kind", "mlp"), doc="The function after each hidden layer."
    )


@dataclass(frozen=True)
class TrainingSettings:
    solver: Literal["adam", "descent"] = setting(
        "adam",
        doc="`descent` is the DRT paper's: Gaussian weights, then plain full-batch gradient "
        "descent until the loss is stable. It takes `step_size` in place of `lr`.",
    )
    steps: int = setting(
        200, at_least=1, at_most=10**7, doc="Optimiser steps. `descent` may stop sooner."
    )
    lr: float = setting(
        1e-3,
        search=Range(3e-4, 2e-2, log=True),
        above=0,
        when=_ADAM,
        doc="Peak learning rate of AdamW.",
    )
    weight_decay: float = setting(
        3.0,
        search=Range(0.3, 30.0, log=True),
        at_least=0,
        when=_ADAM,
        doc="Each step of AdamW shrinks the weights by this times the learning rate.",
    )
    batch_size: int | Literal["auto", "full"] = setting(
        "auto",
        at_least=8,
        at_most=MAX_BATCH_ROWS,
        when=_ADAM,
        doc=f"Rows per step. `auto` is `full` up to {AUTO_FULL_BATCH_ROWS} training rows, "
        f"and {AUTO_BATCH_ROWS} beyond.",
    )
    step_size: float = setting(
        1e-3,
        search=Range(1e-5, 1e-1, log=True),
        above=0,
        when=_DESCENT,
        doc="Each step subtracts this times the gradient.",
    )
    l2_penalty: float = setting(
        0.0, at_least=0, when=_DESCENT, doc="Weight decay: adds this times ½‖weights‖² to the loss."
    )
    tolerance: float = setting(
        1e-3,
        at_least=0,
        when=_DESCENT,
        doc="Descent stops once ten steps add less than this share to the loss's fall so far.",
    )
    dropout: float = setting(
        0.0,
        at_least=0,
        at_most=0.95,
        doc="Share of hidden units dropped in training; of the inputs, for `linear` and plug-ins.",
    )
    input_noise: float = setting(
        0.0,
        at_least=0,
        doc="Gaussian noise on training inputs, in units of their own standard deviation.",
    )
    augment: Literal["none", "affine", "elastic", "both", "handwriting"] = setting(
        "none",
        doc="Random warps of the training images, drawn anew at each step. `handwriting` is "
        "`both`, with strokes made thicker or thinner too.",
    )
    augment_strength: float = setting(
        1.0,
        above=0,
        at_most=4,
        when=("augment", "affine", "elastic", "both", "handwriting"),
        doc="Multiplies the size of the warps.",
    )
    extra_classes: Literal["none", "turns", "turns_and_mirrors"] = setting(
        "none",
        doc="For square images: the quarter turns of each class, and perhaps their mirror images, "
        "are trained on as further classes.",
    )
    adversarial: float = setting(
        0.0,
        at_least=0,
        at_most=100,
        doc="Adversarial training: each input is moved by up to this many neighbour units, to "
        "where the objective's loss is highest.",
    )
    adversarial_steps: int = setting(
        3, at_least=1, at_most=100, doc="Gradient steps that find that point."
    )
    precision: Literal["float32", "bfloat16"] = setting(
        "float32",
        doc="The number format of the network's products in training. Weights, losses and scores "
        "stay in float32. `bfloat16` is faster only on hardware made for it.",
    )

    @property
    def full_batch(self) -> bool:
        return self.solver == "descent" or self.batch_size == "full"

    def batch_rows(self, rows: int) -> int:
        """Of a training sample of so many."""
        if self.full_batch:
            return rows
        if self.batch_size == "auto":
            return rows if rows <= AUTO_FULL_BATCH_ROWS else AUTO_BATCH_ROWS
        return min(rows, int(self.batch_size))


@dataclass(frozen=True)
class EvaluateSettings:
    k: int = setting(1, at_least=1, doc="Neighbours that vote. A tie goes to the nearest of them.")
    distance: Literal["auto"] | Distance = setting(
        "auto",
        doc="How embeddings are compared. `auto` is the distance that the method trains.",
    )
    rule: Literal["knn", "mean", "logistic"] = setting(
        "knn",
        doc="How an embedding decides: by a vote of k neighbours, by the nearest class mean, or by "
        "logistic regression on the training sample.",
    )


EMBEDDING_SETTINGS = settings_of(EmbeddingSettings)
NETWORK_SETTINGS = settings_of(NetworkSettings, "network") | settings_of(
    TrainingSettings, "training"
)
SELF_TRAINING_SETTINGS = settings_of(SelfTrainingSettings)
EVALUATE_SETTINGS = settings_of(EvaluateSettings, "evaluate")
PREPROCESS_SETTINGS = settings_of(PreprocessSettings, "preprocess")
FOR_EVERY_METHOD = {
    **settings_of(SampleSettings),
    **settings_of(LabelSettings, "training"),
    **PREPROCESS_SETTINGS,  # but for an ensemble
    **EVALUATE_SETTINGS,  # but for the classifiers
}
SHARED = EMBEDDING_SETTINGS | NETWORK_SETTINGS | FOR_EVERY_METHOD

# What a cell that fine-tunes has in place of these settings' usual defaults, so that it starts as
# the frozen backbone and moves little. Stored cells depend on them.
FINE_TUNING: Space = {
    "training.lr": Range(3e-5, 1e-3, log=True, start=1e-4),
    "training.weight_decay": Fixed(0.01),
    "training.steps": Fixed(150),
    "training.batch_size": Fixed(64),
    "init_scale": Fixed(1.0),
}
