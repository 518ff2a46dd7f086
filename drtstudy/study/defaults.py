"""Fills in the keys that a study file leaves out, from defaults that suit its data."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, TypeAlias

from drtstudy.methods.rival import ESTIMATOR
from drtstudy.study.document import Node, from_python

Defaults: TypeAlias = dict[str, Any]
"""For one data set, laid out as a study file is."""

OF_THE_STUDY = (
    "methods",
    "search",
    "replicates",
    "first_replicates",
    "measures",
)  # which all data sets share
CLASSIFIERS = ("logistic", "svm", "extra_trees", "nearest_mean")
WITH_UNLABELLED = ("spread", "prototypes", "drt-self", "softmax-self")
METHODS: Defaults = {
    "raw": {},
    **{name: {} for name in CLASSIFIERS},
    "lda": {},
    "drt": {},
    "robust-drt": {"objective": "drt", "isometry": "worst_case"},
    "dml": {},
    "softmax": {},
    "mcml": {},
    "spread": {},
    "prototypes": {},
    "drt-self": {"objective": "drt", "self_training": 1},
    "softmax-self": {"objective": "softmax", "self_training": 1},
    "ensemble": {},
}
ATTACK, NOISE = {"size": 0.25, "rows": 200}, {"size": [0.5, 1, 2]}
# They stand in while the data is unread, so that a file may refer to them.
BEFORE_THE_DATA: Defaults = {
    "methods": METHODS,
    "stress": {"attack": ATTACK, "noise": NOISE},
    "search": {"repeats": 1},  # the least, so that no study is taken for too large
}
_BY_INPUT_TYPE = ("missing", "blur", "shift", "occlusion", "typos", "dropped_words")
_SECTIONS = ("data", "search", "measures", "preprocess", "network", "training", "evaluate")


def fill_in(root: Node, defaults: Sequence[Defaults] | None) -> None:
    """`defaults` has an entry for each data set, in the file's order."""
    owners = list(root.section("datasets").entries().values()) or [root]
    defaults = defaults or [_stand_ins(root)] * len(owners)
    for owner, own in zip(owners, defaults, strict=True):
        _fill(owner, {key: own[key] for key in own if key not in OF_THE_STUDY}, root)
    shared = defaults[0]
    names = (key for key in OF_THE_STUDY if key in shared and key != "methods")
    _fill(root, {key: shared[key] for key in names}, root)
    _fill_methods(root, shared["methods"])


def _stand_ins(root: Node) -> Defaults:
    """With any stress that the file aims at, and that the data may bring as a default."""
    search, compare = root.section("search"), root.section("compare")
    nodes = [search.section("metric"), compare.section("metric"), compare.section("stress")]
    listed = (node.value if isinstance(node.value, list) else [node] for node in nodes)
    stresses = dict(BEFORE_THE_DATA["stress"])
    for target in chain.from_iterable(listed):
        kind, _, size = str(target.value).removesuffix("/admitted").partition("/")
        if kind in _BY_INPUT_TYPE and size:
            sizes = stresses.get(kind, [])
            stresses[kind] = sizes if size in sizes else [*sizes, size]
    return BEFORE_THE_DATA | {"stress": stresses}


def _fill(owner: Node, defaults: Defaults, inherited: Node) -> None:
    for key, value in defaults.items():
        entry = owner.section(key)
        if key in _SECTIONS:
            _fill(entry, value, inherited.section(key))
        elif entry.value is None and inherited.section(key).value is None:
            entry = from_python(value, Node(None, entry.place, entry.path, default=True))
        owner.value = owner.entries() | {key: entry}


def _fill_methods(root: Node, defaults: Defaults) -> None:
    section = root.section("methods")
    methods = section.entries()
    if section.value is None or section.default:  # then `--set` alone has touched it
        methods = {label: section.section(label) for label in defaults} | methods
        emptied = (label for label, entry in section.entries().items() if entry.value is None)
        for label in METHODS.keys() & emptied:
            del methods[label]
    for label, entry in methods.items():
        if entry.section("objective").value is None and ESTIMATOR not in entry.entries():
            _fill(entry, (METHODS | defaults).get(label, {}), entry)
    section.value = methods
    root.value = root.entries() | {"methods": section}
