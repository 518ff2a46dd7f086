"""Divides a data set into the splits that its study asks for."""

from dataclasses import replace
from pathlib import Path

from drtstudy.data.copies import Copies
from drtstudy.data.dataset import Dataset
from drtstudy.data.inventory import Inventory
from drtstudy.data.split_dataset import SplitDataset, make_splits
from drtstudy.datasets import lfw
from drtstudy.datasets.downloads import cached_file
from drtstudy.inputs.pairs import read_pairs
from drtstudy.settings.data import MeasureOptions
from drtstudy.study.plan import DatasetPlan


def settled(plan: DatasetPlan, data: Dataset) -> DatasetPlan:
    """With what this data makes of `splits` and `split_by`, where the options do not tell."""
    if data.drawn:
        return replace(plan, protocol=replace(plan.protocol, splits="auto"))
    if plan.data.split_by != "auto" or not data.seeks_new_classes:
        return plan
    return replace(plan, data=replace(plan.data, split_by="class"))


def divided(
    data: Dataset,
    plan: DatasetPlan,
    base: Path,
    measures: MeasureOptions,
    seed: int,
    copies: Copies | None = None,
    inventory: Inventory | None = None,
) -> SplitDataset:
    plan, folds = settled(plan, data), []
    if pairs := plan.data.pairs:
        path = cached_file(*lfw.VIEW_2) if pairs == "view2" else base / Path(pairs).expanduser()
        folds = read_pairs(path, data)
    places = inventory.earlier_places if inventory else ()
    return make_splits(data, plan.data, plan.protocol, measures, seed, folds, copies, places)
