"""A backbone's files: fetched, pinned by their checksum, and sent to workers that lack them."""

import functools
import json
import logging
import os
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from drtstudy.data.cache import derived_folder, files_digest
from drtstudy.data.schema import Backbone
from drtstudy.errors import InputError

log = logging.getLogger("drtstudy")

_WEIGHTS = "model*.safetensors*"
_OLD_PROCESSOR, _NEW_PROCESSOR = "preprocessor_config.json", "processor_config.json"
# What is fetched and pinned, if it is there. Stored checksums depend on these, and their order.
_OF_IMAGES = ["config.json", _OLD_PROCESSOR, _WEIGHTS]
_OF_TEXTS = [
    "config.json",
    "token*.json",
    _WEIGHTS,
    "vocab.*",
    "merges.txt",
    "*.model",
    "special_tokens_map.json",
    "added_tokens.json",
    "modules.json",
    "*sentence_*.json",
    "*_Pooling/config.json",
]
_TIMM = ["timm", "torchvision"]
_QUIET = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "USE_HUB_KERNELS": "0",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "DISABLE_SAFETENSORS_CONVERSION": "1",
    "TOKENIZERS_PARALLELISM": "false",
}
_folders: dict[Backbone, Path] = {}  # whose files have been checked


def pin(name: str, revision: str | None, base: Path, text: bool = False) -> Backbone:
    """A folder relative to `base`, or else a name on the Hub, with its files' checksum."""
    _require_extra()
    if (local := base / Path(name).expanduser()).is_dir():
        name, revision, folder = str(local.resolve()), None, local
    else:
        folder = _download(name, revision, text)
        revision = folder.name
    return Backbone(name, revision, files_digest(_files(folder, name, text)), text)


def folder_of(backbone: Backbone) -> Path:
    """Where its files are, once they have proved to be the pinned ones."""
    _require_extra()
    if backbone not in _folders:
        name, revision = backbone.name, backbone.revision
        folder = _download(name, revision, backbone.text) if revision else Path(name)
        if not _holds(folder, backbone):
            raise InputError(f"{name} has changed since the model was trained on its features.")
        _folders[backbone] = folder
    return _folders[backbone]


def files_of(backbone: Backbone) -> dict[str, Path]:
    """By their names within its folder."""
    folder = folder_of(backbone)
    paths = _files(folder, backbone.name, backbone.text)
    paths += [] if backbone.text else folder.glob(_NEW_PROCESSOR)  # which wins over the old one
    return {path.relative_to(folder).as_posix(): path for path in paths}


def timm_libraries(backbone: Backbone) -> list[str]:
    """Those that it needs besides transformers."""
    if not _is_of_timm(folder_of(backbone)):
        return []
    if not all(map(find_spec, _TIMM)):
        raise InputError(f"{backbone.name} needs timm: pip install 'drtstudy[timm]'.")
    return _TIMM


def _is_of_timm(folder: Path) -> bool:
    """Such a model has its processor's settings in its configuration."""
    try:
        return "pretrained_cfg" in json.loads((folder / "config.json").read_bytes())
    except (OSError, TypeError, ValueError):  # loading it will say what is wrong
        return False


@dataclass(frozen=True)
class Shipment:
    """A backbone for a worker, which may have neither the driver's disk nor the Hub."""

    backbone: Backbone
    origin: Path
    contents: dict[str, np.ndarray]  # as arrays, which the workers of a node share

    @classmethod
    def of(cls, backbone: Backbone) -> "Shipment":
        files = {name: np.fromfile(path, np.uint8) for name, path in files_of(backbone).items()}
        return cls(backbone, folder_of(backbone), files)

    def supply(self) -> None:
        """From now on `folder_of` finds it in this process."""
        if self.backbone in _folders:
            return
        with suppress(InputError, OSError):
            if _holds(self.origin, self.backbone):
                _folders[self.backbone] = self.origin
                return
        folder = derived_folder() / f"backbone-{self.backbone.sha256[:16]}"
        for name, content in self.contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as aside:  # other workers write it too
                content.tofile(Path(aside, "file"))
                Path(aside, "file").replace(folder / name)
        _folders[self.backbone] = folder


def _holds(folder: Path, backbone: Backbone) -> bool:
    return files_digest(_files(folder, backbone.name, backbone.text)) == backbone.sha256


def _files(folder: Path, name: str, text: bool) -> list[Path]:
    """Only the weights must be there. The libraries know what else a model needs, and say so."""
    if not any(folder.glob(_WEIGHTS)):
        raise InputError(
            f"{name} cannot be a backbone: it has no model.safetensors. It must be a model of the "
            "transformers or timm library with safetensors weights."
        )
    patterns = _OF_TEXTS if text else _OF_IMAGES
    if not text and not (folder / _OLD_PROCESSOR).exists():
        patterns = [*patterns, _NEW_PROCESSOR]
    found = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return [*dict.fromkeys(found)]


def _require_extra() -> None:
    if not find_spec("transformers"):
        raise InputError("A backbone needs transformers: pip install 'drtstudy[pretrained]'.")
    os.environ.update(_QUIET)


def _download(name: str, revision: str | None, text: bool) -> Path:
    from huggingface_hub import snapshot_download

    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InputError(f"data.backbone: there is no folder {name}.")
    patterns = _OF_TEXTS if text else _OF_IMAGES
    fetch = functools.partial(snapshot_download, name, revision=revision, allow_patterns=patterns)
    if re.fullmatch("[0-9a-f]{40}", revision or ""):  # a commit never changes, so no need to ask
        with suppress(OSError):
            folder = Path(str(fetch(local_files_only=True)))
            if _is_fetched(folder, text):
                return folder
    log.info("Fetching %s from the Hugging Face Hub.", name)
    try:
        folder = Path(str(fetch()))
        if not _is_fetched(folder, text) and not text:
            fetch(revision=folder.name, allow_patterns=[_NEW_PROCESSOR])
        return folder
    except Exception as error:  # the Hub's client has errors of many families
        raise InputError(
            f"data.backbone: {name} is not a folder, and could not be fetched from the "
            f"Hugging Face Hub ({type(error).__name__}). Check its name, revision and connection."
        ) from error


def _is_fetched(folder: Path, text: bool) -> bool:
    """Another program may have fetched only the model, or only what prepares its inputs."""
    parts = ["config.json", _WEIGHTS]
    if not _is_of_timm(folder):
        parts.append("token*.json" if text else "*processor_config.json")
    return all(any(folder.glob(pattern)) for pattern in parts)
