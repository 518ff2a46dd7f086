import shutil
import sys

import numpy as np
import pytest

import drtstudy
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.study.cells import cells_of
from drtstudy.study.parse import read_study
from tests.studies import (
    ROOT,
    assert_same_results,
    load_pyfunc,
    mlflow_runs,
    only,
    run,
    run_tracked,
    write,
)

NETWORK = """
from dataclasses import dataclass
from torch import nn
from drtstudy.plugins import Choices, setting
from parts.layers import block

class Net(nn.Module):
    @dataclass(frozen=True)
    class Settings:
        hidden: int = setting(4, search=Choices([4, 6]), at_least=1)
        normed: bool = True

    def __init__(self, shape, dim, settings):
        super().__init__()
        self.layers = block(shape[0], settings.hidden, settings.normed, dim)

    def forward(self, images):
        return self.layers(images.mul_(2))
"""
LAYERS = """
from torch import nn
def block(channels, width, normed, dim):
    norm = nn.BatchNorm2d(width) if normed else nn.Identity()
    first = nn.Conv2d(channels, width, 3)
    return nn.Sequential(first, norm, nn.Flatten(), nn.Linear(36 * width, dim))
"""


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "docs" / "examples", folder := tmp_path / "project")
    (folder / "parts").mkdir()
    for name, source in (
        ("net.py", NETWORK),
        ("parts/layers.py", LAYERS),
    ):
        (folder / name).write_text(source)
    return folder


