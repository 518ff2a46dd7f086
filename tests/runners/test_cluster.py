"""A head without CPUs, and nodes that share no network namespace, study, data or source with it."""

import json
import shutil

import numpy as np
import pytest
import torch

import drtstudy
from drtstudy.ledger.folder import Ledger
from tests.own_data import faces, tiny_backbone
from tests.runners.hosts import ADDRESS, RAY, Network, namespaces_missing
from tests.studies import COMMAND, ROOT, assert_same_results, only, run, wait_for, write

MISSING = namespaces_missing()
pytestmark = [
    pytest.mark.system,
    pytest.mark.skipif(bool(MISSING), reason=str(MISSING)),
    pytest.mark.xdist_group("net"),
]

PROBE = """
import os, pathlib, time, torch
from drtstudy.plugins import Objective

class Probe(Objective):
    def terms(self, z, batch):
        return {"spread": (z.std() - 1).square()}

    def facts(self):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "99")
        return {"gpu": float(visible or -1), "flag": float(os.environ.get("FLAG", 0))}

class Greedy(Probe):
    def prepare(self, start):
        import ray
        if ray.get_runtime_context().get_assigned_resources().get("GPU", 0) < 0.5:
            raise torch.OutOfMemoryError("CUDA out of memory")

class Sticky(Probe):
    def prepare(self, start):
        mark = pathlib.Path(os.environ["MARK"])
        if not mark.exists():
            mark.write_text(str(os.getpid()))
        if mark.read_text() == str(os.getpid()):
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
"""
UNTIL_ALONE = """
import time, ray
ray.init("auto")
while sum(node["Alive"] for node in ray.nodes()) > 1:
    time.sleep(0.2)
"""
# On node a, a trial hangs. On b, it waits for a second worker. So each has its part to play.
HELD = """
import os, pathlib, platform, time
from triplet import Triplet

class Held(Triplet):
    def prepare(self, start):
        marks, host = pathlib.Path({marks!r}), platform.node()
        if not (marks / "begun").exists():  # its round has no other trial for a second node
            return (marks / "begun").touch()
        (marks / f"{{host}}-{{os.getpid()}}").touch()
        while host == "a" or (host == "b" and len(list(marks.glob("b-*"))) < 2):
            time.sleep(0.1)
"""


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    return tmp_path_factory.mktemp("head-only")


@pytest.fixture(scope="module")
def network(tmp_path_factory, private):
    network = Network(tmp_path_factory.mktemp("logs"), hidden=[private])
    try:
        network.host("head").start_ray("--head", "--num-cpus=0")
        yield network
    finally:
        network.close()


@pytest.fixture
def head(network):
    return network.hosts[0]


def live_nodes(network):
    return [host for host in network.hosts[1:] if host.holder.returncode is None]


def remove_nodes(network):
    for host in live_nodes(network):
        host.pull_the_plug()
    if network.hosts[1:]:
        assert network.hosts[0].run(COMMAND[0], "-c", UNTIL_ALONE).returncode == 0


@pytest.fixture
def no_node(network):
    remove_nodes(network)


@pytest.fixture
def one_gpu_node(network):
    """That of the test before, if it had one."""
    if [host.name for host in live_nodes(network)] != ["gpus"]:
        remove_nodes(network)
        network.node("gpus", "--num-cpus=2", "--num-gpus=1")


@pytest.fixture
def folder(private, request):
    (path := private / request.node.name[:40]).mkdir()
    return path


def records(out):
    return list(Ledger.open(out).records.values()) if (out / "study.json").exists() else []


def workers(out):
    return {(r.environment["host"], r.environment["process"]) for r in records(out)}


@pytest.mark.usefixtures("no_node")
def test_a_study_waits_for_nodes_outlives_one_and_equals_a_local_run(
    network, head, folder, tmp_path
):
    rng = np.random.default_rng(0)
    y = np.arange(60_000) % 4
    x = rng.normal(size=(len(y), 50)) + y[:, None] / 4
    np.savez(folder / "rows.npz", X=x, y=y)
    shutil.copy(ROOT / "docs" / "examples" / "triplet.py", folder)
    (folder / "held.py").write_text(HELD.format(marks=str(tmp_path)))
    data = {"source": "rows.npz", "test_fraction": 0.005, "validation_fraction": 0.005}
    methods = {"drt": {}, "softmax": {}, "own": {"objective": "held:Held"}, "raw": {}}
    search = {"trials": 5, "startup": 2, "batch": 2}
    study = write(only(methods=methods, data=data, search=search), folder)
    out = folder / "out"
    arguments = ["run", study, "--out", out, "--address", ADDRESS]

    refused = head.drtstudy.command(*arguments)
    assert refused.returncode == 2
    assert "the nodes have 0 CPUs and 0 GPUs" in refused.stderr
    assert "resources.wait=true" in refused.stderr

    driver = head.drtstudy.start(*arguments, "--set", "resources.wait=true")
    wait_for(lambda: "Waiting for a node with 1 CPU" in driver.stderr, driver)
    first = network.node("a", "--num-cpus=1")
    wait_for(lambda: list(tmp_path.glob("a-*")), driver)
    second = network.node("b", "--num-cpus=2")
    for node in (first, second):
        assert node.run("ls", study, ROOT / "drtstudy" / "__init__.py").stdout == ""
    wait_for(lambda: list(tmp_path.glob("b-*")), driver)
    first.pull_the_plug()
    _, errors = driver.communicate(timeout=600)

    assert driver.returncode == 0, errors
    assert sorted(host for host, _ in workers(out)) == ["a", "b", "b"]
    assert x.nbytes < second.received() < 1.5 * x.nbytes  # once, for all its workers and trials
    assert_same_results(run(study, folder / "local"), drtstudy.load(out))


