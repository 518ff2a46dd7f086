"""The commands of docs/tutorial.md, taken from the page and run in order on a small budget."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
import yaml

from tests.own_data import call
from tests.studies import ROOT, wait_for

pytestmark = pytest.mark.system

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)
PORT = "5001"
SMALL = ["splits=1", "replicates=1", "search.trials=0", "training.steps=5"]
CHEAPLY = ["--in-process", "--no-report", *(f"--set={change}" for change in SMALL)]


def command_of(program):
    (text,) = (text for kind, text in BLOCKS if kind == "sh" and text.split()[0] == program)
    return text


def answer_of_the_server():
    """Runs the page's server and request as they stand, but on a free port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve, ask = (shlex.split(command_of(p).replace(PORT, str(port))) for p in ("mlflow", "curl"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "no_proxy": "127.0.0.1"}
    server = subprocess.Popen(serve, env=environment, start_new_session=True)

    def answer():
        return subprocess.run(ask, env=environment, capture_output=True, text=True).stdout

    try:
        return wait_for(answer, server)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def test_the_tutorial_leads_from_a_csv_to_a_served_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, printed = {}, {}
    for kind, text in BLOCKS:
        if kind == "python":
            exec(text, names)
        elif kind == "yaml":
            assert yaml.safe_load(text) == yaml.safe_load(Path("study.yaml").read_bytes())
        elif kind == "sh" and text.split()[0] not in ("mlflow", "curl"):
            program, name, *arguments = shlex.split(text)
            status, printed[name], errors = call(
                capsys, name, *arguments, *CHEAPLY * (name == "run")
            )
            assert (program, status) == ("drtstudy", 0), errors

    assert list(printed) == ["init", "run", "results", "export", "predict", "embed"]
    assert "Validation picks" in printed["run"]
    heading, *classes = printed["predict"].split()
    assert (heading, len(classes), classes[0]) == ("class", 3, "A")
    assert list(names["classes"]) == classes
    assert pd.read_csv("embeddings.csv").to_numpy() == pytest.approx(names["embeddings"], abs=1e-5)

    if not shutil.which("curl"):
        pytest.skip("the last step needs curl")
    assert ("text", f"{answer_of_the_server()}\n") == BLOCKS[-1]
