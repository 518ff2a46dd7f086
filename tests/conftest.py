import os

import numpy as np
import pytest

import drtstudy
import drtstudy.tracking  # switches off Ray's and MLflow's reports before a test imports them
from drtstudy.datasets.downloads import cache_folder
from tests.studies import tiny

for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI"):
    os.environ.pop(name, None)


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Derived features go to a temporary folder, while downloaded data is still found."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRTSTUDY_DATA", str(cache_folder().resolve()))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def same_draws(request):
    """A module's `RNG` gives a test the same numbers, whichever tests ran before it."""
    if generator := getattr(request.module, "RNG", None):
        generator.bit_generator.state = np.random.default_rng(1).bit_generator.state


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The results of the tiny study, run without Ray. Tests must not change its folder."""
    return drtstudy.run(
        tiny(), tmp_path_factory.mktemp("finished"), in_process=True, progress=False, report=False
    )
