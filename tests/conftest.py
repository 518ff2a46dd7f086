import os

import pytest

import drtstudy
import drtstudy.execution  # switches off Ray's and MLflow's reports before a test imports them
from tests.studies import tiny

for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI"):
    os.environ.pop(name, None)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The results of the tiny study, run without Ray. Tests must not change its folder."""
    return drtstudy.run(
        tiny(), tmp_path_factory.mktemp("finished"), in_process=True, progress=False
    )
