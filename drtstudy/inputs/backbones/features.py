"""A backbone's features of many items, and what else is kept of them in the cache."""

import functools
import hashlib
import logging
import pkgutil
from collections.abc import Callable, Iterator, Sequence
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

# So many go to a worker together, and are cached together.
IMAGES_TOGETHER, TEXTS_TOGETHER = 128, 1024

Embedder = Callable[[Backbone, list[list[Any]], bool], Iterator[np.ndarray]]
"""Gives the features of each block of items, in turn.

It is also told whether all the items, with those in the cache, would make only one block.
"""

_embedder: ContextVar[Embedder | None] = ContextVar("embedder", default=None)


@contextmanager
def embedding_by(embedder: Embedder) -> Iterator[None]:
    """In the meantime, it computes whatever `cached_features` lacks."""
    token = _embedder.set(embedder)
    try:
        yield
    finally:
        _embedder.reset(token)


def in_this_process(device: str | None) -> Embedder:
    return lambda backbone, blocks, _: (features(backbone, block, device) for block in blocks)


@functools.lru_cache(maxsize=1)
def encoder_of(backbone: Backbone) -> Any:
    """Its `Encoder`. Their modules take seconds to import."""
    of_timm = timm_libraries(backbone)  # which says what to install
    of_images = "timm_images:TimmEncoder" if of_timm else "images:ImageEncoder"
    place = "texts:TextEncoder" if backbone.text else of_images
    return pkgutil.resolve_name(f"{__package__}.{place}")(backbone)


def features(backbone: Backbone, items: Sequence[Any], device: str | None = None) -> np.ndarray:
    """By default on a GPU, if one works. No item is padded to match another in its batch."""
    encoder = encoder_of(backbone)
    import torch

    from drtstudy.inputs.backbones.encoder import of_one_shape
    from drtstudy.learning.devices import cuda_problem, repeatable

    place = torch.device(device or ("cpu" if cuda_problem(try_it=True) else "cuda"))
    most = encoder.cpu_batch_rows if place.type == "cpu" else encoder.gpu_batch_rows
    step = TEXTS_TOGETHER if backbone.text else most
    rows: dict[int, np.ndarray] = {}
    with torch.no_grad(), repeatable(place):
        model = encoder.model.to(place)
        for start in range(0, len(items), step):
            some = [encoder.inputs(item) for item in items[start : start + step]]
            for batch in of_one_shape(some, most):
                z = encoder.run(model, [some[n] for n in batch], place).cpu().numpy()
                rows |= {start + n: row for n, row in zip(batch, z, strict=True)}
    return np.stack([rows[n] for n in range(len(items))])


def cached_features(backbone: Backbone, items: Sequence[Any]) -> tuple[np.ndarray, str]:
    """The features, and a digest of what they came from, which is the same on any machine.

    Each item is cached by itself, whichever device embedded it. So new labels or another order
    cost no second pass, and a study goes on with the very features that it began with.
    """
    noun, step = ("texts", TEXTS_TOGETHER) if backbone.text else ("images", IMAGES_TOGETHER)

    def compute(new: list[int]) -> Iterator[np.ndarray]:
        starts = range(0, len(new), step)
        blocks = [[items[place] for place in new[start : start + step]] for start in starts]
        embedded = (_embedder.get() or in_this_process(None))(backbone, blocks, len(items) <= step)
        for start in starts:
            log.info("Embedding %s with %s: %d of %d done.", noun, backbone.name, start, len(new))
            yield next(embedded)

    keys = [items_digest([item]) for item in items]
    x = derived_rows(f"features-{recipe(backbone)}", keys, compute)
    digests = [items_digest(items[start : start + step]) for start in range(0, len(items), step)]
    choices = [backbone.prefix, backbone.image_size] if backbone.text or backbone.image_size else []
    return x, digest(backbone.sha256, digests, *choices)


def cached_crops(backbone: Backbone, pictures: Sequence[Any]) -> Crops:
    contents, sizes, how = [], [], recipe(backbone)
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
def recipe(backbone: Backbone) -> str:
    """A digest of all that the backbone's output depends on, besides the item."""
    own = (
        ["texts.py"] if backbone.text else ["images.py", "timm_images.py", "../images/decoding.py"]
    )
    sources = [Path(__file__).parent / name for name in ("features.py", "encoder.py", *own)]
    libraries = ["transformers", "tokenizers", "pillow", "torch", *timm_libraries(backbone)]
    versions = [version(name) for name in libraries]
    choices = backbone.prefix, backbone.image_size
    return digest(backbone.sha256, choices, files_digest(sources), versions)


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
