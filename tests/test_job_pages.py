"""The commands of the manual's job pages, taken from each page and run on a small budget."""

import json
import re
import shlex
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest
from typer.main import get_command

import drtstudy
from drtstudy.cli import app
from tests.forks import without_mlflow
from tests.own_data import call
from tests.studies import ROOT, without_early_rounds

pytestmark = pytest.mark.system

SMALL = ["splits=1", "replicates=1", "search.trials=0", "training.steps=5"]


def cheaply(name, arguments, changes):
    """Further options, which cut a budget to the first round and a study to a few trials."""
    options = ["--budget=0.01s"] if "--budget" in arguments else []
    if name in ("fit", "run"):
        options.append("--in-process")
    if name == "run":
        options += ["--no-report", *(f"--set={change}" for change in (*SMALL, *changes))]
    return options


def blocks_of(page):
    """Each block of code with its language, and the file that the text before it saves it as."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    for prose, language, code in re.findall(r"(.*?)```(\w+)\n(.*?)```", text, re.DOTALL):
        saved = re.search(r"Save\s[^`]*\sas\s`(.+?)`", prose)
        yield language, code, saved and saved[1]


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Does what a page says. Returns what its Python defined, and what each command printed."""
    monkeypatch.chdir(tmp_path)

    def run_command(line, changes):
        _, name, *arguments = shlex.split(line)
        if name == "report" or "--estimate" in arguments:  # slow, and other tests run them
            get_command(app).commands[name].make_context(name, arguments)
            return ""
        rounds = nullcontext() if "--budget" in arguments else without_early_rounds()
        with without_mlflow(), rounds:
            status, output, errors = call(
                capsys, name, *arguments, *cheaply(name, arguments, changes)
            )
        assert status == 0, f"{line}\n{errors}"
        return output

    def follow_page(page, *changes):
        names = {}
        printed = {}
        for language, code, file in blocks_of(page):
            if file:
                Path(file).write_text(code, encoding="utf-8")
            elif language == "python":
                exec(code, names)
            elif language == "sh" and code.startswith("drtstudy"):
                printed |= {line: run_command(line, changes) for line in code.splitlines()}
        return names, printed

    return follow_page


def test_get_a_model(follow):
    import mlflow

    names, printed = follow("fit.md")
    classes = list(names["classes"])
    assert printed["drtstudy predict model new.csv"].split() == ["class", *classes]
    assert pd.read_csv("answers.csv")["class"].tolist() == classes
    assert len(pd.read_csv("embeddings.csv")) == 3

    (curl,) = (code for _, code, _ in blocks_of("fit.md") if code.startswith("curl"))
    request = json.loads(shlex.split(curl)[-1])
    served = mlflow.pyfunc.load_model("model")
    answer = served.predict(pd.DataFrame(request["dataframe_records"]), request["params"])
    assert list(answer) == classes[:1] == ["A"]


def test_label_better(follow):
    names, _ = follow("labelling.md")
    filled = pd.read_csv("filled.csv")
    assert filled.confidence.isna().sum() == 60
    assert (filled.cultivar == names["truth"]).mean() > 0.9
    assert len(pd.read_csv("labels/audit.csv")) == 60


def test_compare_methods_for_a_paper(follow):
    names, printed = follow("compare.md")
    assert names["cells"].state.tolist() == ["done"] * 8
    assert any(r"\toprule" in output for output in printed.values())
    assert Path("differences.pdf").read_bytes().startswith(b"%PDF")


def test_test_robustness(follow):
    follow("robustness.md", "stress.attack.rows=20")
    cells = drtstudy.load("runs/robust").summary()
    assert (cells["test_attack/0.25"] < cells.test_accuracy).tolist() == [True] * 3
    assert Path("model/model.json").exists()


def test_identify(follow):
    names, _ = follow("enrolment.md")
    answers = pd.read_csv("answers.csv")
    members = answers.name.isin(["p40", "p41"])
    assert (answers["class"] == answers.name)[members].mean() > 0.5
    assert answers["class"][~members].isna().mean() > 0.5
    assert names["answers"]["class"].isna().tolist() == answers["class"].isna().tolist()
    assert "p40" not in drtstudy.load_model("smaller-door").classes


def test_extend(follow):
    follow("plugins.md")
    assert all(drtstudy.load(f"runs/{name}").complete for name in ("boosting", "triplet"))
    cells = drtstudy.load("runs/checks").summary()
    assert cells.test_errors.to_numpy() == pytest.approx(1 - cells.test_accuracy.to_numpy())
