"""Settings that the methods of a study share. Each takes any of the four forms."""

from dataclasses import dataclass
from typing import Literal

from drtstudy.study.declare import setting
from drtstudy.study.forms import Range

AUTO_FULL_BATCH_ROWS = 512
AUTO_BATCH_ROWS = 256
MAX_BATCH_ROWS = 8192  # the pair losses hold several batch × batch matrices


@dataclass(frozen=True)
class SampleSettings:
    train_per_class: int | Literal["all"] = setting(
        "all", at_least=1, doc="Training rows per class. A smaller class gives all it has."
    )


@dataclass(frozen=True)
class EmbeddingSettings:
    dim: int = setting(
        128, at_least=1, at_most=16384, doc="Dimension of the embedding. `raw` ignores it."
    )


@dataclass(frozen=True)
class PreprocessSettings:
    scale: Literal["auto", "columns", "global", "none"] = setting(
        "auto",
        doc="`columns` gives each column mean 0 and variance 1. `global` does so for all values "
        "together, which keeps the geometry. `auto` is `global` for images, else `columns`.",
    )


@dataclass(frozen=True)
class NetworkSettings:
    kind: Literal["linear", "mlp", "lenet"] = setting(
        "mlp", doc="`lenet` needs images of at least 16×16 pixels."
    )
    hidden: list[int] = setting(
        [256], at_least=1, at_most=16384, when=("kind", "mlp"), doc="Widths of the hidden layers."
    )
    activation: Literal["relu", "tanh"] = setting(
        "relu", when=("kind", "mlp"), doc="Follows each hidden layer."
    )


@dataclass(frozen=True)
class TrainingSettings:
    steps: int = setting(200, at_least=1, at_most=10**7, doc="Optimiser steps.")
    lr: float = setting(
        1e-3, search=Range(1e-4, 1e-2, log=True), above=0, doc="Peak learning rate of AdamW."
    )
    weight_decay: float = setting(
        3.0, search=Range(0.1, 20.0, log=True), at_least=0, doc="AdamW's decoupled weight decay."
    )
    batch_size: int | Literal["auto", "full"] = setting(
        "auto",
        at_least=8,
        at_most=MAX_BATCH_ROWS,
        doc=f"Rows per step. `auto` is `full` up to {AUTO_FULL_BATCH_ROWS} training rows, "
        f"and {AUTO_BATCH_ROWS} beyond.",
    )


@dataclass(frozen=True)
class EvaluateSettings:
    k: int = setting(1, at_least=1, doc="Neighbours that vote. A tie goes to the nearest of them.")
    distance: Literal["euclidean", "cosine"] = setting(
        "euclidean", doc="How embeddings are compared."
    )
