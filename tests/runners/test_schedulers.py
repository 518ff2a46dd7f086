"""Ray's real autoscaler and a real Slurm, each on hosts with namespaces of their own."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from importlib.metadata import distribution
from pathlib import Path

import pytest

import drtstudy
from tests.runners.hosts import ADDRESS, Network, namespaces_missing
from tests.runners.test_cluster import records
from tests.studies import COMMAND, ROOT, assert_same_results, only, run, wait_for, write

MISSING = namespaces_missing()
pytestmark = [
    pytest.mark.system,
    pytest.mark.long,
    pytest.mark.skipif(bool(MISSING), reason=str(MISSING)),
    pytest.mark.xdist_group("schedulers"),
]

HEAD_ID = "f" * 51 + "00000"  # as the provider of fake nodes expects
COMMANDS = ["setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray"]
AUTOSCALER = {
    "cluster_name": "fake",
    "max_workers": 2,
    "idle_timeout_minutes": 0.05,
    "provider": {
        "type": "fake_multinode",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
        "head_node_id": HEAD_ID,
    },
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "worker": {
            "resources": {"CPU": 1, "object_store_memory": 10**8},
            "node_config": {},
            "max_workers": 2,
        },
    },
    "head_node_type": "ray.head.default",
    "auth": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    **{f"{kind}_commands": [] for kind in COMMANDS},
}
# Notes how many worker nodes are alive, whenever that changes.
COUNT_NODES = """
import sys, time, ray
ray.init(sys.argv[1], logging_level="ERROR", log_to_driver=False)
before = None
while True:
    if (alive := sum(node["Alive"] for node in ray.nodes()) - 1) != before:
        with open(sys.argv[2], "a") as counts:
            print(before := alive, end=" ", file=counts)
    time.sleep(0.2)
"""
# Its trials wait until two nodes hold one. Under FATAL, one of them then ends its own node.
MEETING = """
import os, pathlib, time
from triplet import Triplet

class Meeting(Triplet):
    def prepare(self, start):
        marks = pathlib.Path(os.environ.get("MARKS", "none"))
        if not marks.exists() or (marks / "done").exists():
            return
        if not (marks / "begun").exists():  # its round has no trial for a second node
            return (marks / "begun").touch()
        import psutil, ray
        node = ray.get_runtime_context().get_node_id()
        (marks / f"node-{node}").touch()
        while len(nodes := sorted(marks.glob("node-*"))) < 2:
            time.sleep(0.1)
        if "FATAL" in os.environ and nodes[0].name.endswith(node):
            (marks / "done").touch()
            next(p for p in psutil.Process().parents() if p.name() == "raylet").kill()
            time.sleep(60)