@pytest.mark.usefixtures("one_gpu_node")
def test_gpus_are_shared_enlarged_and_hidden_from_cpu_trials(head, folder, tmp_path):
    (folder / "probe.py").write_text(PROBE)
    methods = {"small": {"objective": "probe:Probe"}, "large": {"objective": "probe:Greedy"}}
    methods |= {"sticky": {"objective": "probe:Sticky"}}
    heavy = {"network": {"kind": "residual"}}  # as any network of unknown cost is
    methods = {name: own | heavy for name, own in methods.items()} | {"raw": {}, "dml": {}}
    study = write(only(methods=methods, search={"trials": 0}, replicates=3, network={}), folder)

    def on_cluster(out, *changes):
        flags = [flag for change in changes for flag in ("--set", change)]
        return head.drtstudy.command(
            "run", study, "--out", folder / out, "--address", "auto", *flags
        )

    done = on_cluster("auto", f"runtime_env.env_vars.MARK={tmp_path / 'mark'}")
    assert done.returncode == 0, done.stderr
    assert (
        "up to 2 trials or packs at once, each on 1 CPU and 0.25 GPU" in done.stderr
    )  # on one GPU
    assert "large ran out of memory, so its cell now gets 1 CPU and 0.5 GPU" in done.stderr
    placed = {
        (r.spec.method, r.state, r.environment["reserved"], r.facts.get("fact_gpu"))
        for r in records(folder / "auto")
    }
    assert "A worker is replaced, and its trials repeated" in done.stderr
    assert "The GPU of gpus cannot be used" in done.stderr or torch.cuda.is_available()
    assert placed == {
        ("raw", "complete", "1 CPU", None),
        ("dml", "complete", "1 CPU", None),
        ("sticky", "complete", "1 CPU and 0.25 GPU", 0),
        ("small", "complete", "1 CPU and 0.25 GPU", 0),
        ("large", "complete", "1 CPU and 0.5 GPU", 0),
    }

    one_cpu = ["resources.gpu=0", "resources.workers=1"]
    small = "methods={small: {objective: 'probe:Probe'}}"
    done = on_cluster("cpu", *one_cpu, small, "runtime_env.env_vars.FLAG=7")
    assert done.returncode == 0, done.stderr
    facts = {(r.facts["fact_gpu"], r.facts["fact_flag"]) for r in records(folder / "cpu")}
    assert facts == {(-1, 7)}
    assert "env_vars" not in (folder / "cpu" / "study.json").read_text()


@pytest.mark.usefixtures("one_gpu_node")
@pytest.mark.long
def test_a_node_without_the_files_embeds_the_images_and_refits(head, folder):
    images = faces(folder / "faces", shots=44)
    data = {"source": str(images), "backbone": str(tiny_backbone(folder))}
    study = write(only("lda", data=data, dim=2, search={"trials": 0}, replicates=1), folder)
    local = run(study, folder / "local")
    out = folder / "out"
    done = head.drtstudy.command("run", study, "--out", out, "--address", "auto")
    assert done.returncode == 0, done.stderr
    assert_same_results(local, drtstudy.load(out))

    flags = ["--refit", "--to", folder / "model", "--address", "auto"]
    done = head.drtstudy.command("export", out, *flags)
    assert done.returncode == 0, done.stderr
    expected = drtstudy.export(local, folder / "expected", refit=True).transform(images)
    np.testing.assert_array_equal(drtstudy.load_model(folder / "model").transform(images), expected)
    tasks = head.run(*RAY, "list", "tasks", "--filter", "name=_on_a_worker", "--format", "json")
    assert [task["state"] for task in json.loads(tasks.stdout)] == ["FINISHED"] * 3


@pytest.mark.usefixtures("one_gpu_node")
@pytest.mark.long
def test_a_job_from_outside_the_cluster_keeps_its_folder_out_of_rays_files(network, head, folder):
    (folder / "job").mkdir()
    (folder / "job" / "probe.py").write_text(PROBE)
    methods = {"probe": {"objective": "probe:Probe"}}
    write(only(methods=methods, search={"trials": 0}, resources={"workers": 1}), folder / "job")

    laptop = network.host("laptop")
    direct = ["run", folder / "job" / "study.yaml", "--out", folder / "direct"]
    refused = laptop.drtstudy.command(*direct, "--address", ADDRESS)
    assert refused.returncode == 2
    assert "this machine is not one of its nodes" in refused.stderr

    def submit(*flags):
        job = [
            "job",
            "submit",
            "--address",
            "http://127.0.0.1:8265",
            "--working-dir",
            folder / "job",
        ]
        return head.run(*RAY, *job, "--", *COMMAND, "run", "study.yaml", "--no-report", *flags)

    refused = submit("--out", "results")
    assert refused.returncode == 1
    assert "lies in this Ray job's temporary folder" in refused.stdout
    done = submit()
    assert done.returncode == 0, done.stdout + done.stderr
    kept = network.scratch / "home" / "drtstudy-runs" / "tiny"
    assert f"{kept}: 2 trials" in done.stdout
    assert "finished, 2 of 2 trials done" in head.drtstudy.command("status", kept).stdout
