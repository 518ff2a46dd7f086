"""Everything that can be checked before Ray starts: the study, its data and its folder."""

import dataclasses
import json
import logging
import os
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.data.inventory import Inventory
from drtstudy.data.notes import data_notes
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.data.splits import Split
from drtstudy.errors import InputError
from drtstudy.inputs.sources import load_source
from drtstudy.ledger.folder import COVERING_ROWS, SOURCE_ROWS, Ledger, check_usable, holds_study
from drtstudy.ledger.header import FORMAT, DataFacts, Header
from drtstudy.ledger.migrations.folders import check_same_centring
from drtstudy.ledger.records import Record
from drtstudy.ledger.standing import last_whole_round
from drtstudy.ledger.status import statuses
from drtstudy.search.faults import worth_retrying
from drtstudy.settings.forms import listed_values
from drtstudy.study.cells import cells_of, with_cell_ids
from drtstudy.study.changes import check_searched_extras, continue_study, remember, telling_changes
from drtstudy.study.defaults import Defaults
from drtstudy.study.parse import resolve
from drtstudy.study.plan import DatasetPlan, Study
from drtstudy.workflows.defaults import defaults_of
from drtstudy.workflows.dividing import divided, settled
from drtstudy.workflows.embedding import backbones_placed
from drtstudy.workflows.feasibility import impossible_cells
from drtstudy.workflows.request import Request
from drtstudy.workflows.stored_data import as_stored, how_it_differs, pinned, with_samples
from drtstudy.workflows.stresses import with_stresses
from drtstudy.workflows.versions import Earlier

_AS_BEGUN = ("fingerprint", "unlabelled_fingerprint", "without_unlabelled")
_RESTORE = "Restore that, or choose a new folder with --out."

log = logging.getLogger("drtstudy")


@dataclass(frozen=True)
class Prepared:
    ledger: Ledger  # as it will be when the run starts
    split_datasets: dict[str, SplitDataset]
    dropped: list[Record]  # still on disk, but to be run again
    inventories: dict[str, Inventory]
    earlier: Earlier | None = None  # the version in the folder, if this is to be the next


class _NewLabels(Exception):
    """Its argument is the version that the folder holds."""


def prepare(request: Request) -> Prepared:
    """Writes nothing."""
    check_usable(request.folder)
    stored = Ledger.open(request.folder) if holds_study(request.folder) else None
    try:
        return _prepared(request, stored, None)
    except _NewLabels as found:
        earlier = found.args[0]
    return _prepared(request, None, earlier)


