"""The built-in data sets. A loader is imported when it is called, so their names cost nothing."""

import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from drtstudy.data.dataset import Dataset


def _loader(place: str, *arguments: object) -> Callable[[], "Dataset"]:
    return lambda: pkgutil.resolve_name(f"{__name__}.{place}")(*arguments)


_BUNDLED = ("digits", "wine", "iris", "breast_cancer")
_UCI = ("ionosphere", "balance_scale", "soybean_small", "soybean_large", "spambase")
LOADERS = {
    **{name: _loader("public:load_bundled", name) for name in _BUNDLED},
    "moons": _loader("public:load_moons"),
    "mnist": _loader("mnist:load_mnist"),
    "usps": _loader("public:load_usps"),
    **{name: _loader("public:load_uci", name) for name in _UCI},
    "yale": _loader("public:load_yale", 32),
    "yale64": _loader("public:load_yale", 64),
    "lfw": _loader("lfw:load_lfw"),
    "banking77": _loader("banking77:load_banking77"),
    "omniglot": _loader("omniglot:load_omniglot"),
}
# These give texts or image files, which are then read as one's own are, under these keys of `data`.
OPTIONS = {
    "banking77": ("backbone", "backbone_revision", "text_prefix"),
    "omniglot": ("backbone", "backbone_revision", "image_size"),
}