@pytest.mark.system
def test_the_docs_example_runs_through_ray_and_reads_back_without_its_source(
    folder, tmp_path, forks
):
    small = ["search.trials=3", "replicates=2", "training.steps=40", "methods.drt.network=net:Net"]
    small += ["splits=1", "search.repeats=1", "stress={}"]
    flags = [part for override in (*small, "resources.workers=1") for part in ("--set", override)]
    # From another folder, so that workers cannot simply import the files.
    done = forks.command("run", folder / "triplet.yaml", *flags, "--out", "ray", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Ray runs" in done.stderr
    in_process = run(folder / "triplet.yaml", tmp_path / "plain", overrides=small)
    shutil.rmtree(folder)
    results = drtstudy.load(tmp_path / "ray")
    assert_same_results(in_process, results)
    assert results.trials[results.trials.method == "triplet"].param_margin.nunique() == 3
    assert results.summary().test_knn_accuracy.min() > 0.8
    assert not {"triplet", "net", "parts"} & set(sys.modules)


def test_an_edit_makes_one_method_stale_and_redo_runs_it_alone(folder):
    methods = {
        "mine": {"objective": "triplet:Triplet"},
        "dml": {},
        "wide": {"objective": "dml", "network": {"kind": "net:Net", "hidden": 3}},
    }
    study, out = (
        write(only(methods=methods, search={"trials": 1}, replicates=1), folder),
        folder / "out",
    )
    run(study, out)
    for file, label, old, new in (
        ("triplet.py", "mine", "1 / mean", "2 / mean"),
        ("parts/layers.py", "wide", "if normed", "if not normed"),
    ):
        before = Ledger.open(out).records.values()
        (folder / file).write_text((folder / file).read_text().replace(old, new))
        with pytest.raises(
            InputError, match=f"the trials of {label} are stale. Add --redo {label}"
        ):
            run(study, out)
        run(study, out, redo=label)
        after = {(r.spec.method, r.spec.phase): r for r in Ledger.open(out).records.values()}
        assert len(after) == len(Ledger.open(out).records) == 6
        for record in before:
            now = after[record.spec.method, record.spec.phase]
            assert (
                (now.id == record.id)
                == (now.losses == record.losses)
                == (record.spec.method != label)
            )


@pytest.mark.system
def test_a_model_with_a_plug_in_network_runs_its_code_only_when_trusted(folder, tmp_path):
    network = {"kind": "net:Net", "normed": False}
    results = run_tracked(
        write(only("mcml", network=network, replicates=1), folder), tmp_path / "out"
    )
    shutil.rmtree(folder)
    with pytest.raises(InputError, match="trust_code=True"):
        drtstudy.load_model(results.model_folder("mcml"))
    x = np.eye(3, 64)
    z = drtstudy.load_model(results.model_folder("mcml"), trust_code=True).transform(x)
    client, (parent,), _ = mlflow_runs(results.folder)
    (logged,) = client.search_logged_models([parent.info.experiment_id])
    np.testing.assert_array_equal(load_pyfunc(logged.artifact_location).predict(x), z)
    assert set(results.trials.param_hidden) <= {4, 6}


def test_a_plug_in_network_can_be_one_point_of_a_grid(folder):
    study = read_study(
        write(only("dml", network={"kind": {"grid": ["linear", "net:Net"]}}), folder)
    )
    assert ["network.hidden" in cell.space for cell in cells_of(study)] == [False, True]


@pytest.mark.parametrize(
    ("old", "new", "changes", "message"),
    [
        ("", "", {"objective": "tripplet:Triplet"}, "there is no tripplet.py in"),
        ("", "", {"objective": "triplet:Tripel"}, "has no attribute 'Tripel'"),
        ("", "", {"objective": "random:Random"}, "cannot be in a module called random"),
        ("", "", {"margn": 1}, "Did you mean margin?"),
        ("", "", {"margin": -1}, "must be a number above 0"),
        (
            "class Triplet(Objective):",
            "class Triplet(Objective)",
            {},
            r"SyntaxError.*triplet\.py, line 6",
        ),
        ("import dataclass", "import dataclas", {}, r"ImportError.*\(triplet\.py:1\)"),
        ("def terms", "def term", {}, "must be a subclass of .* that defines terms"),
        ("margin: float", "margin: dict", {}, "its setting margin must be int, float"),
        ("Range(0.05, 2.0, log=True)", "(0, 1)", {}, "must be a Range or Choices"),
        ("Range(0.05, 2.0", "Range(3, 2.0", {}, "margin: the search has low 3 above high 2"),
        ("Range(0.05, 2.0", "Range(0, 2.0", {}, "must be a number above 0"),
        ("setting(0.3", "setting(-1", {}, "margin: the default is"),
        ("margin: float", "dim: float", {}, "a setting cannot be called dim"),
    ],
)
def test_a_faulty_plug_in_is_named_before_anything_runs(folder, old, new, changes, message):
    (folder / "triplet.py").write_text((folder / "triplet.py").read_text().replace(old, new, 1))
    study = write(only({"mine": {"objective": "triplet:Triplet"} | changes}), folder)
    with pytest.raises(InputError, match=rf"study\.yaml:1: methods\.mine.*{message}"):
        read_study(study)


PROXY = """
import torch
from drtstudy.plugins import Objective

class Proxy(Objective):
    def prepare(self, start):
        self.proxies = torch.nn.Parameter(torch.zeros(start.classes, start.dim))

    def terms(self, z, batch):
        return {"proxy": torch.nn.functional.cross_entropy(z @ self.proxies.T, batch.labels)}

    def classify(self, z):
        return (z @ self.proxies.T).argmax(dim=1)

    def facts(self):
        return {"state": self.proxies.norm()}
"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("", "", None),
        ('{"proxy"', '{"my loss (a)"', "terms() names a term 'my loss (a)'"),
        ("batch.labels)}", "batch.labels).item()}", "terms() must give proxy as a tensor"),
        ('{"proxy": ', "{", "terms() must return a dict"),
        (".argmax(dim=1)", "", "classify() must return one whole number"),
    ],
)
def test_a_plug_in_trains_its_own_parameters_and_its_slips_are_named(tmp_path, old, new, cause):
    (tmp_path / "proxy.py").write_text(PROXY.replace(old, new, 1))
    study = write(
        only({"p": {"objective": "proxy:Proxy"}}, search={"trials": 0}, replicates=1), tmp_path
    )
    (trial,) = run(study, tmp_path / "out").trials.itertuples()
    if cause:
        assert cause in trial.cause
    else:
        assert (trial.state, trial.fact_state > 0, trial.test_head_accuracy > 0.15) == (
            "complete",
            True,
            True,
        )


LEAVING = """
import sys
from drtstudy.plugins import Objective

class Leaves(Objective):
    def terms(self, z, batch):
        sys.exit(0)

class Pulls(Objective):
    def terms(self, z, batch):
        return {"size": z.square().mean()}
"""


def own_study(objective):
    return only(replicates=1, search={"trials": 0}) | {
        "methods": {"own": {"objective": objective}, "raw": {}}
    }


def test_a_plug_in_that_exits_fails_its_own_trial_alone(tmp_path):
    (tmp_path / "leaving.py").write_text(LEAVING)
    trials = run(write(own_study("leaving:Leaves"), tmp_path), tmp_path / "out").trials
    assert dict(zip(trials.method, trials.state, strict=True)) == {
        "own": "failed",
        "raw": "complete",
    }


def test_an_installed_module_is_a_plug_in_whose_edits_show(tmp_path, monkeypatch):
    (site := tmp_path / "site").mkdir()
    (site / "installed_loss.py").write_text(LEAVING)
    monkeypatch.syspath_prepend(site)
    path = write(own_study("installed_loss:Pulls"), tmp_path)
    assert set(run(path, tmp_path / "out").trials.state) == {"complete"}
    (site / "installed_loss.py").write_text(LEAVING + "# edited\n")
    with pytest.raises(InputError, match="another version of the source"):
        run(path, tmp_path / "out")
