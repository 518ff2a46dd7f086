"""Finds a study's data again from its folder, and proves that it is the same."""

import dataclasses
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drtstudy.data.dataset import Dataset
from drtstudy.data.lottery import as_drawn
from drtstudy.data.schema import InputSchema
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.datasets import LOADERS
from drtstudy.errors import InputError
from drtstudy.inputs import input_type
from drtstudy.inputs.sources import load_source, opened
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.header import DataFacts
from drtstudy.ledger.migrations.folders import misreading_hint
from drtstudy.messages import listed, quoted
from drtstudy.settings.data import NO_OBJECTS
from drtstudy.study.cells import cells_of
from drtstudy.study.objects import is_object, set_aside
from drtstudy.study.plan import DatasetPlan, Study
from drtstudy.workflows.dividing import divided
from drtstudy.workflows.embedding import backbones_placed

if TYPE_CHECKING:
    from drtstudy.inputs.listing import Listing


def pinned(plan: DatasetPlan, facts: DataFacts | None) -> DatasetPlan:
    """With the backbone's commit that the study began on, however the Hub has moved since.

    Images keep their size too, however the labelled ones' usual size changes.
    """
    if facts is None:
        return plan
    intake = InputSchema.from_json(facts.intake)
    backbone = intake.backbone
    if intake.images and not (backbone or plan.data.backbone or plan.data.image_size):
        data = dataclasses.replace(plan.data, image_size=facts.shape[1:])
        return plan if plan.data.source in LOADERS else dataclasses.replace(plan, data=data)
    if not backbone or backbone.name != plan.data.backbone or plan.data.backbone_revision:
        return plan
    data = dataclasses.replace(plan.data, backbone_revision=backbone.revision)
    return dataclasses.replace(plan, data=data)


def stored_split_dataset(ledger: Ledger, name: str, data: object = None) -> SplitDataset:
    """`data` replaces data.source: a path, an object, or a dict of keys of `data`."""
    if data is None and name in ledger.in_memory:
        return ledger.in_memory[name]
    study, facts = ledger.header.study, ledger.header.data[name]
    plan = pinned(next(plan for plan in study.datasets if plan.name == name), facts)
    given = {"source": data} if is_object(data) or isinstance(data, str | os.PathLike) else data
    replaced, objects = set_aside({"data": given or {}})
    assert isinstance(replaced, dict)
    moved: dict[str, Any] = {
        key: source if source in objects else str(Path(source).resolve())
        for key, source in replaced["data"].items()
        if key in ("source", "test", "unlabelled", "labels")
    }
    plan = dataclasses.replace(plan, data=dataclasses.replace(plan.data, **moved))
    problems = []
    bases = dict.fromkeys((ledger.folder.resolve() / base).resolve() for base in facts.bases)
    for base in bases:
        try:
            with backbones_placed(study, None):
                found = load_source(plan.data, base, objects)
            same = as_stored(found, ledger, plan)
            if same:
                seed = study.options.seed
                kept = ledger.copies(name), ledger.inventory(name)
                split_data = divided(same, plan, base, study.measures, seed, *kept)
                return with_samples(split_data, study, name, ledger)
        except InputError as error:
            problems.append(str(error))
            continue
        how = how_it_differs(facts, found)
        problems.insert(0, f"{plan.data.source} is no longer the data that the study ran on. {how}")
    raise InputError(problems[0])


def stored_listing(ledger: Ledger, name: str, moved: Path | None) -> "Listing | None":
    """Of its source, if that is a file or folder of the user's."""
    from drtstudy.inputs.listing import listing_of  # which loads pandas

    options = ledger.header.study.dataset(name).data
    source = str(moved.resolve()) if moved else options.source
    bases = [ledger.folder.resolve() / base for base in ledger.header.data[name].bases]
    for base in bases if source not in LOADERS else ():
        with suppress(InputError):
            return listing_of(
                opened("data.source", source, options, base, NO_OBJECTS)[1], whole=True
            )
    return None


def as_stored(data: Dataset, ledger: Ledger, plan: DatasetPlan) -> Dataset | None:
    """With its rows in the study's order, if they are still the study's."""
    facts = ledger.header.data[plan.name]
    inventory = ledger.inventory(plan.name)
    if inventory is None:
        same = data.fingerprint() == facts.fingerprint
        return _with_its_unlabelled(data, facts, plan, ledger.folder) if same else None
    if not is_read_alike(facts, data):
        return None
    if facts.without_unlabelled:
        data = _with_its_unlabelled(data, facts, plan, ledger.folder)
    arranged = inventory.arranged(data)
    return as_drawn(arranged, facts.drawn) if arranged and facts.drawn else arranged


def is_read_alike(facts: DataFacts, data: Dataset) -> bool:
    then = InputSchema.from_json(facts.intake)
    now = data.intake
    same_backbone = then.backbone.same_as(now.backbone) if then.backbone else not now.backbone
    same_columns = then.categorical == now.categorical and facts.shape == list(data.shape)
    return then.kind == now.kind and same_backbone and same_columns


def with_samples(
    split_data: SplitDataset, study: Study, name: str, stored: Ledger | None
) -> SplitDataset:
    cells = [c for c in cells_of(study) if c.dataset == name and c.sampling == "coverage"]
    if not cells:
        return split_data
    from drtstudy.workflows.sampling import with_covering  # which loads torch

    return with_covering(split_data, cells, stored)


def _with_its_unlabelled(
    data: Dataset, facts: DataFacts, plan: DatasetPlan, folder: Path
) -> Dataset:
    """All the trials of a study must have had the same unlabelled rows to draw on."""
    if data.unlabelled_fingerprint == facts.unlabelled_fingerprint:
        return data
    if facts.unlabelled_fingerprint or plan.data.unlabelled:
        raise InputError(
            f"{folder} holds this study on other unlabelled rows than the "
            f"{data.unlabelled_count:,} that it has now. Restore them, or choose a new folder "
            "with --out."
        )
    note = (
        f"The study began without the {data.unlabelled_count:,} rows that have no label, and so "
        "goes on without them. A new folder would use them."
    )
    return dataclasses.replace(data, unlabelled=None, notes=[*data.notes, note])


def how_it_differs(facts: DataFacts, data: Dataset) -> str:
    """For data whose fingerprint is not the stored one."""
    then, now = InputSchema.from_json(facts.intake), data.intake
    kinds = [
        {c.name: c.categorical for c in i.table.columns} if i.table else {} for i in (then, now)
    ]
    changed = [name for name in kinds[0] | kinds[1] if kinds[0].get(name) != kinds[1].get(name)]
    words = {None: "left out", False: "numbers", True: "categories"}
    if then.kind != now.kind:
        how = (
            f"It was read as {input_type(then.kind).noun}, and now as {input_type(now.kind).noun}."
        )
    elif changed:
        before, after = (words[each.get(changed[0])] for each in kinds)
        how = f"Column {quoted(changed[0])} was {before}, and is now {after}."
    elif set(facts.classes) != set(data.classes):
        how = f"Its classes were {listed(facts.classes)}, and are now {listed(data.classes)}."
    elif (rows := sum(facts.pools[0].values())) != len(data.x):
        how = f"It had {rows:,} rows, and now has {len(data.x):,}."
    elif facts.fingerprint == data.fingerprint():
        how = f"It now has other unlabelled rows, {data.unlabelled_count:,} of them."
    else:
        how = "Some of its values or labels differ."
    return how + misreading_hint(facts)
