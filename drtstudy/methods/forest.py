"""A random forest, by scikit-learn."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any, Literal

from drtstudy.lazy import np
from drtstudy.methods.classifier import Fitted, WeightedClassifier
from drtstudy.seeds import seed_for
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Choices, Range

HELD_SHARES = 2**25


@dataclass(frozen=True)
class Forest(WeightedClassifier):
    trees: int = setting(100, at_least=1, at_most=10_000, doc="The number of trees.")
    max_features: float | Literal["sqrt", "log2"] = setting(
        "sqrt",
        search=Choices(["sqrt", "log2"]),
        above=0,
        at_most=1,
        doc="The features that each split tries: a share of them, or a function of their number.",
    )
    min_samples_leaf: int = setting(
        1, search=Range(1, 8, log=True), at_least=1, doc="The fewest training rows in a leaf."
    )

    @property
    def draws(self) -> bool:
        return True

    @property
    def linear(self) -> bool:
        return False

    def arrays(self, x: np.ndarray, labels: np.ndarray, seed: int) -> Fitted:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            self.trees,
            max_features=self.max_features,
            min_samples_leaf=self.min_samples_leaf,
            class_weight=self.weights,
            random_state=seed_for(seed, "weights"),
            warm_start=True,
        )
        # scikit-learn keeps a share of every class in every node, so few trees are held at a time.
        at_once = max(1, HELD_SHARES // (2 * len(x) * (labels.max() + 1)))
        trees: list[dict[str, np.ndarray]] = []
        while len(trees) < self.trees:
            forest.set_params(n_estimators=min(len(trees) + at_once, self.trees))
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The number of unique classes")
                warnings.filterwarnings("ignore", "class_weight presets")  # the rows are the same
                forest.fit(x, labels)
            for grown in forest.estimators_[len(trees) :]:
                trees.append(_nodes(grown.tree_))
                del grown.tree_
        roots = np.cumsum([0, *(len(tree["0.feature"]) for tree in trees[:-1])])
        mixed = max(tree["0.shares"].shape[1] for tree in trees)
        for tree, root in zip(trees, roots, strict=True):
            tree["0.branches"] += root
            for name in ("0.classes", "0.shares"):
                tree[name] = np.pad(tree[name], [(0, 0), (0, mixed - tree[name].shape[1])])
        arrays = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
        sizes = {"trees": self.trees, "nodes": len(arrays["0.feature"]), "mixed": mixed}
        return {"kind": "trees"} | sizes, arrays | {"0.roots": roots}


def _nodes(tree: Any) -> dict[str, np.ndarray]:
    """Only a leaf keeps shares, and only those of the classes that it has."""
    branches = np.column_stack([tree.children_left, tree.children_right])
    is_leaf = tree.children_left < 0
    values = tree.value[:, 0]
    present = np.flatnonzero((values > 0) & is_leaf[:, None])
    node, label = np.divmod(present, values.shape[1])
    slot = np.arange(len(node)) - np.searchsorted(node, node)
    classes = np.zeros((tree.node_count, slot.max() + 1), np.int32)
    shares = np.zeros(classes.shape, np.float32)
    classes[node, slot] = label
    shares[node, slot] = values[node, label]
    return {
        "0.feature": tree.feature.clip(0),
        "0.threshold": tree.threshold.copy(),  # a view would keep the whole tree alive
        "0.branches": np.where(branches < 0, np.arange(len(branches))[:, None], branches),
        "0.classes": classes,
        "0.shares": shares,
    }