def _prepared(request: Request, stored: Ledger | None, earlier: Earlier | None) -> Prepared:
    folder = request.folder
    known = stored.header.known if stored else []
    inventories = {}
    with backbones_placed(request.study, request.address):
        defaults, read = defaults_of(request, stored.header if stored else None, earlier)
        study = resolve(request.file, list(defaults.values()))
        if stored:
            study = _continued(stored, study, request.redo)
        split_datasets = {}
        for plan in study.datasets:
            data = read.get(plan.name) or _same_data(request, stored, plan)
            begun = None if plan.name in read else stored
            copies = begun.copies(plan.name) if begun else None
            inventory = _inventory(data, begun.inventory(plan.name) if begun else None, earlier)
            if inventory:
                inventories[plan.name] = inventory
            seed = study.options.seed
            split_data = divided(data, plan, request.base, study.measures, seed, copies, inventory)
            split_datasets[plan.name] = with_samples(split_data, study, plan.name, begun)
        plans = [settled(plan, split_datasets[plan.name].data) for plan in study.datasets]
        if earlier:
            plans = [earlier.with_its_choices(plan, split_datasets[plan.name]) for plan in plans]
        study = dataclasses.replace(study, datasets=[with_cell_ids(plan, known) for plan in plans])
        study, split_datasets = with_stresses(request, study, split_datasets)
    skipped = impossible_cells(request.origin, study, split_datasets)
    facts = {
        name: _facts(request, study, name, split_data, defaults[name])
        for name, split_data in split_datasets.items()
    }
    if stored is None:
        header = Header(study, remember(known, study), facts, skipped)
        if earlier:
            before = earlier.ledger.header
            header = dataclasses.replace(
                header,
                version=before.version + 1,
                succession=earlier.succession(inventories[earlier.name]),
                changes_after_test=before.changes_after_test,
            )
        return Prepared(Ledger(folder, header, {}), split_datasets, [], inventories, earlier)

    old = stored.header
    for name in facts.keys() & old.data.keys():  # whose rows may since have been sorted
        kept_facts = {key: getattr(old.data[name], key) for key in _AS_BEGUN}
        facts[name] = dataclasses.replace(facts[name], **kept_facts)
    redone = {(name, label) for name in split_datasets for label in request.redo}
    records = {key: r for key, r in stored.records.items() if not _is_redone(r, redone)}
    for name in split_datasets.keys() & old.data.keys():
        _check_same_pools(stored, name, facts[name], split_datasets[name])
        own = (record for record in records.values() if record.spec.dataset == name)
        check_same_centring(folder, old.data[name], split_datasets[name].data, own)
    if stored.records:
        check_searched_extras(known, study, str(folder))
    changes = telling_changes(old.study, study) + [f"ran {label} afresh" for label in request.redo]
    header = dataclasses.replace(
        old,
        study=study,
        known=remember(known, study),
        data=old.data | facts,
        skipped=skipped,
        changes_after_test=old.changes_after_test + (changes if stored.has_test_scores else []),
        stopped=None,
    )
    retried = worth_retrying(header, statuses(header, records))
    for record in retried + _failed_in_an_open_round(header, records):
        del records[record.spec.key]
    kept = (k for k, r in records.items() if (r.spec.phase, r.state) == ("replicate", "complete"))
    lost = {key for key in kept if not stored.has_model(key)}
    if lost:
        log.warning("Replicates to train again, as their model is lost or damaged: %d.", len(lost))
        records = {key: record for key, record in records.items() if key not in lost}
    dropped = [record for key, record in stored.records.items() if key not in records]
    return Prepared(Ledger(folder, header, records), split_datasets, dropped, inventories)


def _inventory(
    data: Dataset, stored: Inventory | None, earlier: Earlier | None
) -> Inventory | None:
    now = Inventory.of(data)
    if now and stored:
        return dataclasses.replace(now, earlier_places=stored.earlier_places)
    return earlier.placed(now) if now and earlier else now


def _is_redone(record: Record, redone: set[tuple[str, str]]) -> bool:
    spec = record.spec
    methods = [spec.method, *(member["method"] for member in spec.members)]
    return any((spec.dataset, method) in redone for method in methods)


def _failed_in_an_open_round(header: Header, records: dict[str, Record]) -> list[Record]:
    """Their fault may have been mended. A round that has ended stays as it is."""
    failed = [r for r in records.values() if r.spec.provisional and r.fault in ("error", "time")]
    ended = last_whole_round(header, records) if failed else None
    counted = {r.id for status in statuses(ended, records) for r in status.records} if ended else ()
    return [record for record in failed if record.id not in counted]


def _continued(stored: Ledger, study: Study, redo: Collection[str]) -> Study:
    # A method whose every trial failed has no result that a change could invalidate.
    states = {(record.spec.method, record.state) for record in stored.records.values()}
    free = {label for label, _ in states if (label, "complete") not in states}
    old = stored.header
    return continue_study(old.study, old.known, study, str(stored.folder), {*redo, *free})


