import subprocess
import sys

from tests.studies import ROOT

ABSENT = "scipy sklearn pandas ray optuna mlflow yaml safetensors rich typer matplotlib"


def test_the_gpu_script_runs_with_only_torch_and_numpy(tmp_path):
    blocked = f"import sys; sys.modules.update(dict.fromkeys({ABSENT!r}.split()))"
    (tmp_path / "sitecustomize.py").write_text(blocked)
    small = ["--device", "cpu", "--packed", "1", "--steps", "1", "--rows", "20"]
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks" / "gpu.py", *small],
        env={"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert (done.stdout.count("  ok\n"), done.stdout.count("×\n")) == (4, 4)
