"""Holds a study's cells against its data: what is a mistake, and what is only impossible."""

import math
from operator import itemgetter

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.data.features import DESCRIPTORS
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.data.splits import sample_size
from drtstudy.data.widths import BINS, encoded_width
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.languages import check_readable
from drtstudy.messages import listed, quoted
from drtstudy.settings.forms import Value, listed_values
from drtstudy.settings.shared import (
    BY_RANK,
    IMAGE_NETWORKS,
    MAX_BATCH_ROWS,
    RULE,
    SELF_TRAINING,
)
from drtstudy.study.cells import Cell, TrialSpec, cells_of, trial_seed
from drtstudy.study.extras import extra_of
from drtstudy.study.family import family_of
from drtstudy.study.plan import Study
from drtstudy.study.sizes import check_network_size, check_study_size

NAMES_NO_NEW_CLASS = "a classifier cannot name the classes that split_by: class holds out"
# Unless they have these values, they change a network's numeric inputs or draw its weights.
_ON_NUMBERS: dict[str, tuple[Value, ...]] = {
    "training.adversarial": (0,),
    "training.input_noise": (0,),
    "training.solver": ("adam",),
    "isometry": ("none", "neighbours"),
    SELF_TRAINING: (0,),
}


def impossible_cells(
    origin: str, study: Study, split_datasets: dict[str, SplitDataset]
) -> dict[str, str]:
    """The reason for each cell to skip, by id. Raises InputError where the file must change."""
    skipped: dict[str, str] = {}
    checked = set()
    check_study_size(origin, study, {name: len(own.splits) for name, own in split_datasets.items()})
    cells = cells_of(study)
    encoded = {
        name: max(encoded_width(own.data, split.train) for split in own.splits)
        for name, own in split_datasets.items()
    }
    for plan in study.datasets:
        data = split_datasets[plan.name].data
        if data.intake.backbone and data.intake.text:
            check_readable(plan.data.source, data.intake.backbone, data.items)
        _check_held_out_classes(plan.data.source, split_datasets[plan.name])
        _check_new_test_rows(plan.data.source, split_datasets[plan.name])
        _check_episodes(origin, study, plan.name, split_datasets[plan.name])
    for cell in (cell for cell in cells if not cell.mixes):
        split_data = split_datasets[cell.dataset]
        values = {name: listed_values(form) for name, form in cell.space.items()}
        sizes = values["train_per_class"]
        for size in (size for size in sizes if (cell.dataset, size, cell.sampling) not in checked):
            checked.add((cell.dataset, size, cell.sampling))
            _check_validation(origin, study, cell.dataset, split_data, size, cell.sampling)
        labels = split_data.data.labels[split_data.splits[0].train]
        rows = max(sample_size(labels, size if isinstance(size, int) else "all") for size in sizes)
        problem = _mistake(cell, values, split_data.data.shape, rows)
        problem = problem or _cannot_fine_tune(cell, values, split_data.data)
        problem = problem or _cannot_guess(cell, values, split_data)
        problem = problem or _without_training_classes(cell, values, split_data)
        if problem := problem or _without_certificate(study, cell, values):
            raise InputError(f"{origin}: {problem}")
        width = _width(values, encoded[cell.dataset])
        shape = split_data.data.shape if width == math.prod(split_data.data.shape) else (width,)
        network = f"{origin}: the network of {cell.name}"
        check_network_size(network, values, shape, len(split_data.data.labels), rows)
        inherited = skipped.get(cell.source.id) if cell.source else None
        classes = len(np.unique(labels))
        if reason := inherited or _impossible(cell, values, split_data, rows, classes, width):
            skipped[cell.id] = reason
    for cell in (cell for cell in cells if cell.mixes):
        members = [each for each in cells if each.may_join(cell) and each.id not in skipped]
        if reason := _cannot_mix(study, len(members), split_datasets[cell.dataset]):
            skipped[cell.id] = reason
    if len(skipped) == len(cells):
        raise InputError(f"{origin}: no cell can run. {cells[0].name}: {skipped[cells[0].id]}.")
    return skipped


