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
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            trees = [each.tree_ for each in forest.fit(x, labels).estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        mixed = max(int((t.value[t.children_left < 0] > 0).sum(axis=2).max()) for t in trees)
        each = [_nodes(tree, root, mixed) for tree, root in zip(trees, roots, strict=True)]
        arrays = {name: np.concatenate([nodes[name] for nodes in each]) for name in each[0]}
        sizes = {"trees": self.trees, "nodes": len(arrays["0.feature"]), "mixed": mixed}
        return {"kind": "trees"} | sizes, arrays | {"0.roots": roots}


def _nodes(tree: Any, root: int, mixed: int) -> dict[str, np.ndarray]:
    """A node keeps only its `mixed` commonest classes, which for a leaf are all that it has."""
    branches, shares = np.column_stack([tree.children_left, tree.children_right]), tree.value[:, 0]
    classes = np.argsort(-shares, axis=1, stable=True)[:, :mixed]
    return {
        "0.feature": tree.feature.clip(0),
        "0.threshold": tree.threshold,
        "0.branches": root + np.where(branches < 0, np.arange(len(branches))[:, None], branches),
        "0.classes": classes,
        "0.shares": np.take_along_axis(shares, classes, axis=1),
    }
