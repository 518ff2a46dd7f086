"""Reads `runtime_env`, which says what Ray installs on the nodes."""

from pathlib import Path
from typing import Any

from drtstudy.messages import did_you_mean
from drtstudy.study.document import Node

FIELDS = (
    "pip",
    "uv",
    "conda",
    "env_vars",
    "py_modules",
    "working_dir",
    "excludes",
    "image_uri",
    "container",
    "py_executable",
    "config",
)
_SWITCHES = ("pip_check", "uv_check", "eager_install")


def read_runtime_env(node: Node, folder: Path) -> dict[str, Any]:
    """As `ray.init` takes it. Local paths start at `folder`, and Ray checks the rest."""
    found: dict[str, Any] = {}
    for key, entry in node.entries().items():
        if key not in FIELDS:
            raise entry.error(f"is not part of a runtime environment. {did_you_mean(key, FIELDS)}")
        if entry.value is None:
            continue
        if key == "env_vars":
            found[key] = {name: _text(value) for name, value in entry.entries().items()}
        elif key == "py_modules":
            listed = entry.value if isinstance(entry.value, list) else [entry]
            found[key] = [_location(item, folder) for item in listed]
        elif key == "working_dir" or _names_a_file(key, entry):
            found[key] = _location(entry, folder)
        elif key in ("pip", "uv", "excludes") and isinstance(entry.value, str):
            found[key] = [entry.value]
        else:
            found[key] = _plain(entry)
    return found


def _names_a_file(key: str, node: Node) -> bool:
    endings = {"pip": (".txt",), "uv": (".txt",), "conda": (".yml", ".yaml")}.get(key, ())
    return isinstance(node.value, str) and node.value.endswith(endings)


def _text(node: Node) -> str:
    if isinstance(node.value, dict | list):
        raise node.error(f"must be text, but is {node.describe()}.")
    return node.value or ""


def _location(node: Node, folder: Path) -> str:
    text = _text(node)
    if "://" in text:
        return text
    path = (folder / Path(text).expanduser()).absolute()
    if not path.exists():
        raise node.error(f"names {path}, which does not exist.")
    return str(path)


def _plain(node: Node, key: str = "") -> Any:
    if isinstance(node.value, dict):
        return {name: _plain(entry, name) for name, entry in node.value.items()}
    if isinstance(node.value, list):
        return [_plain(entry) for entry in node.value]
    text = _text(node)
    if key in _SWITCHES and text.lower() in ("true", "false"):
        return text.lower() == "true"
    return int(text) if key.endswith("_seconds") and text.removeprefix("-").isdecimal() else text
