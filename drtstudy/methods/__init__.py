"""The methods that a study can name. Each file holds one's settings, and how it is fitted."""

import pkgutil

from drtstudy.methods.base import Method
from drtstudy.methods.plugin import Plugin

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
}
METHODS: dict[str, type[Method]] = {
    name: pkgutil.resolve_name(f"{__name__}.{place}") for name, place in _CLASSES.items()
}
DEFAULT_METHODS = ("drt", "dml", "softmax", "mcml", "raw")


def method_class(objective: str) -> type[Method]:
    """For a study file's `objective`: a built-in name, or a plug-in's `module:Class`."""
    return METHODS.get(objective, Plugin)
