import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import drtstudy
from drtstudy.errors import InputError
from drtstudy.runners.resources import allocate
from drtstudy.study.plan import ResourceOptions
from tests.runners.hosts import namespaces_missing
from tests.studies import (
    COMMAND,
    assert_same_results,
    command,
    only,
    run,
    tiny,
    wait_for,
    write,
)


def test_one_worker_two_workers_and_no_ray_give_identical_results(finished, tmp_path, capfd):
    for workers in (1, 2):  # in one process, as a notebook would
        results = drtstudy.run(
            tiny(resources={"workers": workers}), tmp_path / str(workers), report=False
        )
        assert_same_results(finished, results)
        records = [json.loads(path.read_text()) for path in results.folder.glob("trials/*.json")]
        processes = {record["environment"]["process"] for record in records}
        assert workers <= len(processes) <= workers + 1  # used, and reused
    printed = capfd.readouterr()
    assert printed.out == ""
    ours = r"digits: |.*: 34 trials|Ray runs up to [12] |\d+/34 trials, (about|warming)|Finishing"
    assert [line for line in printed.err.splitlines() if not re.match(ours, line)] == []


@pytest.mark.skipif(not namespaces_missing(), reason="test_cluster does this with several nodes")
def test_a_study_runs_on_a_cluster_given_by_address(finished, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    scratch = Path("/tmp", f"drt{secrets.token_hex(3)}")
    environment = os.environ | {
        "HOME": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    arguments = ["start", "--head", "--block", "--include-dashboard=false", "--num-cpus=3"]
    with (tmp_path / "head.log").open("w") as log:
        head = subprocess.Popen(
            [
                sys.executable,
                "-u",
                "-m",
                "ray.scripts.scripts",
                *arguments,
                f"--port={port}",
                f"--temp-dir={scratch}",
            ],
            env=environment,
            stdout=log,
            stderr=log,
        )
    try:
        wait_for(lambda: "Ray runtime started" in (tmp_path / "head.log").read_text(), head)
        study, out = write(tiny(), tmp_path), tmp_path / "out"
        done = command(
            "run", study, "--out", out, "--address", f"127.0.0.1:{port}", env=environment
        )
        assert done.returncode == 0, done.stderr
        assert "up to 3 trials" in done.stderr
        assert_same_results(finished, drtstudy.load(out))
    finally:
        head.terminate()
        head.wait(60)
        shutil.rmtree(scratch, ignore_errors=True)


def test_an_assigned_gpu_is_used_and_a_fault_in_every_trial_stops_the_study(tmp_path):
    if torch.cuda.is_available():
        pytest.skip("needs a machine without CUDA, so that using the declared GPU fails")
    study, out = write(only("drt", "dml", "raw", search={"trials": 40}), tmp_path), tmp_path / "out"
    declared = os.environ | {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}
    stopped = command("run", study, "--out", out, "--set", "resources.gpu=0.5", env=declared)
    assert stopped.returncode == 1
    assert re.search("Stopped early: 8 trials in a row failed.*CUDA", stopped.stderr), (
        stopped.stderr
    )
    assert "Traceback" not in stopped.stderr
    assert list(drtstudy.load(out).trials.state) == ["failed"] * 10
    assert "CUDA" in command("status", out).stdout

    mended = run(study, out)
    assert list(mended.trials.state) == ["complete"] * 86


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_study_stays_on_loopback_and_out_of_the_home_folder(tmp_path):
    isolate = [
        "unshare",
        "--net",
        "--map-root-user",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "-",
    ]
    if (
        not shutil.which("unshare")
        or subprocess.run([*isolate, "strace", "true"], capture_output=True).returncode
    ):
        pytest.skip("needs network namespaces and ptrace")
    home, long_temporary = tmp_path / "home", tmp_path / ("t" * 120)
    home.mkdir()
    long_temporary.mkdir()
    # A bare environment: MLflow switches its telemetry off by itself under pytest and in CI.
    bare = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(long_temporary)}
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
    trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", calls, "-o", tmp_path / "trace"]
    arguments = [*COMMAND, "run", write(only("raw"), tmp_path), "--out", tmp_path / "out"]
    done = subprocess.run(
        [*isolate, *trace, *arguments], env=bare, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    text = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', text))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert (tmp_path / "out" / "report.html").exists()
    assert {path.name for path in home.glob("*/*")} <= {"matplotlib"}  # its list of fonts
    assert {path.name for path in home.iterdir()} <= {".cache", ".config"}


def test_an_address_with_no_cluster_is_refused(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"Cannot connect to Ray at 127\.0\.0\.1"):
            drtstudy.run(only("raw"), tmp_path, address=f"127.0.0.1:{unused.getsockname()[1]}")


@pytest.mark.parametrize(
    ("options", "cuda", "expected"),
    [
        ({}, True, (0.25, 8)),
        ({}, False, (0, 20)),
        ({"gpu": 0.0, "cpu": 3}, True, (0, 6)),
        ({"gpu": 0.4}, True, (0.4, 4)),
    ],
)
def test_trials_are_packed_node_by_node(options, cuda, expected):
    found = allocate(ResourceOptions(**options), [{"CPU": 4}, {"CPU": 16, "GPU": 2}], cuda)
    assert (found.gpu, found.slots) == expected


@pytest.mark.parametrize("options", [{"cpu": 5}, {"gpu": 0.5}])
def test_a_request_that_no_node_can_meet_is_refused(options):
    with pytest.raises(InputError, match="the nodes have 4 CPUs and 0 GPUs"):
        allocate(ResourceOptions(**options), [{"CPU": 4}, {"CPU": 4}], True)