def _cannot_mix(study: Study, members: int, split_data: SplitDataset) -> str | None:
    if split_data.unseen_classes:
        return NAMES_NO_NEW_CLASS
    if any(name.endswith("/certified") for name in study.search.metric):
        return "an ensemble has no certificate to search"
    if not study.options.replicates:
        return "an ensemble takes its members by their replicates, and there are none"
    return "an ensemble needs two other methods that do not fine-tune" if members < 2 else None


def _check_held_out_classes(source: str, split_data: SplitDataset) -> None:
    """No method could name a class of the data's own test or validation set."""
    data = split_data.data
    if split_data.unseen_classes or not split_data.predefined:
        return
    cuts = len(data.x) - np.array([data.test_rows + data.validation_rows, data.test_rows])
    train, validation, test = (np.unique(part) for part in np.split(data.labels, cuts))
    for pool, labels in (("test", test), ("validation", validation)):
        if len(labels) and not np.isin(labels, train).any():
            theirs, ours = (listed(data.classes[c] for c in part) for part in (labels, train))
            raise InputError(
                f"{source}: no class of its {pool} set is among the training classes. It has "
                f"{theirs}, and training has {ours}. Correct the labels or, if these classes are "
                "meant to be new, set data.split_by to class."
            )


def _check_new_test_rows(source: str, split_data: SplitDataset) -> None:
    if np.array_equal(split_data.splits[0].copies, split_data.splits[0].test):
        raise InputError(
            f"{source}: every row of its test set repeats a training row, so a score would say "
            "nothing of new rows. Give other test rows, or give `splits` a number."
        )


def _check_episodes(origin: str, study: Study, name: str, split_data: SplitDataset) -> None:
    """Where they are searched or compared. Otherwise a pool that is too small just lacks them."""
    data, options = split_data.data, study.measures
    for measure in (*study.search.metric, family_of(study).metric):
        if not study.scored_by[measure].needs_new_classes:
            continue
        if not split_data.unseen_classes:
            raise InputError(f"{origin}: {measure} needs new classes. Set data.split_by to class.")
        pools = [split.test for split in split_data.splits]
        if measure in study.search.metric:
            seeds = (trial_seed(study.options.seed, n, "search", 0) for n in range(len(pools)))
            pools += [split_data.sample(n, "all", s)[1][-1][1] for n, s in enumerate(seeds)]
        fewest = min(int((np.bincount(data.labels[rows]) > options.shots).sum()) for rows in pools)
        if fewest < (needed := options.ways + (measure == "open_set_rate")):
            raise InputError(
                f"{origin}: {measure} needs {needed} held-out classes of more than {options.shots} "
                f"rows, but a pool of {name} has {fewest}. Lower measures.ways or measures.shots."
            )


def too_many_rows(spec: TrialSpec, rows: int) -> str | None:
    """Why a trial's settings cannot take this many training rows."""
    if spec.members:
        return next(filter(None, (too_many_rows(own, rows) for own in spec.member_specs)), None)
    config = spec.config
    most = MAX_BATCH_ROWS if config.training.full_batch else config.method.max_rows
    return f"its settings take at most {most:,} rows, not {rows:,}" if rows > most else None


