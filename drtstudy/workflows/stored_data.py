"""Finds a study's data again from its folder, and proves that it is the same."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from drtstudy.data.schema import InputSchema
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.errors import InputError
from drtstudy.inputs.sources import load_split_dataset
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.header import DataFacts
from drtstudy.study.objects import is_object, set_aside
from drtstudy.study.plan import DatasetPlan


def pinned(plan: DatasetPlan, facts: DataFacts | None) -> DatasetPlan:
    """With the backbone's commit that the study began on, however the Hub has moved since."""
    backbone = InputSchema.from_json(facts.intake).backbone if facts else None
    if not backbone or backbone.name != plan.data.backbone or plan.data.backbone_revision:
        return plan
    data = dataclasses.replace(plan.data, backbone_revision=backbone.revision)
    return dataclasses.replace(plan, data=data)


def stored_split_dataset(ledger: Ledger, name: str, data: object = None) -> SplitDataset:
    """`data` replaces data.source: a path, an object, or a dict with `source` and `test`."""
    study, facts = ledger.header.study, ledger.header.data[name]
    plan = pinned(next(plan for plan in study.datasets if plan.name == name), facts)
    given = {"source": data} if is_object(data) or isinstance(data, str | os.PathLike) else data
    replaced, objects = set_aside({"data": given or {}})
    assert isinstance(replaced, dict)
    moved: dict[str, Any] = {
        key: source if source in objects else str(Path(source).resolve())
        for key, source in replaced["data"].items()
        if key in ("source", "test")
    }
    plan = dataclasses.replace(plan, data=dataclasses.replace(plan.data, **moved))
    problems = []
    bases = dict.fromkeys((ledger.folder.resolve() / base).resolve() for base in facts.bases)
    for base in bases or [Path()]:
        try:
            split_data = load_split_dataset(plan, base, study.measures, study.options.seed, objects)
        except InputError as error:
            problems.append(str(error))
            continue
        if split_data.data.fingerprint() == facts.fingerprint:
            return split_data
        problems.insert(0, f"{plan.data.source} is no longer the data that the study ran on.")
    raise InputError(problems[0])
