import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import drtstudy
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.study.parse import read_study
from tests.forks import without_mlflow
from tests.own_data import call
from tests.runners.hosts import namespaces_missing
from tests.studies import (
    COMMAND,
    ROOT,
    assert_mirrored,
    assert_same_results,
    command,
    only,
    run,
    tiny,
    wait_for,
    write,
)

pytestmark = pytest.mark.system

ISOLATE = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def test_one_worker_two_workers_and_no_ray_give_identical_results(finished, tmp_path, capfd):
    for workers in (1, 2):  # in one process, as a notebook would
        with without_mlflow() if workers == 1 else nullcontext():
            results = drtstudy.run(
                tiny(resources={"workers": workers}), tmp_path / str(workers), report=False
            )
        assert_same_results(finished, results)
        records = [json.loads(path.read_text()) for path in results.folder.glob("trials/*.json")]
        processes = {record["environment"]["process"] for record in records}
        assert workers <= len(processes) <= workers + 1  # used, and reused
    printed = capfd.readouterr()
    assert printed.out == ""
    ours = r"digits: |.*: 34 trials|Ray runs up to [12] |\d+/\d+ trials of round|Finishing|The l"
    ours += r"|rank  | +\d  (drt|dml|softmax|mcml|raw)  "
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


def test_an_assigned_gpu_is_used_and_a_fault_in_every_trial_stops_the_study(
    forks, tmp_path, capsys
):
    if torch.cuda.is_available():
        pytest.skip("needs a machine without CUDA, so that using the declared GPU fails")
    study, out = write(only("drt", "dml", "raw", search={"trials": 40}), tmp_path), tmp_path / "out"
    declared = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}
    stopped = forks.command("run", study, "--out", out, "--set", "resources.gpu=0.5", env=declared)
    assert stopped.returncode == 1
    assert re.search(r"Stopped early: \d+ trials in a row failed.*CUDA", stopped.stderr)
    assert "cannot be used: torch" in stopped.stderr
    assert "Traceback" not in stopped.stderr
    states = [r.state for r in Ledger.open(out).records.values() if r.spec.method != "raw"]
    assert set(states) == {"failed"}
    assert 8 <= len(states) < 2 * 40  # one worker may fail a whole search while the other starts
    assert "CUDA" in call(capsys, "status", out)[1]

    mended = run(study, out)
    assert list(mended.trials.state) == ["complete"] * 86


@pytest.mark.long
def test_a_batch_on_a_gpu_gets_a_new_process_unless_it_is_brief(monkeypatch):
    from drtstudy.runners.batches import RayBatches

    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')
    study = read_study(only("drt", resources={"gpu": 1}))

    def processes(brief):
        found = batches.map(lambda *_: os.getpid(), None, range(2), gpu=True, brief=brief)
        return len(set(found))

    with ExitStack() as stack:
        batches = RayBatches("local", study, stack)
        assert (processes(brief=False), processes(brief=True)) == (2, 1)


@pytest.fixture(scope="module")
def bare_run(tmp_path_factory):
    """A whole run from a new process, between long and odd folders, under strace if possible."""
    base, trace = tmp_path_factory.mktemp("bare"), tmp_path_factory.mktemp("trace") / "calls"
    home, temporary, out = base / "home", base / ("t" * 120), base / "a b?c%20λ".ljust(120, "o")
    home.mkdir()
    temporary.mkdir()
    study = write(only("raw", resources={"workers": 1}), base)
    # A bare environment: MLflow switches its telemetry off by itself under pytest and in CI.
    bare = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "RAY_worker_niceness")}
    bare |= {"HOME": str(home), "TMPDIR": str(temporary)}
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
    traced = [*ISOLATE, "strace", "-f", "--seccomp-bpf", "-qq", "-e", calls, "-o", trace]
    arguments = [*traced * can_trace(), *COMMAND, "run", study, "--out", out]
    done = subprocess.run(arguments, env=bare, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(home=home, temporary=temporary, out=out, study=study, trace=trace)


def can_trace():
    return all(map(shutil.which, ("unshare", "strace"))) and not (
        subprocess.run([*ISOLATE, "strace", "true"], capture_output=True).returncode
    )


@pytest.mark.xdist_group("bare")
def test_a_study_stays_on_loopback_and_out_of_the_home_folder(bare_run):
    if not can_trace():
        pytest.skip("needs strace, network namespaces and ptrace")
    text, home = bare_run.trace.read_text(), bare_run.home
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', text))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert (bare_run.out / "report.html").exists()
    assert {path.name for path in home.glob("*/*")} <= {"matplotlib"}  # its list of fonts
    assert {path.name for path in home.iterdir()} <= {".cache", ".config"}


@pytest.mark.xdist_group("bare")
def test_long_and_odd_folders_run_on_ray_and_leave_nothing_in_the_temporary_one(bare_run):
    out, temporary = bare_run.out, bare_run.temporary
    assert_mirrored(out)
    assert set(out.parent.iterdir()) == {out, temporary, bare_run.study, bare_run.home}
    assert not [path for path in temporary.iterdir() if path.name.startswith(("drt", "ray"))]


def test_a_signal_inside_rays_start_ends_the_run_as_any_other_does(tmp_path):
    """While its native worker is being built, which once left threads that crashed the exit."""
    code = (
        "import os, threading, drtstudy.cli, drtstudy.runners, tests.forks, ray\n"
        "build = ray._raylet.CoreWorker\n"
        "def signalled(*arguments):\n"
        "    threading.Timer(0.01, os.kill, (os.getpid(), 15)).start()\n"
        "    return build(*arguments)\n"
        "ray._raylet.CoreWorker = signalled\n"
        "with tests.forks.without_mlflow(): drtstudy.cli.main()"
    )
    arguments = ["run", write(only("raw"), tmp_path), "--out", tmp_path / "out"]
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=ROOT, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.splitlines()[-1][:12]) == (130, "Interrupted.")


def test_an_address_with_no_cluster_is_refused(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"Cannot connect to Ray at 127\.0\.0\.1"):
            drtstudy.run(only("raw"), tmp_path, address=f"127.0.0.1:{unused.getsockname()[1]}")
