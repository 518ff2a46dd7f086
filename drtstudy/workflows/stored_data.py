"""Finds a study's data again from its folder, and proves that it is the same."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from drtstudy.data.dataset import Dataset
from drtstudy.data.schema import InputSchema
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.errors import InputError
from drtstudy.inputs import input_type
from drtstudy.inputs.backbones.features import with_gpu
from drtstudy.inputs.sources import load_source
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.header import DataFacts
from drtstudy.ledger.migrations.folders import misreading_hint
from drtstudy.messages import listed, quoted
from drtstudy.study.objects import is_object, set_aside
from drtstudy.study.plan import DatasetPlan
from drtstudy.workflows.dividing import divided


def pinned(plan: DatasetPlan, facts: DataFacts | None) -> DatasetPlan:
    """With the backbone's commit that the study began on, however the Hub has moved since."""
    backbone = InputSchema.from_json(facts.intake).backbone if facts else None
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
        if key in ("source", "test", "unlabelled")
    }
    plan = dataclasses.replace(plan, data=dataclasses.replace(plan.data, **moved))
    problems = []
    bases = dict.fromkeys((ledger.folder.resolve() / base).resolve() for base in facts.bases)
    for base in bases:
        try:
            with with_gpu(study.resources.gpu != 0):
                found = load_source(plan.data, base, objects)
            if found.fingerprint() == facts.fingerprint:
                found = with_its_unlabelled(found, facts, plan, ledger.folder)
                seed = study.options.seed
                return divided(found, plan, base, study.measures, seed, ledger.copies(name))
        except InputError as error:
            problems.append(str(error))
            continue
        how = how_it_differs(facts, found)
        problems.insert(0, f"{plan.data.source} is no longer the data that the study ran on. {how}")
    raise InputError(problems[0])


def with_its_unlabelled(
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
    else:
        how = "Some of its values differ."
    return how + misreading_hint(facts)
