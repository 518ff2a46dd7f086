"""A model's folder is whole or absent, whatever stops its writing."""

import os
import resource
import shutil
import signal
import threading
from pathlib import Path

import pytest

from drtstudy import signals
from tests.models.small import classes_of_rows, studied
from tests.own_data import call

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("export")]


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    results = studied(home, {"source": classes_of_rows(3, 20, seed=0)}, {"raw": {}})
    results.model("raw").save(home / "model")
    return {"export": [results.folder], "enrol": [home / "model", "--remove", 0]}


@pytest.mark.parametrize("name", ["export", "enrol"])
@pytest.mark.parametrize("most_bytes", [2000, 15_000], ids=["own files", "MLflow's copy"])
def test_a_disk_without_room_is_named(commands, name, most_bytes, tmp_path, capsys):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, before[1]))
    try:
        status, _, errors = call(capsys, name, *commands[name], "--to", tmp_path / "new" / "m")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (status, errors) == (2, f"Cannot write {tmp_path}/new/m: File too large.\n")
    assert [*tmp_path.iterdir()] == []


@pytest.mark.parametrize("name", ["export", "enrol"])
def test_sigterm_while_it_writes_leaves_nothing(commands, name, tmp_path, capsys, monkeypatch):
    copy = shutil.copyfile

    def terminated(source, target, **options):
        assert signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL, "it would end this process"
        assert tmp_path in Path(target).parents
        os.kill(os.getpid(), signal.SIGTERM)
        return copy(source, target, **options)

    monkeypatch.setattr(shutil, "copyfile", terminated)
    monkeypatch.setattr(signals, "_interrupted", threading.Event())
    assert call(capsys, name, *commands[name], "--to", tmp_path / "m")[0] == 130
    assert [*tmp_path.iterdir()] == []
