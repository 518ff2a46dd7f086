"""Limits on products of settings, each of which is within its own range."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product
from typing import Any

from drtstudy.errors import InputError
from drtstudy.settings.shared import AUTO_BATCH_ROWS, AUTO_DIM
from drtstudy.study.cells import cells_of, planned_trials
from drtstudy.study.plan import Study
from drtstudy.study.targets import front_size

MAX_STUDY_TRIALS = 200_000  # the driver holds a record of each
MAX_FITS = 1_000_000
MAX_PAIRS = 100_000_000  # which are drawn for all splits before the first trial
MAX_ENROLMENTS = 1_000_000
MAX_WEIGHTS = 500_000_000  # 8 GB with their gradients and Adam's two moments
MAX_VALUES = 2_000_000_000  # 8 GB


def check_study_size(origin: str, study: Study, splits: Mapping[str, int] | None = None) -> None:
    """It needs no data. `splits` gives each data set's number of them, once that is known."""
    counts = {
        plan.name: plan.protocol.splits if isinstance(plan.protocol.splits, int) else 1
        for plan in study.datasets
    } | dict(splits or {})
    further_replicates = (front_size(study) - 1) * study.options.replicates
    trials = fits = 0
    for cell in cells_of(study):
        protocol = study.dataset(cell.dataset).protocol
        in_split = planned_trials(study, cell) + (further_replicates if cell.searched else 0)
        own = in_split * counts[cell.dataset]
        trials += own
        fits += own * (protocol.folds if protocol.validation == "cv" else 1)

    factors = "replicates, splits, search.trials, search.repeats, search.front or the grids"
    pairs = study.measures.pairs * sum(counts.values())
    enrolments = study.measures.episodes * study.measures.ways
    _check(f"{origin} has", trials, "trials", MAX_STUDY_TRIALS, factors)
    _check(f"{origin} has", fits, "fits", MAX_FITS, f"folds, {factors}")
    _check(f"{origin} asks for", pairs, "test pairs", MAX_PAIRS, "measures.pairs or splits")
    _check(
        f"{origin} enrols",
        enrolments,
        "classes over the episodes of a pool",
        MAX_ENROLMENTS,
        "measures.episodes or measures.ways",
    )


def check_network_size(
    subject: str,
    values: Mapping[str, list[Any]],
    shape: Sequence[int],
    rows: int,
    training_rows: int,
) -> None:
    """Of the largest network that the settings' `values` give, on inputs of this `shape`."""
    if "network.kind" not in values:
        return
    dim = max(AUTO_DIM if each == "auto" else each for each in values.get("dim", ["auto"]))
    sizes = {"auto": AUTO_BATCH_ROWS, "full": training_rows}
    batches = (sizes.get(each, each) for each in values.get("training.batch_size", ["full"]))
    batch = min(training_rows, max(batches))
    widths = "network.hidden, network.filters, dim or the size of the inputs"
    for kind, filters, hidden in product(
        values["network.kind"],
        values.get("network.filters", [[]]),
        values.get("network.hidden", [[]]),
    ):
        layers = list(_layers(kind, shape, filters, hidden, dim))
        weights = sum(weights for weights, _ in layers)
        in_batch = batch * sum(outputs for _, outputs in layers)
        _check(f"{subject} has", weights, "weights", MAX_WEIGHTS, widths)
        remedy = f"training.batch_size, {widths}"
        _check(f"{subject} computes", in_batch, "values for a batch", MAX_VALUES, remedy)
    _check(f"{subject} embeds the data in", rows * dim, "values", MAX_VALUES, "dim")


def _layers(
    kind: str, shape: Sequence[int], filters: list[int], hidden: list[int], dim: int
) -> Iterator[tuple[int, int]]:
    """Each layer's weights and its outputs for one row, as `build_network` has them.

    Biases are left out, as are the layers of a backbone or a plug-in.
    """
    if kind in ("lenet", "convnet"):  # roughly, since they lose a margin of the image
        filters = [20, 50] if kind == "lenet" else [16, 64]
    elif kind == "convblocks":
        filters = filters or [64, 64, 64]
    elif kind not in ("linear", "mlp", "residual", "lipschitz"):
        return
    for channels in filters if kind not in ("linear", "mlp", "residual") else []:
        pixels = math.prod(shape[1:])
        if kind == "lipschitz":  # it strides where the others pool
            yield 4 * 4 * shape[0] * channels, channels * pixels // 4
        else:
            yield 3 * 3 * shape[0] * channels, channels * pixels
        shape = (channels, *(side // 2 for side in shape[1:]))
    width = shape[0] if kind == "convnet" else math.prod(shape)
    hidden = hidden if kind in ("mlp", "residual", "lipschitz") else []
    for inputs, outputs in pairwise([width, *hidden, width if kind == "residual" else dim]):
        yield inputs * outputs, outputs


def _check(subject: str, count: int, noun: str, most: int, factors: str) -> None:
    if count > most:
        raise InputError(f"{subject} {count:,} {noun}; the limit is {most:,}. Lower {factors}.")