def _same_data(request: Request, stored: Ledger | None, plan: DatasetPlan) -> Dataset:
    assert stored
    before = stored.header.data[plan.name]
    data = load_source(pinned(plan, before).data, request.base, request.objects)
    same = as_stored(data, stored, plan)
    if same:
        return same
    earlier = None if request.study.datasets[1:] else Earlier.of(stored)
    if earlier and earlier.leads_to(data):
        raise _NewLabels(earlier)
    upgrade = " To go on with new labels, first run it once on the data as it was."
    raise InputError(
        f"{stored.folder} holds this study on other data: the content of data.source for "
        f"{plan.name} has changed. {how_it_differs(before, data)} The results can still "
        "be read, but new trials would not match them. Restore the data, or choose a new "
        "folder with --out." + upgrade * (before.format < FORMAT)
    )


def pool_arrays(split_data: SplitDataset, number: int) -> dict[str, np.ndarray]:
    data = split_data.data
    split = split_data.splits[number]
    pools = split.pools() | {"unlabelled": split_data.unlabelled_rows(split.train)}
    arrays = {"test_pairs": split.test_pairs, "test_units": split_data.units.of_row[split.test]}
    arrays |= {f"{name}_rows": rows for name, rows in pools.items()}
    arrays |= {f"{name}_labels": data.labels[rows] for name, rows in split.pools().items()}
    for (own_split, count), rows in split_data.covering.items():
        if own_split == number:
            arrays[f"{COVERING_ROWS}{count}"] = rows
    arrays = {name: array.astype(np.int32) for name, array in arrays.items()}
    # Only in the test pool may the rows of a test file go without their `test:`.
    among_all = data.source_rows(np.arange(len(data.x)))
    for name, rows in split.pools().items():
        own = (data.source_rows(rows) if name == "test" else among_all[rows]).tolist()
        if own != rows.tolist():
            arrays[name + SOURCE_ROWS] = np.frombuffer(json.dumps(own).encode(), np.uint8)
    return arrays


def _facts(
    request: Request, study: Study, name: str, split_data: SplitDataset, defaults: Defaults
) -> DataFacts:
    forms = (cell.space["train_per_class"] for cell in cells_of(study) if cell.dataset == name)
    sizes = {size for form in forms for size in listed_values(form) if isinstance(size, int)}
    data = split_data.data
    return DataFacts(
        data.fingerprint(),
        list(data.shape),
        data.classes,
        split_data.predefined,
        [_sizes(split) for split in split_data.splits],
        data_notes(split_data, sizes) + [n for d in split_data.shifted.values() for n in d.notes],
        data.intake.to_json(),
        data.channels_last,
        # Both, so that the data is found after a move of the whole project or of the folder alone.
        [
            os.path.relpath(request.base.resolve(), request.folder.resolve()),
            str(request.base.resolve()),
        ],
        split_data.space(0).neighbour if study.dataset(name).stresses else {},
        defaults,
        int(data.groups.max()) + 1,
        [len(split_data.unlabelled_rows(split.train)) for split in split_data.splits],
        data.unlabelled_fingerprint,
        drawn=data.test_rows if data.drawn else 0,
    )


def _sizes(split: Split) -> dict[str, int]:
    sizes = {pool: len(rows) for pool, rows in split.pools().items()}
    return sizes | {"copies": len(split.copies)} if len(split.copies) else sizes


def _check_same_pools(
    stored: Ledger, name: str, facts: DataFacts, split_data: SplitDataset
) -> None:
    before = stored.header.data[name]
    if facts.predefined != before.predefined:
        splits = "predefined" if before.predefined else "a number"
        raise InputError(
            f"{stored.folder} holds this study with splits {splits} for {name}. {_RESTORE}"
        )
    for number in range(len(split_data.splits)):
        pools = stored.pools(name, number) if stored.has_pools(name, number) else {}
        now = pool_arrays(split_data, number)
        # The same rows may have got another index.
        compared = (
            key
            for key in pools
            if not key.endswith(SOURCE_ROWS) and not key.startswith(COVERING_ROWS)
        )
        if not all(np.array_equal(pools[key], now[key]) for key in compared):
            raise InputError(
                f"{stored.folder} holds this study on other pools of {name}: the file in "
                "data.pairs has changed, or this version of numpy draws other random numbers. "
                + _RESTORE
            )
