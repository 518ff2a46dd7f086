"""Commands in processes of their own, without the seconds that each would spend on imports.

This file runs as a process that imports the libraries once, and then forks for each command.
"""

import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

USUAL_GC_THRESHOLD = 700  # see startup/sitecustomize.py
RAY_DRIVER = ["drtstudy.workflows.run", "drtstudy.runners.on_ray", "sklearn.datasets"]
ANY_RUN = [
    *RAY_DRIVER,
    "drtstudy.runners.in_process",
    "drtstudy.tracking.mirror_thread",
    "mlflow.store.tracking.sqlalchemy_store",
]


def without_mlflow():
    """In this context, a study is not copied to MLflow."""
    return mock.patch("drtstudy.workflows.run.start_mirror")


def with_mlflow_in_this_process():
    """The copy's own process would take seconds to import MLflow for every study."""
    from drtstudy.tracking.mirror_thread import MirrorThread

    class WithoutDeadline(MirrorThread):
        def close(self, hurry, seconds):
            super().close(hurry)

    return mock.patch("drtstudy.workflows.run.start_mirror", WithoutDeadline)


class Forks:
    """`popen` starts the process that forks, and `folder` takes what the commands print."""

    def __init__(self, folder, imports, popen=subprocess.Popen):
        self.folder = folder
        self.parent = popen(
            [sys.executable, "-P", __file__, *imports],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None,
            text=True,
        )

    def ask(self, **request):
        print(json.dumps(request, default=str), file=self.parent.stdin, flush=True)
        return json.loads(self.parent.stdout.readline())

    def start(self, *arguments, mlflow=False, report=False, cwd=".", env=None):
        """`env` holds the variables to add."""
        words = [*arguments, *["--no-report"] * (arguments[0] == "run" and not report)]
        printed = Path(tempfile.mkdtemp(dir=self.folder))
        for name in ("stdout", "stderr"):
            (printed / name).touch()
        how = {"mlflow": mlflow, "cwd": cwd, "env": env or {}, "printed": printed}
        return Fork(self, self.ask(words=[*map(str, words)], **how), printed)

    def command(self, *arguments, **options):
        fork = self.start(*arguments, **options)
        fork.communicate()
        return fork

    def close(self):
        self.parent.communicate(timeout=60)


class Fork:
    """As much of `subprocess.Popen` as the tests use, with the output so far as text."""

    def __init__(self, forks, pid, printed):
        self.forks, self.pid, self.printed, self.returncode = forks, pid, printed, None

    @property
    def stdout(self):
        return (self.printed / "stdout").read_text()

    @property
    def stderr(self):
        return (self.printed / "stderr").read_text()

    def poll(self):
        if self.returncode is None:
            self.returncode = self.forks.ask(poll=self.pid)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            self.forks.ask(signal=number, pid=self.pid)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def communicate(self, timeout=600):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            assert time.monotonic() < deadline, self.stderr
            time.sleep(0.05)
        return self.stdout, self.stderr


def _serve():
    """Returns in each fork, with its request. The parent ends when its input does."""
    running = set()
    for line in sys.stdin:
        request, answer = json.loads(line), None
        if "poll" in request:
            ended, status = os.waitpid(request["poll"], os.WNOHANG)
            running.discard(ended)
            answer = os.waitstatus_to_exitcode(status) if ended else None
        elif "signal" in request:
            os.kill(request["pid"], request["signal"])
        elif answer := os.fork():
            running.add(answer)
        else:
            return request
        print(json.dumps(answer), flush=True)
    for pid in running:
        os.kill(pid, signal.SIGKILL)
    os._exit(0)


def _run(words, mlflow, cwd, env, printed):
    for number, path in enumerate((os.devnull, f"{printed}/stdout", f"{printed}/stderr")):
        with Path(path).open("r+b") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.update(env)
    # A shell starts its background jobs with SIGINT ignored, and children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.set_threshold(USUAL_GC_THRESHOLD)
    if not mlflow:
        without_mlflow().start()
    sys.argv = ["drtstudy", *words]
    importlib.import_module("drtstudy.cli").main()


if __name__ == "__main__":
    for module in sys.argv[1:]:
        importlib.import_module(module)
    gc.collect()
    _run(**_serve())
