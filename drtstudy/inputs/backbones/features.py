"""A backbone's features of many items, and what else is kept of them in the cache."""

import functools
import hashlib
import logging
import pkgutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from drtstudy.data.cache import derived_array, derived_rows, files_digest
from drtstudy.data.schema import Backbone
from drtstudy.inputs.backbones.crops import ChangedImage, Crop, Crops
from drtstudy.inputs.backbones.files import timm_libraries
from drtstudy.seeds import digest

log = logging.getLogger("drtstudy")

# So many are cached together, and an interrupted run loses no more.
IMAGES_TOGETHER, TEXTS_TOGETHER = 128, 1024

_gpu_allowed = ContextVar("gpu_allowed", default=True)


@contextmanager
def with_gpu(allowed: bool) -> Iterator[None]:
    """Whether a backbone may use this machine's GPU in the meantime."""
    token = _gpu_allowed.set(allowed)
    try:
        yield
    finally:
        _gpu_allowed.reset(token)


def _device() -> str:
    import torch

    return "cuda" if _gpu_allowed.get() and torch.cuda.is_available() else "cpu"


@functools.lru_cache(maxsize=1)
def encoder_of(backbone: Backbone) -> Any:
    """Its `Encoder`. Their modules take seconds to import."""
    of_timm = timm_libraries(backbone)  # which says what to install
    of_images = "timm_images:TimmEncoder" if of_timm else "images:ImageEncoder"
    place = "texts:TextEncoder" if backbone.text else of_images
    return pkgutil.resolve_name(f"{__package__}.{place}")(backbone)


def features(backbone: Backbone, items: Sequence[Any]) -> np.ndarray:
    """Only texts of equal length share a batch, so none is padded."""
    encoder = encoder_of(backbone)
    import torch

    from drtstudy.inputs.backbones.encoder import similar_lengths
    from drtstudy.learning.devices import full_precision

    rows: dict[int, np.ndarray] = {}
    device = torch.device(_device())
    model, step = encoder.model.to(device), TEXTS_TOGETHER if backbone.text else 1
    with torch.no_grad(), full_precision(device):
        for start in range(0, len(items), step):
            some = [encoder.inputs(item) for item in items[start : start + step]]
            for batch in similar_lengths(some, 1, encoder.batch_rows):
                z = encoder.run(model, [some[place] for place in batch], device).cpu().numpy()
                rows |= {start + place: row for place, row in zip(batch, z, strict=True)}
    return np.stack([rows[place] for place in range(len(items))])


def cached_features(backbone: Backbone, items: Sequence[Any]) -> tuple[np.ndarray, str]:
    """The features, and a digest of what they came from, which is the same on any machine.

    Each item is cached by itself, so that new labels or another order cost no second pass.
    """
    blocks, digests, how = [], [], recipe(backbone, _device())
    noun, step = ("texts", TEXTS_TOGETHER) if backbone.text else ("images", IMAGES_TOGETHER)
    for start in range(0, len(items), step):
        some = items[start : start + step]

        def compute(new: list[int], start: int = start) -> np.ndarray:
            log.info("Embedding %s with %s: %d of %d done.", noun, backbone.name, start, len(items))
            return features(backbone, [items[start + place] for place in new])

        digests.append(items_digest(some))
        keys = [items_digest([item]) for item in some]
        blocks.append(derived_rows(f"features-{how}", keys, compute))
    choices = [backbone.prefix, backbone.image_size] if backbone.text or backbone.image_size else []
    return np.concatenate(blocks), digest(backbone.sha256, digests, *choices)


def cached_crops(backbone: Backbone, pictures: Sequence[Any]) -> Crops:
    contents, sizes, how = [], [], recipe(backbone, "cpu")
    for start in range(0, len(pictures), IMAGES_TOGETHER):
        some = pictures[start : start + IMAGES_TOGETHER]
        files = functools.cache(lambda some=some: [*map(encoder_of(backbone).crop, some)])
        name = f"crops-{digest(how, items_digest(some))}"
        contents.append(derived_array(name, functools.partial(_joined, files)))
        sizes.append(derived_array(f"{name}-sizes", functools.partial(_sizes, files)))
    return Crops(np.concatenate(contents), np.concatenate([[0], *sizes]).cumsum())


def _joined(files: Any) -> np.ndarray:
    return np.frombuffer(b"".join(files()), np.uint8)


def _sizes(files: Any) -> np.ndarray:
    return np.array([len(file) for file in files()])


@functools.cache
def recipe(backbone: Backbone, device: str) -> str:
    """A digest of all that the backbone's output depends on, besides the item."""
    own = (
        ["texts.py"] if backbone.text else ["images.py", "timm_images.py", "../images/decoding.py"]
    )
    sources = [Path(__file__).parent / name for name in ("features.py", "encoder.py", *own)]
    libraries = ["transformers", "tokenizers", "pillow", "torch", *timm_libraries(backbone)]
    versions = [version(name) for name in libraries]
    choices = backbone.prefix, backbone.image_size
    return digest(backbone.sha256, choices, files_digest(sources), device, versions)


def items_digest(items: Sequence[Any]) -> str:
    """Of texts, or of image files by their paths or their bytes. All are of one kind."""
    if isinstance(items[0], ChangedImage):
        return digest(items[0].change.recipe, items_digest([item.original for item in items]))
    if isinstance(items[0], Path):
        return files_digest(items)
    parts: Iterator[Any] = (
        i.encode() if isinstance(i, str) else i.png if isinstance(i, Crop) else i for i in items
    )
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
