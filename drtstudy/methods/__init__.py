"""The methods that a study can name. Each file holds one's settings, and how it is fitted."""

import pkgutil

from drtstudy.methods.base import Method
from drtstudy.methods.plugin import Plugin
from drtstudy.methods.pml import NamedLoss, loss_named
from drtstudy.methods.rival import ESTIMATOR, Rival
from drtstudy.settings.declare import is_reference

_CLASSES = {
    "drt": "drt:Drt",
    "dml": "dml:Dml",
    "softmax": "softmax:Softmax",
    "mcml": "mcml:Mcml",
    "raw": "raw:Raw",
    "pca": "pca:Pca",
    "lda": "lda:Lda",
    "nca": "nca:Nca",
    "xing": "xing:Xing",
    "logistic": "logistic:Logistic",
    "svm": "svm:Svm",
    "forest": "forest:Forest",
    "extra_trees": "forest:ExtraTrees",
    "boosting": "boosting:Boosting",
    "nearest_mean": "nearest_mean:NearestMean",
    "spread": "spread:Spread",
    "prototypes": "prototypes:Prototypes",
    "ensemble": "ensemble:Ensemble",
    "supcon": "pml_losses:SupCon",
    "arcface": "pml_losses:ArcFace",
    "triplet": "pml_losses:Triplet",
    "multi_similarity": "pml_losses:MultiSimilarity",
    "proxy_anchor": "pml_losses:ProxyAnchor",
}
METHODS: dict[str, type[Method]] = {
    name: pkgutil.resolve_name(f"{__name__}.{place}") for name, place in _CLASSES.items()
}


def method_class(objective: str) -> type[Method]:
    """For a study file's `objective`: a built-in name, a library's loss or a plug-in."""
    if objective == ESTIMATOR:
        return Rival
    return METHODS.get(objective) or (NamedLoss if loss_named(objective) else Plugin)


def is_plugin(objective: str) -> bool:
    return is_reference(objective) and method_class(objective) is Plugin
