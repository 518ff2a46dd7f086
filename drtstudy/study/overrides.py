"""Shorthands in a study file, and changes made to it by `--set`."""

from drtstudy.errors import InputError
from drtstudy.study.document import Node, from_text
from drtstudy.study.objectives import OBJECTIVES

_SHORTHANDS = {"data": "source", "network": "kind"}


def expand_shorthands(root: Node) -> None:
    """Write out `data: digits`, `network: lenet`, `methods: [drt, raw]` and absent methods."""
    root.value = root.entries()
    methods = root.value["methods"] = root.section("methods")
    if methods.value is None:
        methods.value = [Node(name, methods.place) for name in OBJECTIVES]
    if isinstance(methods.value, list):
        listed, methods.value = methods.value, {}
        for item in listed:
            named = {item.value: Node(None, item.place)} if isinstance(item.value, str) else None
            for label, node in (named or item.entries()).items():
                node.path = methods.child_path(label)
                if label in methods.value:
                    raise node.error("is repeated. Keep one.")
                methods.value[label] = node
    for owner in (root, *methods.entries().values()):
        for section, key in _SHORTHANDS.items():
            found = owner.value.get(section) if isinstance(owner.value, dict) else None
            if found and isinstance(found.value, str):
                found.value = {key: Node(found.value, found.place, found.child_path(key))}


def apply_override(root: Node, assignment: str) -> None:
    """Carry out one `a.b=value`. The value is YAML, and replaces what stood at that key."""
    path, equals, text = assignment.partition("=")
    place = f"--set {path}"
    if not equals or not all(parts := path.strip().split(".")):
        raise InputError(f"{place}: write KEY=VALUE, as in --set search.trials=5.")
    node = root
    while True:
        if not isinstance(node.value, dict):
            node.value = {}
        # A label may hold dots, so the longest key that already exists wins.
        starts = (".".join(parts[:n]) for n in range(len(parts), 0, -1))
        key = next((start for start in starts if start in node.value), parts[0])
        parts = parts[key.count(".") + 1 :]
        if not parts:
            node.value[key] = from_text(text, place, node.child_path(key), numbered=False)
            return
        node = node.value.setdefault(key, Node(None, place, node.child_path(key)))
