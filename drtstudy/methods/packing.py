"""Which trainings are packed, and what a trial costs. Only settings and sizes enter, never a clock.

Work is counted in multiply-adds, of which one core does some 3·10¹⁰ in a second.
`benchmarks/packs.py` measures what the limits rest on.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from drtstudy.settings.shared import AUTO_DIM

if TYPE_CHECKING:
    from drtstudy.methods.config import TrialConfig

MOST_ROWS = 512  # of a batch. Beyond, whole matrices of pairs lose to tiles
CPU_STEP = 3e8  # a larger step is all arithmetic, which a pack cannot save
PAIR_PASSES = 60  # the elementwise work on one pair


def packs(config: TrialConfig, shape: Sequence[int], rows: int, gpu: bool) -> bool:
    """For a training sample of so many `rows`, which the network gets in this `shape`."""
    training, method = config.training, config.method
    random = training.dropout or training.input_noise or training.augment != "none"
    plain = training.solver == "adam" and training.precision == "float32"
    draws_more = config.unlabelled and not config.self_training
    if random or not plain or training.adversarial or draws_more or not method.packs:
        return False
    if (work := step_work(config, shape, rows)) is None or training.batch_rows(rows) > MOST_ROWS:
        return False
    return gpu or (config.architecture["kind"] != "lenet" and work <= CPU_STEP)


def row_work(config: TrialConfig, shape: Sequence[int]) -> int | None:
    """Of embedding one row. None for a network that cannot be packed."""
    kind, dim = config.architecture.get("kind"), config.dim or AUTO_DIM
    if kind == "lenet" and len(shape) == 3:
        first = [side - 4 for side in shape[1:]]
        second = [side // 2 - 4 for side in first]
        convolutions = 25 * 20 * (shape[0] * math.prod(first) + 50 * math.prod(second))
        return convolutions + 50 * math.prod(side // 2 for side in second) * dim
    if kind not in ("linear", "mlp"):
        return None
    widths = [math.prod(shape), *config.architecture.get("hidden", []) * (kind == "mlp"), dim]
    return sum(a * b for a, b in itertools.pairwise(widths))


def step_work(config: TrialConfig, shape: Sequence[int], rows: int) -> int | None:
    if (row := row_work(config, shape)) is None:
        return None
    batch, passes = config.training.batch_rows(rows), 8 if config.method.stretches else 3
    return batch * (passes * row + batch * (2 * (config.dim or AUTO_DIM) + PAIR_PASSES))
