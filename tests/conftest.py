import gc
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

import drtstudy
import drtstudy.tracking  # switches off Ray's and MLflow's reports before a test imports them
from drtstudy.datasets.downloads import cache_folder
from tests.forks import ANY_RUN, USUAL_GC_THRESHOLD, Forks, without_mlflow
from tests.studies import SYSTEM_TEST, need_system_mark, run, run_tracked, tiny

# With the package's own ways to them, which an earlier system test may have left imported.
SYSTEM_ONLY = [
    "mlflow",
    "ray",
    "drtstudy.runners.batches",
    "drtstudy.runners.on_ray",
    "drtstudy.tracking.experiment",
    "drtstudy.tracking.fetching",
    "drtstudy.tracking.logged_models",
    "drtstudy.tracking.mirror_thread",
    "drtstudy.models.saving",
    "drtstudy.workflows.export",
    "nbclient",
    "playwright.sync_api",
]
LONGEST_GROUPS = ["net", "server", "schedulers"]

for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI"):
    os.environ.pop(name, None)
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, (str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")))
)
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112  (or the other tests starve Ray's workers)


@contextmanager
def system_libraries_hidden():
    with pytest.MonkeyPatch.context() as patch:
        for name in SYSTEM_ONLY:
            patch.setitem(sys.modules, name, None)
        yield


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    """Every module is collected, whichever tests are chosen."""
    with system_libraries_hidden():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Not a fixture, since it must also hold for the fixtures that outlive a test."""
    system = item.get_closest_marker("system")
    gc.set_threshold(USUAL_GC_THRESHOLD if system else 100_000)
    if system:
        SYSTEM_TEST.set()
        try:
            return (yield)
        finally:
            SYSTEM_TEST.clear()
    with without_mlflow(), system_libraries_hidden():
        return (yield)


def pytest_exception_interact(report):
    if "halted; None in sys.modules" in str(report.longrepr):
        advice = "Only a test with @pytest.mark.system may import this, and only once it runs."
        report.sections.append(("system tests", advice))


def pytest_collection_modifyitems(config, items):
    """With several workers the long tests go first, and the short ones even out the end."""

    def turn(item):
        group = item.get_closest_marker("xdist_group")
        longest = bool(group) and group.args[0] in LONGEST_GROUPS
        return not longest, not item.get_closest_marker("system")

    if hasattr(config, "workerinput"):
        items.sort(key=turn)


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
    """The results of the tiny study, without Ray or MLflow. Tests must not change its folder."""
    return run(tiny(), tmp_path_factory.mktemp("finished"))


@pytest.fixture(scope="session")
def _tracked(tmp_path_factory, request):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if hasattr(request.config, "workerinput") else base) / "tracked"
    with FileLock(folder.with_suffix(".lock")):  # the workers share one
        return drtstudy.load(folder) if folder.exists() else run_tracked(tiny(), folder)


@pytest.fixture
def tracked(request):
    """The same as `finished`, with its MLflow database."""
    need_system_mark()
    return request.getfixturevalue("_tracked")


@pytest.fixture(scope="session")
def _forks(tmp_path_factory):
    forks = Forks(tmp_path_factory.mktemp("printed"), ANY_RUN)
    yield forks
    forks.close()


@pytest.fixture
def forks(request):
    """For a command that needs a process of its own, but whose imports are not under test."""
    need_system_mark()
    return request.getfixturevalue("_forks")