"""
SLURM = """
ClusterName=test
SlurmctldHost=a
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
GresTypes=gpu
MailProg=/bin/true
KillWait=2
StateSaveLocation={own}
SlurmdSpoolDir={own}
SlurmctldPidFile={own}/slurmctld.pid
SlurmdPidFile={own}/slurmd.pid
SlurmdParameters=config_overrides
NodeName=a,b CPUs=1 Gres=gpu:1
PartitionName=all Nodes=a,b Default=YES
"""


@pytest.fixture
def network(tmp_path):
    (tmp_path / "marks").mkdir()
    with closing(Network(tmp_path, hidden=[])) as network:
        network.environment["MARKS"] = str(tmp_path / "marks")
        yield network


@pytest.fixture
def study(tmp_path):
    shutil.copy(ROOT / "docs/examples/triplet.py", tmp_path)
    (tmp_path / "meeting.py").write_text(MEETING)
    return write(only(methods={"own": {"objective": "meeting:Meeting"}}), tmp_path)


def test_the_autoscaler_grows_from_no_worker_outlives_a_node_and_shrinks(network, study, tmp_path):
    (tmp_path / "cluster.json").write_text(json.dumps(AUTOSCALER))
    network.environment |= {
        "FATAL": "1",
        "RAY_SCHEDULER_EVENTS": "0",
        "RAY_FAKE_CLUSTER": "1",
        "RAY_enable_autoscaler_v2": "1",
        "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    }
    flags = ["--head", "--num-cpus=0", "--include-dashboard=false"]
    head = network.host("head")
    # Ray's wheel lacks the file of the provider's defaults. Only this host sees the mended folder.
    provider = Path(distribution("ray").locate_file("ray/autoscaler/_private/fake_multi_node"))
    mended = shutil.copytree(provider, tmp_path / "provider")
    shutil.copy(tmp_path / "cluster.json", mended / "example.yaml")
    assert head.run("mount", "--bind", mended, provider).returncode == 0
    head.start_ray(*flags, f"--autoscaling-config={tmp_path}/cluster.json")
    counts = tmp_path / "counts"
    counter = head.start(COMMAND[0], "-c", COUNT_NODES, ADDRESS, counts, stdout=subprocess.DEVNULL)
    wait_for(counts.exists, counter)

    changes = ["--set", "resources.wait=true"]
    done = head.drtstudy.command(
        "run", study, "--out", tmp_path / "out", "--address", ADDRESS, *changes
    )

    assert done.returncode == 0, done.stderr
    assert "Waiting for a node with 1 CPU" in done.stderr
    assert (tmp_path / "marks" / "done").exists()
    assert_same_results(run(study, tmp_path / "local"), drtstudy.load(tmp_path / "out"))
    wait_for(lambda: counts.read_text().endswith(" 0 "), counter)
    history = counts.read_text().split()
    assert (history[0], max(history)) == ("0", "2")


@pytest.mark.skipif(not shutil.which("slurmctld"), reason="needs Slurm")
@pytest.mark.skipif(os.geteuid() != 0, reason="Slurm's daemons need root")
def test_the_slurm_script_runs_a_study_on_two_nodes_and_leaves_them_free(network, study, tmp_path):
    (tmp_path / "slurm.conf").write_text(SLURM.format(own=network.scratch))
    (tmp_path / "gres.conf").write_text("Name=gpu File=/dev/zero")
    (tmp_path / "hosts").write_text("127.0.0.1 localhost\n10.77.0.1 a\n10.77.0.2 b\n")
    network.environment |= {
        "SLURM_CONF": str(tmp_path / "slurm.conf"),
        "PATH": os.pathsep.join([str(Path(COMMAND[0]).parent), os.environ["PATH"]]),
    }
    hosts = [network.host(name) for name in "ab"]
    with (tmp_path / "slurm.log").open("w") as log:
        for host in hosts:
            assert host.run("mount", "--bind", tmp_path / "hosts", "/etc/hosts").returncode == 0
            host.start("slurmd", "-D", stdout=log, stderr=log)
        controller = hosts[0].start("slurmctld", "-D", stdout=log, stderr=log)

    def states():
        return hosts[0].run("sinfo", "--Node", "--noheader", "--format=%T").stdout.split()

    wait_for(lambda: states() == ["idle", "idle"], controller, 60)
    smaller = ["--nodes=2", "--cpus-per-task=1", f"--chdir={tmp_path}", "--output=job.log"]
    job = hosts[0].run("sbatch", "--wait", *smaller, ROOT / "docs/examples/slurm.sh")

    printed = (tmp_path / "job.log").read_text()
    assert job.returncode == 0, job.stderr + printed
    assert "Ray runs up to 2 trials or packs at once, each on 1 CPU and 0.25 GPU" in printed
    out = tmp_path / "runs" / "study"
    assert {record.environment["host"] for record in records(out)} == {"a", "b"}
    assert_same_results(run(study, tmp_path / "local"), drtstudy.load(out))
    wait_for(lambda: states() == ["idle", "idle"], controller, 60)
    for host in hosts:  # on which nothing reaps the dead
        processes = map(str.split, host.run("ps", "-eo", "stat=,comm=").stdout.splitlines())
        assert "raylet" not in [name for state, name, *_ in processes if "Z" not in state]
