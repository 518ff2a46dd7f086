"""Everything that can be checked before Ray starts: the study, its data and its folder."""

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.data.sources import load_source
from drtstudy.data.splits import MIN_CLASS_ROWS, Split, count_duplicates, make_split
from drtstudy.errors import InputError
from drtstudy.execution.request import Request
from drtstudy.ledger.folder import Ledger, check_usable, holds_study
from drtstudy.ledger.header import DataFacts, Header
from drtstudy.study.cells import cells_of, search_budget
from drtstudy.study.changes import continue_study
from drtstudy.study.forms import Value, listed_values
from drtstudy.study.plan import Study
from drtstudy.study.seeds import seed_for
from drtstudy.study.settings import MAX_BATCH_ROWS

LENET_MIN_SIDE = 16


def prepare(request: Request) -> tuple[Ledger, Split]:
    """The ledger as it will be when the run starts, and the data. Writes nothing."""
    study, folder = request.study, request.folder
    check_usable(folder)
    stored = Ledger.open(folder) if holds_study(folder) else None
    if stored:
        study = continue_study(stored.header.study, study, str(folder))
    data = load_source(study.data.source, request.base)
    split = make_split(data, study.data, seed_for(study.options.seed, "split", 0))
    _check_fit(request.origin, study, split)
    facts = DataFacts(
        data.fingerprint(),
        list(data.shape),
        data.classes,
        {name: len(pool) for name, pool in split.pools().items()},
        _notes(study, data, split),
    )
    if stored is None:
        return Ledger(folder, Header(study, facts), {}), split
    _check_same_data(stored, facts, split)
    changes = stored.header.changes_after_test + _changes_after_test(stored, study)
    header = Header(study, facts, stored.header.id, changes, retry=stored.header.retry)
    return Ledger(folder, header, stored.records), split


def pool_arrays(split: Split) -> dict[str, np.ndarray]:
    return {
        f"{name}_{part}": getattr(pool, part).astype(np.int32)
        for name, pool in split.pools().items()
        for part in ("rows", "labels")
    }


def _check_same_data(stored: Ledger, facts: DataFacts, split: Split) -> None:
    data = stored.header.study.data
    if facts.fingerprint != stored.header.data.fingerprint:
        raise InputError(
            f"{stored.folder} holds this study on other data: the content of data.source "
            f"({data.source}) has changed. Restore it, or choose a new folder with --out."
        )
    # numpy does not promise the same random stream in every release.
    if stored.has_pools(data.name, 0):
        before = stored.pools(data.name, 0)
        if not all(np.array_equal(before[k], now) for k, now in pool_arrays(split).items()):
            raise InputError(
                f"{stored.folder} was divided into other pools than this version of numpy draws. "
                "Continue it with the version in its trial records, or choose a new folder."
            )


def _check_fit(origin: str, study: Study, split: Split) -> None:
    class_rows = np.bincount(split.train.labels)
    for cell in cells_of(study):
        values = {name: listed_values(form) for name, form in cell.space.items()}
        if "lenet" in values.get("network.kind", []) and (
            len(split.shape) != 3 or min(split.shape[1:]) < LENET_MIN_SIDE
        ):
            has = "rows of features" if len(split.shape) == 1 else "{1}×{2}".format(*split.shape)
            raise InputError(
                f"{origin}: network.kind is lenet, which needs images of at least "
                f"{LENET_MIN_SIDE}×{LENET_MIN_SIDE} pixels, but {study.data.source} has {has}. "
                "Use mlp or linear."
            )
        rows = max(_sample_rows(class_rows, size) for size in values["train_per_class"])
        if "full" in values.get("training.batch_size", []) and rows > MAX_BATCH_ROWS:
            raise InputError(
                f"{origin}: training.batch_size is full, but {cell.name} trains on {rows:,} rows "
                f"and a batch holds at most {MAX_BATCH_ROWS:,}. Use auto or a number."
            )


def _sample_rows(class_rows: np.ndarray, per_class: Value) -> int:
    return int((class_rows.clip(max=per_class) if isinstance(per_class, int) else class_rows).sum())


def _notes(study: Study, data: Dataset, split: Split) -> list[str]:
    def named(mask: np.ndarray) -> str:
        names = [f'"{data.classes[label]}"' for label in np.flatnonzero(mask)]
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        return ", ".join(names[:5]) + more

    train, validation, test = (
        np.bincount(pool.labels, minlength=len(data.classes)) for pool in split.pools().values()
    )
    notes = []
    if (small := (train > 0) & (validation == 0)).any():
        notes.append(
            f"Classes with fewer than {MIN_CLASS_ROWS} rows are too small to hold out, and are "
            f"used for training only: {named(small)}."
        )
    if (unseen := (test > 0) & (train == 0)).any():
        notes.append(
            f"Classes that occur only in the test set always count as errors: {named(unseen)}."
        )
    sizes = {v for cell in cells_of(study) for v in listed_values(cell.space["train_per_class"])}
    for size in sorted(size for size in sizes if isinstance(size, int)):
        if (short := (train > 0) & (train < size)).any():
            notes.append(
                f"At train_per_class {size}, smaller classes give all the training rows they "
                f"have (as few as {train[short].min()}): {named(short)}."
            )
    if duplicates := count_duplicates(split):
        notes.append(
            f"Held-out rows that repeat a row of another pool: {duplicates:,}. "
            "They can make every method look better."
        )
    return notes


def _changes_after_test(stored: Ledger, study: Study) -> list[str]:
    """Changes to what is searched or compared, made by someone who may have seen test scores."""
    if not any(record.spec.phase != "search" for record in stored.records.values()):
        return []
    old = stored.header.study
    before = {cell.id: cell for cell in cells_of(old) if not cell.sweep}
    after = {cell.id: cell for cell in cells_of(study) if not cell.sweep}
    changes = []
    kept = [cell for cell_id, cell in after.items() if cell_id in before and cell.searched]
    if any(search_budget(old, cell) != search_budget(study, cell) for cell in kept):
        changes.append(f"search.trials went from {old.search.trials} to {study.search.trials}")
    for verb, these, others in (("added", after, before), ("removed", before, after)):
        if names := [cell.name for cell_id, cell in these.items() if cell_id not in others]:
            changes.append(f"{verb} {', '.join(names)}")
    return changes
