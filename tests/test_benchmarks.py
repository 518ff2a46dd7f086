import importlib
import subprocess
import sys

import pytest
import torch

from drtstudy.study.cells import cells_of
from drtstudy.study.parse import read_study
from tests.studies import ROOT

ABSENT = "ray mlflow sqlalchemy skops pooch pylatexenc openpyxl arff idx2numpy chardetng_py"


@pytest.mark.system
@pytest.mark.long
def test_the_gpu_script_runs_on_a_machine_without_ray_or_mlflow(tmp_path):
    blocked = f"import sys; sys.modules.update(dict.fromkeys({ABSENT!r}.split()))"
    usual = (ROOT / "tests" / "startup" / "sitecustomize.py").read_text()
    (tmp_path / "sitecustomize.py").write_text(usual + blocked)
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks" / "gpu.py", "--try-out"],
        env={"PYTHONPATH": str(tmp_path), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 passed" in done.stdout
    assert done.stdout.count("×") == 4


@pytest.fixture
def scripts(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    names = {path.stem for path in ROOT.glob("benchmarks/*.py")} - {"gpu"}
    threads = torch.get_num_threads()
    yield {name: importlib.import_module(name) for name in names}
    torch.set_num_threads(threads)


def test_the_drivers_study_has_the_trials_that_it_claims(scripts):
    plan = read_study(scripts["driver"].study_of(10, 1, 49))
    assert len(cells_of(plan)) * (plan.search.trials + plan.options.replicates) == 500


def test_a_race_fails_only_on_different_results(scripts, capsys):
    losses, sheet = scripts["pair_losses"], scripts["harness"].Sheet()
    losses.race(sheet, "hinge", losses.hinge, losses.peer_hinge, 40)
    losses.race(sheet, "MCML", losses.mcml_loss, losses.peer_mcml, 40)
    assert sheet.status == 0
    assert capsys.readouterr().out.count("×") == 2
    losses.race(sheet, "unlike", losses.hinge, losses.peer_mcml, 40)
    assert sheet.status == 1
