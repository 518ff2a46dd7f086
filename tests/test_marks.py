"""What a test without the `system` mark cannot reach, whichever tests ran before it."""

import importlib

import pytest

import drtstudy
from tests.studies import command, only


@pytest.mark.parametrize("name", ["mlflow", "ray", "drtstudy.tracking.mirror_thread"])
def test_it_cannot_import_mlflow_or_ray(name):
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module(name)


def test_its_studies_write_nothing_to_mlflow_and_cannot_start_ray(tmp_path):
    assert drtstudy.run(only("raw"), tmp_path / "a", in_process=True, report=False).complete
    assert not list(tmp_path.glob("a/mlflow*"))
    with pytest.raises(ModuleNotFoundError):
        drtstudy.run(only("raw"), tmp_path / "b")


def test_it_cannot_start_a_command():
    with pytest.raises(AssertionError, match=r"mark\.system"):
        command("--help")
