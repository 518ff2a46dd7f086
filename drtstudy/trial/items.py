"""What the driver makes of a data set's texts and images, so that no worker needs their files."""

import random
from dataclasses import replace

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.features import cached_crops, cached_features
from drtstudy.measures.stresses.text import Rewriting
from drtstudy.seeds import seed_for
from drtstudy.study.plan import DatasetPlan


def for_workers(split_data: SplitDataset, plan: DatasetPlan, fine_tunes: bool) -> SplitDataset:
    data, backbone = split_data.data, split_data.data.intake.backbone
    if data.intake.text:
        rewritten = {
            (each.name, size): _rewritten(split_data, each.stress, size)
            for each in plan.stresses
            if isinstance(each.stress, Rewriting)
            for size in each.stress.size
        }
        return replace(split_data, rewritten=rewritten)
    if not backbone:
        return split_data

    def portable(images: Dataset) -> Dataset:
        if fine_tunes and images.items is None:
            raise InputError("A shifted set holds features, but fine-tuning needs its images.")
        return replace(images, items=cached_crops(backbone, images.items) if fine_tunes else None)

    shifted = {key: portable(images) for key, images in split_data.shifted.items()}
    return replace(split_data, data=portable(data), shifted=shifted)


def _rewritten(split_data: SplitDataset, stress: Rewriting, size: float) -> Dataset:
    data = split_data.data
    held_out = [(s.train if split_data.folds else s.validation, s.test) for s in split_data.splits]
    rows, texts = np.unique(np.concatenate([*map(np.concatenate, held_out)])), data.items.copy()
    for row in rows:
        rng = random.Random(seed_for(split_data.seed, "rewriting", texts[row]))
        texts[row] = stress.rewritten(texts[row], size, rng)
    if not data.intake.backbone:
        return replace(data, x=texts[:, None], items=texts)
    x, changed = data.x.copy(), np.flatnonzero(texts != data.items)
    if len(changed):
        x[changed] = cached_features(data.intake.backbone, list(texts[changed]))[0]
    return replace(data, x=x, items=texts)
