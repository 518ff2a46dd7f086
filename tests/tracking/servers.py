"""A real PostgreSQL, and a real `mlflow server` on it, both on loopback."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.studies import wait_for

PASSWORD = "hunter2"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def answers(uri):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        direct.open(f"{uri}/api/2.0/mlflow/experiments/get?experiment_id=0", timeout=60)
    except OSError:
        return False
    return True


@contextmanager
def postgresql():
    """Yields the URI of an empty database."""
    debian = os.pathsep.join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    if not (initdb := shutil.which("initdb", path=f"{debian}{os.pathsep}{os.environ['PATH']}")):
        pytest.skip("needs PostgreSQL's server")
    programs, port = Path(initdb).resolve().parent, free_port()
    user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None  # it refuses root
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "password").write_text(PASSWORD)
        os.chown(folder, user or -1, -1)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        create = ["-D", "data", "-U", "me", "--pwfile=password", "-A", "md5", "-E", "UTF8", "-N"]
        subprocess.run([initdb, *create, "--no-locale"], check=True, **options)
        listen = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", folder, "-F"]
        server = subprocess.Popen(
            [programs / "postgres", *listen], stderr=subprocess.STDOUT, **options
        )
        try:
            ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_for(lambda: subprocess.run(ready).returncode == 0, server)
            yield f"postgresql+psycopg2://me:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            server.send_signal(signal.SIGINT)
            server.wait(60)


class TrackingServer:
    """It keeps the artifacts itself, so a client needs no access to their folder."""

    def __init__(self, database, folder):
        self.database, self.folder, self.port = database, folder, free_port()
        self.uri = f"http://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        flags = [
            *("--backend-store-uri", self.database),
            *("--artifacts-destination", self.folder / "artifacts"),
            *("--host", "127.0.0.1", "--port", str(self.port), "--workers", "1"),
        ]
        with (self.folder / "server.log").open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "mlflow", "server", *flags],
                env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait(self):
        wait_for(lambda: answers(self.uri), self.process)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
