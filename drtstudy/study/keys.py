"""Finds the keys of a section of a study file, and says where a misplaced one belongs."""

import unicodedata
from typing import TypeAlias

from drtstudy.messages import did_you_mean, nearest
from drtstudy.methods import METHODS
from drtstudy.settings.shared import SELF_TRAINING, SHARED
from drtstudy.study.document import Node

MAX_LABEL = 100

Given: TypeAlias = dict[str, Node]
"""Entries of a file, by the dotted name of their setting."""


def gather(node: Node, names: list[str], besides: tuple[str, ...] = (), prefix: str = "") -> Given:
    """Find the entries under `node` that the dotted `names` allow, and refuse any other."""
    within = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
    keys = list(dict.fromkeys([*(name.partition(".")[0] for name in within), *besides]))
    given = {}
    for key, entry in node.entries().items():
        if key not in keys:
            raise entry.error(f"is not a setting. {_where_it_belongs(key, keys, names)}")
        if key in within:
            if entry.value is not None:
                given[prefix + key] = entry
        elif key not in besides:
            given |= gather(entry, names, prefix=f"{prefix}{key}.")
    return given


def check_label(label: str, node: Node) -> None:
    controls = any(unicodedata.category(character) in ("Cc", "Cs") for character in label)
    if controls or not 0 < len(label.strip()) <= len(label) <= MAX_LABEL:
        raise node.error(f"needs a name of 1 to {MAX_LABEL} printable characters.")


def _where_it_belongs(key: str, keys: list[str], names: list[str]) -> str:
    if ":" in key:
        return "Put a space after the colon."
    if key.isdecimal():
        return "If a comma cut a number in two, write it with a decimal point."
    if key in names and "." in key:
        return "Write it as {}: {{{}: ...}}.".format(*key.split("."))
    if key == SELF_TRAINING:
        return "Set it for the methods that learn from labels, each in its own entry."
    owners = [name for name, method in METHODS.items() if key in method.own_settings()]
    exact = [name for name in names if name.rpartition(".")[2] == key]
    if owners and "seed" in names:
        other = f" Or did you mean {exact[0]}?" if exact else ""
        return f"It belongs under a method whose objective is {' or '.join(owners)}.{other}"
    if exact:
        return f"Did you mean {exact[0]}?"
    if owners:
        close = nearest(key, keys) if key.startswith("init_") else None
        return f"Only {' and '.join(owners)} take it." + (
            f" Did you mean {close}?" if close else ""
        )
    trains = key == "network" or f"training.{key}" in SHARED
    if trains and "network.kind" not in names and "preprocess.pca" in names:
        return "This objective trains no network."
    if key == "evaluate" and "preprocess.pca" in names:
        return "A classifier decides by its own scores."
    if key in SHARED or key == "evaluate":
        return "It belongs at the top level, where it holds for every method."
    return did_you_mean(key, keys)