def _mistake(
    cell: Cell, values: dict[str, list[Value]], shape: tuple[int, ...], rows: int
) -> str | None:
    has = "rows of features" if len(shape) == 1 else "{1}×{2}".format(*shape)
    networks = [str(kind) for kind in values.get("network.kind", []) if kind in IMAGE_NETWORKS]
    warps = any(kind != "none" for kind in values.get("training.augment", []))
    turns = any(kind != "none" for kind in values.get("training.extra_classes", []))
    if turns and (len(shape) != 3 or shape[1] != shape[2]):
        return f"training.extra_classes needs square images, but {cell.dataset} has {has}."
    networks += ["training.extra_classes"] * turns
    described = [str(kind) for kind in values["preprocess.features"] if kind != "none"]
    sides = {f"network.kind is {k}": side for k, side in IMAGE_NETWORKS.items() if k in networks}
    sides |= {"training.augment is set": 2} if warps else {}
    filters = (len(each) for each in values.get("network.filters", []) if isinstance(each, list))
    if convolutions := max(filters, default=0):
        sides["network.filters is set"] = 2**convolutions
        networks.append("network.filters")
    sides |= {f"preprocess.features is {kind}": DESCRIPTORS[kind].least_side for kind in described}
    for what, side in sides.items():
        if len(shape) != 3 or min(shape[1:]) < side:
            return (
                f"{what}, which needs images of at least {side}×{side} pixels, "
                f"but {cell.dataset} has {has}."
            )
    projected = values["preprocess.pca"] != ["none"] or True in values["preprocess.whiten"]
    if (networks or warps) and (described or projected):
        culprit = "features" if described else "pca or preprocess.whiten"
        return (
            f"{cell.name} needs images for {networks[0] if networks else 'training.augment'}, "
            f"but preprocess.{culprit} turns them into features."
        )
    ranks = [scale for scale in values["preprocess.scale"] if scale in BY_RANK]
    if (networks or warps) and ranks:
        return (
            f"{cell.name} needs images, but preprocess.scale: {ranks[0]} turns them into features."
        )
    if (warps or turns) and "columns" in values["preprocess.scale"]:
        return f"{cell.name} warps images, so preprocess.scale cannot treat each pixel differently."
    whole = "full" in values.get("training.batch_size", []) or "descent" in values.get(
        "training.solver", []
    )
    if whole and rows > MAX_BATCH_ROWS:
        return (
            f"{cell.name} takes all its {rows:,} training rows in one batch, which holds at most "
            f"{MAX_BATCH_ROWS:,}. Lower train_per_class, or use adam with a batch_size."
        )
    return None


def _cannot_fine_tune(cell: Cell, values: dict[str, list[Value]], data: Dataset) -> str | None:
    if not cell.fine_tunes:
        return None
    if not data.intake.backbone:
        return f"{cell.name} has network.kind: backbone, but data.backbone names none."
    for name, usual in _ON_NUMBERS.items():
        if any(value not in usual for value in values.get(name, [])):
            return f"{cell.name} fine-tunes a backbone, which cannot go with its {name}."
    return None


def _cannot_guess(
    cell: Cell, values: dict[str, list[Value]], split_data: SplitDataset
) -> str | None:
    if cell.takes_class_names and not split_data.data.intake.text:
        return f"training.class_names needs texts, and {cell.dataset} has none."
    method = cell.variants()[0]
    if any(values.get(SELF_TRAINING, [])) and not (method.learns and method.uses_labels):
        return f"{cell.name} learns nothing from labels, so it has no self_training. Try spread."
    return None


def _without_training_classes(
    cell: Cell, values: dict[str, list[Value]], split_data: SplitDataset
) -> str | None:
    if split_data.unseen_classes and values.get(RULE, ["knn"]) != ["knn"]:
        return (
            f"{cell.name} has an {RULE} that names only training classes, but the held-out classes "
            "are new. Use knn."
        )
    return None


def _without_certificate(study: Study, cell: Cell, values: dict[str, list[Value]]) -> str | None:
    asked = [name for name in study.search.metric if name.endswith("/certified")]
    if cell.sweep or not asked:
        return None
    for each in study.dataset(cell.dataset).stresses:
        if each.stress.needs == "pixels" and each.name in map(extra_of, asked):
            return f"{each.name} passes through a backbone, so it has no certificate to search."
    networks = {*map(str, values.get("network.kind", []))} <= {"linear", "lipschitz"}
    distances = {*values.get("evaluate.distance", []), *(m.distance for m in cell.variants())}
    k = values.get("evaluate.k", [1]) if "knn" in values.get(RULE, ["knn"]) else [1]
    if (
        all(networks if method.trains_network else method.linear for method in cell.variants())
        and not any(scale in BY_RANK for scale in values["preprocess.scale"])
        and distances <= {"auto", "euclidean"}
        and (k, values["preprocess.features"]) == ([1], ["none"])
    ):
        return None
    return (
        f"{asked[0]} is searched, but {cell.name} has no certificate. That needs a linear map or "
        "network.kind: lipschitz, on the inputs themselves, with evaluate.k fixed at 1 and "
        "Euclidean distance."
    )


