"""What the driver makes of a data set's texts and images, so that no worker needs their files."""

import hashlib
import inspect
import random
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np

from drtstudy.data.cache import files_digest
from drtstudy.data.class_names import in_words
from drtstudy.data.dataset import Dataset
from drtstudy.data.input_space import crop_space
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.crops import ChangedImages
from drtstudy.inputs.backbones.features import cached_crops, cached_features
from drtstudy.measures.stresses.attack import PixelAttack
from drtstudy.measures.stresses.base import Corruption, Stress
from drtstudy.measures.stresses.text import Rewriting
from drtstudy.seeds import digest, seed_for
from drtstudy.study.plan import DatasetPlan


@dataclass(frozen=True)
class PixelChange:
    """A stress at one size. An image's own pixels seed it, so it is the same in any process."""

    stress: Corruption
    size: float
    seed: int

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        content = hashlib.sha256(pixels.tobytes()).hexdigest()
        rng = np.random.default_rng(seed_for(self.seed, "rewriting", content))
        x = pixels[None].astype(np.float64)
        changed = self.stress.changed(x, self.size, rng, crop_space(pixels.shape))
        return changed.reshape(pixels.shape).clip(0, 255).round().astype(np.uint8)

    @cached_property
    def recipe(self) -> str:
        kind = type(self.stress)
        code = files_digest([Path(__file__), Path(inspect.getfile(kind))])
        return digest(kind.__name__, self.size, self.seed, code, version("scipy"), version("numpy"))


def attacks_pixels(plan: DatasetPlan) -> bool:
    return any(isinstance(each.stress, PixelAttack) for each in plan.stresses)


def for_workers(split_data: SplitDataset, plan: DatasetPlan, fine_tunes: bool) -> SplitDataset:
    data = split_data.data
    backbone = data.intake.backbone
    if not (backbone or data.intake.text):
        return split_data
    rewritten = {
        (each.name, size): _rewritten(split_data, each.stress, size)
        for each in plan.stresses
        if each.stress.changes_items(data.intake)
        for size in each.stress.size
    }
    if not backbone or backbone.text:
        return replace(split_data, rewritten=rewritten)

    crops = cached_crops(backbone, data.items) if fine_tunes or attacks_pixels(plan) else None
    for key, changed in rewritten.items():
        items = ChangedImages(crops, changed.items.change) if crops else None
        rewritten[key] = replace(changed, items=items)
    shifted = {}
    for name, images in split_data.shifted.items():
        if fine_tunes and images.items is None:
            raise InputError("A shifted set holds features, but fine-tuning needs its images.")
        own_crops = cached_crops(backbone, images.items) if fine_tunes else None
        shifted[name] = replace(images, items=own_crops)
    data = replace(data, items=crops)
    return replace(split_data, data=data, shifted=shifted, rewritten=rewritten)


def with_class_names(split_data: SplitDataset) -> SplitDataset:
    data = split_data.data
    texts = np.array([in_words(name) for name in data.classes], dtype=object)
    backbone = data.intake.backbone
    x = cached_features(backbone, list(texts))[0] if backbone else texts[:, None]
    classes = np.arange(len(texts))
    groups = data.groups.max() + 1 + classes
    names = Dataset(x, classes, data.classes, groups, data.shape, items=texts)
    return replace(split_data, class_names=names)


def _rewritten(split_data: SplitDataset, stress: Stress, size: float) -> Dataset:
    """The data with its held-out texts or images changed, and with their frozen features."""
    data = split_data.data
    rows = split_data.held_out_rows()
    if isinstance(stress, Rewriting):
        items = data.items.copy()
        for row in rows:
            rng = random.Random(seed_for(split_data.seed, "rewriting", items[row]))
            items[row] = stress.rewritten(items[row], size, rng)
        rows = np.flatnonzero(items != data.items)
    else:
        assert isinstance(stress, Corruption)
        items = ChangedImages(data.items, PixelChange(stress, size, split_data.seed))
    if not data.intake.backbone:
        return replace(data, x=items[:, None], items=items)
    x = data.x.copy()
    if len(rows):
        x[rows] = cached_features(data.intake.backbone, list(items[rows]))[0]
    return replace(data, x=x, items=items)
