"""The folder of a `fit` that names none: the same data goes on, and other data begins anew."""

import dataclasses
import glob
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.header import Header
from drtstudy.seeds import digest
from drtstudy.settings.data import CHECKED_BY_CONTENT, IN_MEMORY
from drtstudy.workflows.preparation import Prepared, prepare
from drtstudy.workflows.request import Request
from drtstudy.workflows.versions import Earlier


def in_its_folder(request: Request) -> tuple[Request, Prepared]:
    """With the request as it would be prepared for a new folder."""
    usual = request.folder
    prepared = prepare(dataclasses.replace(request, folder=usual.with_name(f".{usual.name}")))
    header = prepared.ledger.header
    (facts,) = header.data.values()
    content = facts.fingerprint + facts.unlabelled_fingerprint
    marks = (digest(content, _choices(header), *[n] * n)[:8] for n in itertools.count())
    names = (usual.with_name(f"{usual.name}-{mark}") for mark in marks)
    folder = next(names)
    if prepared.inventories:
        others = usual.parent.glob(f"{glob.escape(usual.name)}-*")
        in_turn = sorted(others, key=lambda own: (own != folder, -own.lstat().st_mtime))
        free = (name for name in itertools.chain([folder], names) if not name.exists())
        folder = next((own for own in in_turn if _goes_on(own, prepared)), None) or next(free)
    prepared.ledger.home = folder
    return dataclasses.replace(request, folder=folder), prepared


def _choices(header: Header) -> dict[str, Any]:
    """Those of the user that a study cannot change, and that do not show in its rows."""
    plan = header.study.datasets[0]
    free = ("source", "in_report", *CHECKED_BY_CONTENT)
    given = (key for key in vars(plan.data) if f"data.{key}" in plan.given and key not in free)
    return {key: getattr(plan.data, key) for key in given} | {"goal": header.study.options.goal}


def _goes_on(folder: Path, prepared: Prepared) -> bool:
    """Only the same file may have lost rows. A user's own folds share most of theirs too."""
    header = prepared.ledger.header
    (split_data,) = prepared.split_datasets.values()
    try:
        earlier = Earlier.of(Ledger.open(folder, trials=False))
    except InputError:
        return False
    if not earlier or _choices(earlier.ledger.header) != _choices(header):
        return False
    sources = {own.study.datasets[0].data.source for own in (header, earlier.ledger.header)}
    same_file = len(sources) == 1 and not sources.pop().startswith(IN_MEMORY)
    (now,) = prepared.inventories.values()
    whole = np.isin(earlier.inventory.keys, now.keys).all()
    return bool(same_file or whole) and earlier.leads_to(split_data.data)
