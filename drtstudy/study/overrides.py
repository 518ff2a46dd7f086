"""Shorthands in a study file, and changes made to it by `--set`."""

from drtstudy.errors import InputError
from drtstudy.study.document import Node, from_text

_SHORTHANDS = {"data": "source", "network": "kind"}


def expand_shorthands(root: Node) -> None:
    """Write out `data: digits`, `network: lenet` and `methods: [drt, raw]`."""
    root.value = root.entries()
    methods = root.section("methods")
    datasets = root.section("datasets")
    for listing in (methods, datasets):
        if isinstance(listing.value, list):
            listing.value = _by_label(listing, listing.value)
    for owner in (root, *methods.entries().values(), *datasets.entries().values()):
        for section, key in _SHORTHANDS.items():
            found = owner.value.get(section) if isinstance(owner.value, dict) else None
            if found and isinstance(found.value, str):
                found.value = {key: Node(found.value, found.place, found.child_path(key))}


def _by_label(listing: Node, items: list[Node]) -> dict[str, Node]:
    entries: dict[str, Node] = {}
    for item in items:
        named = {item.value: Node(None, item.place)} if isinstance(item.value, str) else None
        for label, node in (named or item.entries()).items():
            node.path = listing.child_path(label)
            if label in entries:
                raise node.error("is repeated. Keep one.")
            entries[label] = node
    return entries


def apply_override(root: Node, assignment: str) -> None:
    """Carry out one `a.b=value`. The YAML value replaces what stood there; none removes it."""
    path, equals, text = assignment.partition("=")
    place = f"--set {path}"
    parts = path.strip().split(".")
    if not equals or not all(parts):
        raise InputError(f"{place}: write KEY=VALUE, as in --set search.trials=5.")
    node = root
    while True:
        if not isinstance(node.value, dict):
            node.value = {}
            node.default = node.path == "methods"  # a change to one keeps the other default ones
        # A label may hold dots, so the longest key that already exists wins.
        starts = (".".join(parts[:n]) for n in range(len(parts), 0, -1))
        key = next((start for start in starts if start in node.value), parts[0])
        parts = parts[key.count(".") + 1 :]
        if not parts:
            existed = key in node.value
            node.value[key] = from_text(text, place, node.child_path(key), numbered=False)
            if not text.strip() and existed:  # an unknown key stays, to be reported
                del node.value[key]
            return
        node = node.value.setdefault(key, Node(None, place, node.child_path(key)))