def _width(values: dict[str, list[Value]], encoded: int) -> int:
    """The most features that its preprocessing can leave."""
    widths = {"none": encoded} | {kind: each.width for kind, each in DESCRIPTORS.items()}
    width = max(widths[str(kind)] for kind in values["preprocess.features"])
    width *= BINS if "bins" in values["preprocess.scale"] else 1
    return max(min(width, n) if isinstance(n, int) else width for n in values["preprocess.pca"])


def _impossible(
    cell: Cell,
    values: dict[str, list[Value]],
    split_data: SplitDataset,
    rows: int,
    classes: int,
    width: int,
) -> str | None:
    def least(name: str) -> int:
        return min(value if isinstance(value, int) else 0 for value in values.get(name, [0]))

    if not split_data.unseen_classes and least("evaluate.k") >= rows:
        return f"k is {least('evaluate.k')}, but all {rows} training rows would vote"
    variants = cell.variants()
    if variants[0].classifies and split_data.unseen_classes:
        return NAMES_NO_NEW_CLASS
    fitted_rows = (
        rows - math.ceil(rows / split_data.folds)
        if split_data.folds and not split_data.unseen_classes
        else rows
    )
    if variants[0].needs_classmates and fitted_rows <= classes:
        return "no class has two training rows to learn from"
    if rows > (most := max(method.max_rows for method in variants)):
        return f"its solver takes at most {most:,} training rows, not {rows:,}"
    if not least("dim") or any(method.trains_network for method in variants):
        return None
    limits = (method.dim_limits(rows, classes, width).items() for method in variants)
    tightest = (min(own, key=itemgetter(1), default=("", math.inf)) for own in limits)
    what, most = max(tightest, key=itemgetter(1))
    return f"dim is {least('dim')}, but {what} only {most}" if least("dim") > most else None


def _check_validation(
    origin: str, study: Study, name: str, split_data: SplitDataset, size: Value, sampling: str
) -> None:
    """The searched measures must exist on the validation rows of the search, in every split."""
    assert isinstance(size, int | str)
    data = split_data.data
    declared = study.scored_by
    needy = [m for m in study.search.metric if declared[m].on_pairs or split_data.unseen_classes]
    for measure in (m for m in needy if size == 1 and declared[m].on_training_pairs):
        raise InputError(
            f"{origin}: {measure} needs training pairs of one class, but train_per_class is 1."
        )
    for split in range(len(split_data.splits)):
        _, folds = split_data.sample(
            split, size, trial_seed(study.options.seed, split, "search", 0), sampling
        )
        one_class = any(len(np.unique(data.labels[train])) < 2 for train, _ in folds)
        if split_data.folds and (one_class or not folds):
            raise InputError(
                f"{origin}: at train_per_class {size}, {name} has too few rows, groups or classes "
                "for validation: cv. Raise it, or use validation: holdout."
            )
        if needy and not any(_has_pairs(data, held_out) for _, held_out in folds):
            more = (
                "fewer folds or more rows" if split_data.folds else "a larger validation_fraction"
            )
            grouped = data.groups.max() < len(data.groups) - 1
            why = " Copies, and rows of one data.group, are no pair." if grouped else ""
            if (plan := study.dataset(name)).data.group and "data.group" not in plan.given:
                why += f" By default, {quoted(plan.data.group)} is the group unless it is ignored."
            raise InputError(
                f"{origin}: {needy[0]} needs pairs of one class among the validation rows, and "
                f"{name} has too few.{why} Use {more}."
            )


def _has_pairs(data: Dataset, rows: np.ndarray) -> bool:
    """Whether there are two classes, and two same-class pairs that each span two groups."""
    class_of_group = np.unique(np.stack([data.labels[rows], data.groups[rows]]), axis=1)[0]
    counts = np.unique(class_of_group, return_counts=True)[1]
    return len(counts) > 1 and (counts * (counts - 1) // 2).sum() >= 2
