"""Features from a pretrained Hugging Face model: safetensors only, and none of its code."""

import functools
import inspect
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from drtstudy.data.cache import derived_array, files_digest
from drtstudy.data.schema import Backbone
from drtstudy.errors import InputError
from drtstudy.inputs.images.decoding import Picture, decode
from drtstudy.seeds import digest

log = logging.getLogger("drtstudy")

FILES = ["config.json", "preprocessor_config.json", "model*.safetensors*"]
CACHED_TOGETHER = 128  # images; an interrupted run loses no more than these
_QUIET = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "USE_HUB_KERNELS": "0",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "DISABLE_SAFETENSORS_CONVERSION": "1",
}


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


def pin(name: str, revision: str | None, base: Path) -> Backbone:
    """A folder relative to `base`, or else a name on the Hub, with its files' checksum."""
    _require_extra()
    if (local := base / Path(name).expanduser()).is_dir():
        name, revision, folder = str(local.resolve()), None, local
    else:
        folder = _download(name, revision)
        revision = folder.name
    return Backbone(name, revision, files_digest(files_of(folder, name)))


def folder_of(backbone: Backbone) -> Path:
    """Where its files are, once they have proved to be the pinned ones."""
    _require_extra()
    return _checked_folder(backbone)


@functools.cache
def _checked_folder(backbone: Backbone) -> Path:
    name, revision = backbone.name, backbone.revision
    folder = _download(name, revision) if revision else Path(name)
    if files_digest(files_of(folder, name)) != backbone.sha256:
        raise InputError(f"{name} has changed since the model was trained on its features.")
    return folder


def files_of(folder: Path, name: str) -> list[Path]:
    found = [sorted(folder.glob(pattern)) for pattern in FILES]
    if absent := [p for p, paths in zip(FILES, found, strict=True) if not paths]:
        raise InputError(
            f"{name} cannot be a backbone: it has no {absent[0].replace('*', '')}. It must be an "
            "image model of the transformers library with safetensors weights."
        )
    return [path for paths in found for path in paths]


def _require_extra() -> None:
    if not find_spec("transformers"):
        raise InputError("A backbone needs transformers: pip install 'drtstudy[pretrained]'.")
    os.environ.update(_QUIET)


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InputError(f"data.backbone: there is no folder {name}.")
    fetch = functools.partial(snapshot_download, name, revision=revision, allow_patterns=FILES)
    if re.fullmatch("[0-9a-f]{40}", revision or ""):  # a commit never changes, so no need to ask
        try:
            files_of(folder := Path(str(fetch(local_files_only=True))), name)
            return folder
        except (OSError, InputError):
            pass
    log.info("Fetching %s from the Hugging Face Hub.", name)
    try:
        return Path(str(fetch()))
    except Exception as error:  # the Hub's client has errors of many families
        raise InputError(
            f"data.backbone: {name} is not a folder, and could not be fetched from the "
            f"Hugging Face Hub ({type(error).__name__}). Check its name, revision and connection."
        ) from error


def cached_features(backbone: Backbone, paths: Sequence[Path]) -> tuple[np.ndarray, str]:
    """The features, and a digest of what they came from, which is the same on any machine."""
    blocks, digests = [], []
    code = files_digest([Path(__file__), Path(inspect.getfile(decode))])
    recipe = [code, _device(), *map(version, ("transformers", "pillow", "torch"))]
    for start in range(0, len(paths), CACHED_TOGETHER):
        some = paths[start : start + CACHED_TOGETHER]

        def compute(some: Sequence[Path] = some, start: int = start) -> np.ndarray:
            log.info("Embedding images with %s: %d of %d done.", backbone.name, start, len(paths))
            return features(backbone, some)

        digests.append(files_digest(some))
        key = digest(backbone.sha256, digests[-1], recipe)
        blocks.append(derived_array(f"backbone-{key}", compute))
    return np.concatenate(blocks), digest(backbone.sha256, digests)


def features(backbone: Backbone, pictures: Sequence[Picture]) -> np.ndarray:
    """One image at a time, so that no feature depends on which images came with it."""
    import torch

    from drtstudy.learning.devices import full_precision

    processor, model = _load(backbone)
    model, rows = model.to(_device()), []
    taken = inspect.signature(model.forward).parameters
    with torch.inference_mode(), full_precision(model.device):
        for picture in pictures:
            given = dict(processor(images=decode(picture).convert("RGB"), return_tensors="pt"))
            if "spatial_shapes" in given and "attention_mask" in taken:
                given["attention_mask"] = given["pixel_attention_mask"]
            if "noise" in taken:  # by which a masked autoencoder would shuffle its patches
                patches = model.embeddings.patch_embeddings.num_patches
                given["noise"] = torch.arange(patches)[None].float()
            output = model(**{k: v.to(model.device) for k, v in given.items() if k in taken})
            rows.append(_pooled(model, output).flatten().float().cpu().numpy())
    return np.stack(rows)


def _pooled(model: Any, output: Any) -> Any:
    """The model's own summary, or else its class token, or else the mean over the image."""
    if (pooled := getattr(output, "pooler_output", None)) is not None:
        return pooled
    if (hidden := output.last_hidden_state).ndim == 4:
        return hidden.mean(dim=(2, 3))
    names = (name for name, _ in model.named_parameters())
    has_token = any(name.endswith(("cls_token", "class_embedding")) for name in names)
    return hidden[:, 0] if has_token else hidden.mean(dim=1)


@functools.lru_cache(maxsize=1)
def _load(backbone: Backbone) -> tuple[Any, Any]:
    folder = folder_of(backbone)
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    try:
        processor: Any
        if "DINOv3" in (folder / "preprocessor_config.json").read_text("utf-8"):
            # Its own exists only for torchvision, and takes the same steps.
            processor = transformers.ViTImageProcessorPil.from_pretrained(folder, **safely)
        else:
            auto = transformers.AutoImageProcessor
            processor = auto.from_pretrained(folder, backend="pil", **safely)
        with torch.random.fork_rng(devices=[]):
            model, report = transformers.AutoModel.from_pretrained(
                folder,
                use_safetensors=True,
                dtype=torch.float32,
                attn_implementation="eager",  # a configuration could name a kernel to download
                output_loading_info=True,
                **safely,
            )
    except Exception as error:  # whatever a damaged or foreign model makes the library raise
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{folder} cannot be loaded as a backbone: {cause}") from error
    absent = sorted(report["missing_keys"])
    if untrained := [key for key in absent if not key.startswith("pooler.")]:
        raise InputError(f"{folder} cannot be a backbone: it has no weights for {untrained[0]}.")
    if absent:  # a classifier's checkpoint lacks the pooler, which would then be random
        model.pooler = None
    model = getattr(model, "vision_model", model)  # of a model of images and text
    if model.main_input_name != "pixel_values":
        raise InputError(f"{folder} cannot be a backbone: it does not take images.")
    if hasattr(model.config, "mask_ratio"):  # it would hide most patches, at random
        model.config.mask_ratio = 0.0
    return processor, model.eval()
