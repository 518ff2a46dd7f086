"""Kills at random moments. For the long form: DRTSTUDY_SOAK=30 pytest -s -k soak"""

import os
import random
import signal
import time
import uuid
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

import drtstudy
from tests.forks import Forks
from tests.studies import assert_mirrored, assert_same_results, run, run_tracked, tiny, write

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("server")]

KILLS = int(os.environ.get("DRTSTUDY_SOAK", 4))
SEED = int(os.environ.get("DRTSTUDY_SOAK_SEED", 0))
TARGETS = ["driver", "worker", "server", "signal"]


class Driver:
    """One `drtstudy run`, and everything that it starts."""

    def __init__(self, forks, study, out, uri):
        self.out, self.mark, self.seen, self.scratch = out, uuid.uuid4().hex, set(), set()
        self.process = forks.start(
            *("run", study, "--out", out, "--tracking-uri", uri),
            report=True,
            mlflow=True,
            env={"SOAK_MARK": self.mark},
        )

    def watch(self, seconds=0.0, trials=0, worker=False):
        """Let the time pass and the trials finish. False if the driver ends first."""
        end, goal = time.monotonic() + seconds, trials and self.done() + trials
        while self.process.poll() is None:
            with suppress(psutil.Error):
                self.seen |= set(psutil.Process(self.process.pid).children(recursive=True))
            self.scratch |= {Path(c[-1]) for c, _ in self.commands() if "cleanup.py" in c[-2]}
            if time.monotonic() >= end and self.done() >= goal and (not worker or self.workers()):
                return True
            assert time.monotonic() < end + 600
            time.sleep(0.1)
        return False

    def done(self):
        return len(list(self.out.glob("trials/*.json")))

    def commands(self):
        for process in self.seen:
            with suppress(psutil.Error):
                if process.is_running() and (words := process.cmdline()):
                    yield ["", *words], process

    def workers(self):
        return [process for words, process in self.commands() if "ray::Worker" in words[1]]

    def left_behind(self):
        found = {process for _, process in self.commands()}
        for process in psutil.process_iter():  # also those that began since the last look
            with suppress(psutil.Error):
                if process.environ().get("SOAK_MARK") == self.mark:
                    found.add(process)
        return [*found, *(folder for folder in self.scratch if folder.exists())]

    def end(self):
        _, errors = self.process.communicate(timeout=300)
        deadline = time.monotonic() + 20  # by themselves, Ray's agents would stay for a minute
        while left := self.left_behind():
            assert time.monotonic() < deadline, left
            time.sleep(0.2)
        assert "Traceback" not in errors, errors
        return self.process.returncode, errors


@pytest.fixture
def drivers(request, tmp_path_factory):
    """In the long form a driver does its own imports, so that kills also land among those."""
    if "DRTSTUDY_SOAK" in os.environ:
        with closing(Forks(tmp_path_factory.mktemp("printed"), ["drtstudy.cli"])) as forks:
            yield forks
    else:
        yield request.getfixturevalue("forks")


def strike(target, driver, server, rng):
    if target == "server":
        server.kill()
        server.start()
    elif target == "worker":
        rng.choice(driver.workers()).kill()
    else:
        stops = [signal.SIGKILL] if target == "driver" else [signal.SIGINT, signal.SIGTERM]
        driver.process.send_signal(rng.choice(stops))
        status, errors = driver.end()
        assert status in (0, 130, -9, -signal.SIGINT, -signal.SIGTERM), errors


def test_a_soak_of_kills_ends_as_an_unbroken_run_with_nothing_left_behind(
    server, drivers, tmp_path
):
    rng, landed, rounds = random.Random(SEED), Counter(), 0
    plan = [TARGETS[number % len(TARGETS)] for number in range(KILLS)]
    rng.shuffle(plan)
    size = {"search": {"trials": 8, "startup": 2, "batch": 2}, "training": {"steps": 40}}
    size |= {} if "DRTSTUDY_SOAK" in os.environ else {"replicates": 1}
    unbroken = run(tiny(**size), tmp_path / "unbroken")
    while plan:  # a study that outruns the kills is checked, and another begins
        name = f"soak-{(rounds := rounds + 1)}"
        study, out = write(tiny(name=name, **size), tmp_path), tmp_path / name
        driver = Driver(drivers, study, out, server.uri)
        try:
            while plan:
                early = rng.random() < 0.3  # in start-up, or whatever else is going on
                if not (early or driver.watch(trials=rng.randint(1, 6))):
                    break
                delay = rng.uniform(0, 12 if early else 0.5)
                if not driver.watch(delay, worker=plan[-1] == "worker"):
                    break
                with suppress(psutil.NoSuchProcess, IndexError):  # the worker left by itself
                    strike(plan[-1], driver, server, rng)
                    landed[plan.pop()] += 1
                if driver.process.returncode is not None:
                    driver = Driver(drivers, study, out, server.uri)
            driver.watch(trials=10**6)
            status, errors = driver.end()
        finally:
            driver.process.kill()
        assert status == 0, errors
        server.wait()
        if "MLflow is behind" in errors:
            run_tracked(study, out, tracking_uri=server.uri)
        assert_same_results(unbroken, drtstudy.load(out))
        assert_mirrored(out, name, server.uri)
    print(
        f"\n{landed.total()} kills in {rounds} studies of {len(unbroken.trials)} trials: {landed}"
    )
