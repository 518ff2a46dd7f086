"""The cluster recipes. Scripts stand in for Slurm's commands and for Python."""

import os
import subprocess

import pytest
import yaml

from tests.studies import ROOT

EXAMPLES = ROOT / "docs/examples"


@pytest.mark.system
@pytest.mark.parametrize(
    ("srun", "nodes_up", "study", "status", "said"),
    [
        ("exit 3", 0, 0, 1, "Ray ended on a node"),
        ("exec sleep 30", 1, 0, 1, "did not start on 2 node(s)"),
        ("exec sleep 30", 2, 7, 7, ""),
        ("exec sleep 30", 2, 0, 0, ""),
    ],
)
def test_the_slurm_job_fails_whenever_ray_or_the_study_does(
    tmp_path, srun, nodes_up, study, status, said
):
    python = f'if [ "$1" = -m ]; then exit {study}; fi; [ "${{4:-0}}" -le {nodes_up} ]'
    for name, body in {"srun": srun, "scontrol": "echo localhost", "python": python}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    slurm = ("JOB_NODELIST", "JOB_NUM_NODES", "CPUS_PER_TASK", "GPUS_PER_TASK")
    variables = {f"SLURM_{name}": "2" for name in slurm} | {"START_SECONDS": "2"}
    variables["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    ended = subprocess.run(
        ["bash", EXAMPLES / "slurm.sh"], env=variables, capture_output=True, text=True, timeout=20
    )
    assert ended.returncode == status
    assert said in ended.stderr


def test_the_ray_job_names_the_tested_ray_and_its_token():
    cluster = yaml.safe_load((EXAMPLES / "rayjob.yaml").read_text())["spec"]["rayClusterSpec"]
    assert f"ray=={cluster['rayVersion']}" in (ROOT / "constraints.txt").read_text().split()
    assert cluster["authOptions"] == {"mode": "token"}
