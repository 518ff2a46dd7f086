import os
import subprocess
import sys
import zipfile

import pytest

from tests.studies import ROOT


@pytest.mark.system
def test_the_wheel_holds_the_package_and_writes_out_the_quick_start(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        names = set(archive.namelist())
    assert {str(path.relative_to(ROOT)) for path in ROOT.glob("drtstudy/**/*.py")} <= names
    assert {f"drtstudy/examples/{path.name}" for path in ROOT.glob("studies/*.yaml")} <= names
    code = "import drtstudy.cli as cli; print(cli.__file__); cli.main()"
    printed = subprocess.check_output(
        [sys.executable, "-c", code, "example"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    )
    location, _, study = printed.partition("\n")
    assert location.startswith(str(tmp_path))
    assert study == (ROOT / "studies" / "quickstart.yaml").read_text()
