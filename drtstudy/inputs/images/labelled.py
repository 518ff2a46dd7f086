"""Labelled image files as a data set: their pixels, or a backbone's features."""

import dataclasses
from pathlib import Path

from drtstudy.data.dataset import Dataset
from drtstudy.inputs.images import backbone
from drtstudy.inputs.images.decoding import is_grey, pixels, to_grey, upright_size, usual_size
from drtstudy.inputs.rows import POOLS, Rows, to_dataset
from drtstudy.settings.data import DataOptions


def image_dataset(rows: Rows, options: DataOptions, base: Path) -> Dataset:
    """The source's own test images do not decide the size or the colour mode."""
    if options.backbone:
        pinned = backbone.pin(options.backbone, options.backbone_revision, base)
        x, identity = backbone.cached_features(pinned, rows.paths)
        intake = dataclasses.replace(rows.intake, backbone=pinned)
        return to_dataset(dataclasses.replace(rows, x=x, intake=intake), identity)
    deciding = rows.own_pools != POOLS.index("test")
    sizes = [upright_size(path) for path in rows.x[deciding]] or [(1, 1)]
    size = (options.image_size * 2)[:2] or usual_size(sizes)
    x, notes = pixels(rows.paths, size), list(rows.notes)
    if set(sizes) != {tuple(size)}:
        were = "{}×{}".format(*sizes[0]) if len(set(sizes)) == 1 else f"{len(set(sizes)):,} sizes"
        notes.append("Images of {} are resized to {}×{} (height × width).".format(were, *size))
    if options.colour == "grey" or (options.colour == "auto" and is_grey(x)[deciding].all()):
        x = to_grey(x)
    data = to_dataset(dataclasses.replace(rows, x=x.reshape(len(x), -1), notes=notes))
    return dataclasses.replace(data, shape=x.shape[1:])
