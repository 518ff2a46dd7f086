"""A Ray cluster on this machine whose nodes have their own network, processes and folders.

The network has no route out. Ray's driver and commands run on the head's host.
"""

import os
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

import psutil

from tests.forks import RAY_DRIVER, Forks
from tests.studies import ROOT, wait_for

AS_ROOT = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
ENTER = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
OWN = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
RAY = [sys.executable, "-u", "-m", "ray.scripts.scripts"]
ADDRESS = "10.77.0.1:6379"


def namespaces_missing():
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        return "needs unshare, nsenter and ip"
    probe = "ip link add type veth && ip link add type bridge && mount -t tmpfs x /mnt"
    tried = subprocess.run(["unshare", *AS_ROOT, *OWN, "sh", "-c", probe], capture_output=True)
    return f"needs namespaces: {tried.stderr.decode().strip()}" if tried.returncode else None


def _holder(command, setup):
    """A process that keeps namespaces open until it is killed, or this one ends."""
    process = subprocess.Popen(
        [*command, "sh", "-ec", f"{setup}; echo ready; exec cat"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    assert process.stdout.readline() == "ready\n"
    return process


class Host:
    def __init__(self, network, name, hidden):
        self.network, self.name, self.ip = network, name, f"10.77.0.{len(network.hosts) + 1}"
        self.log, self.children = network.logs / f"{name}.log", []
        home, mounts = network.scratch / "home", [network.scratch, *hidden]
        setup = [
            f"echo {name} > /proc/sys/kernel/hostname || hostname {name}",
            *(f"mount -t tmpfs own {shlex.quote(str(folder))}" for folder in mounts),
            f"mkdir {home}; echo {{}} > {home}/ray_bootstrap_config.yaml",
        ]
        self.holder = _holder([*network.enter, "unshare", *OWN], "; ".join(setup))
        self.pid = psutil.Process(self.holder.pid).children()[0].pid
        cable = f"ip link add name {name} type veth peer name eth0 netns {self.pid}"
        plug = f"{cable} && ip link set dev {name} master switch up"
        subprocess.run([*network.enter, "sh", "-c", plug], check=True)
        up = f"ip link set lo up; ip addr add {self.ip}/24 dev eth0; ip link set eth0 up"
        assert self.run("sh", "-ec", up).returncode == 0

    def start(self, *command, **options):
        enter = ["nsenter", "-t", str(self.pid), *ENTER, "--net", "--mount", "--uts", "--pid"]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        process = subprocess.Popen(
            [*enter, *map(str, command)], env=self.network.environment, **options
        )
        self.children.append(process)
        return process

    def run(self, *command):
        process = self.start(*command)
        out, errors = process.communicate(timeout=600)
        return subprocess.CompletedProcess(command, process.returncode, out, errors)

    @cached_property
    def drtstudy(self):
        """Runs its commands on this host."""
        return Forks(self.network.logs, RAY_DRIVER, lambda words, **how: self.start(*words, **how))

    def start_ray(self, *flags):
        own = [f"--node-ip-address={self.ip}", "--object-store-memory=300000000"]
        with self.log.open("w") as log:
            ray = self.start(*RAY, "start", "--block", *own, *flags, stdout=log, stderr=log)
        wait_for(lambda: "Ray runtime started" in self.log.read_text(), ray)
        return self

    def received(self):
        """Bytes, over the network."""
        lines = Path(f"/proc/{self.pid}/net/dev").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if "eth0:" in line)

    def pull_the_plug(self):
        self.holder.kill()
        self.holder.communicate()
        for child in self.children:
            child.wait(60)


class Network:
    def __init__(self, logs, hidden):
        """Worker nodes see neither the `hidden` folders nor the package's source."""
        self.logs, self.hidden, self.hosts = logs, [*hidden, ROOT / "drtstudy"], []
        self.scratch = Path(tempfile.mkdtemp(prefix="n", dir="/tmp"))  # each host has its own
        self.environment = {
            **{name: os.environ[name] for name in ("PATH", "PYTHONPATH", "RAY_worker_niceness")},
            # These choose the kernels, and so how a node rounds.
            **{k: v for k, v in os.environ.items() if k.startswith(("OPENBLAS_", "MKL_", "ATEN_"))},
            "HOME": str(self.scratch / "home"),
            "TMPDIR": str(self.scratch),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "disabled://",
            "RAY_health_check_initial_delay_ms": "1000",  # so that a lost node is missed soon
            "RAY_health_check_period_ms": "500",
            "RAY_health_check_timeout_ms": "2000",
        }
        bridge = "ip link add switch type bridge; ip link set switch up"
        self.switch = _holder(["unshare", *AS_ROOT, "--net"], bridge)
        self.enter = ["nsenter", "-t", str(self.switch.pid), *ENTER, "--net"]

    def host(self, name, hidden=()):
        self.hosts.append(Host(self, name, hidden))
        return self.hosts[-1]

    def node(self, name, *flags):
        return self.host(name, self.hidden).start_ray(f"--address={ADDRESS}", *flags)

    def close(self):
        for host in self.hosts:
            if host.holder.returncode is None:
                host.pull_the_plug()
        self.switch.communicate()
        shutil.rmtree(self.scratch)
