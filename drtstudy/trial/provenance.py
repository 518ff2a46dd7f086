"""Where a trial ran, and with which versions."""

import functools
import os
import platform
from contextlib import suppress
from importlib import metadata

import numpy as np
import torch

import drtstudy


def environment_of(device: str, threads: int) -> dict[str, str]:
    return {
        **_versions(),
        "device": device,
        "threads": str(threads),
        "host": platform.node(),
        "process": str(os.getpid()),
    }


@functools.cache
def _versions() -> dict[str, str]:
    found = {
        "drtstudy": drtstudy.__version__,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
    }
    for name in ("scikit-learn", "ray", "optuna", "mlflow"):
        with suppress(metadata.PackageNotFoundError):  # a worker node need not have them all
            found[name] = metadata.version(name)
    return found
