"""What the driver can feed: its rate, a large cluster, long searches and large folders.

    python benchmarks/driver.py [--only rate|cores|search|folder|packs] [--against CHECKOUT]

With a checkout of another release, the rate and the packs are compared with that one's.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest import mock

import instant
from harness import ROOT, Sheet, fixed, in_new_process

import drtstudy
from drtstudy.ledger.folder import Ledger
from drtstudy.settings.data import DataOptions

CORES = 1000
RAY_CALL_SECONDS = 0.0003  # of the driver's thread, for sending a job and taking its answer


def study_of(cells: int, splits: int, trials: int, replicates: int = 1) -> dict[str, Any]:
    """Every trial goes to a worker by itself, which is the most work for the driver."""
    return fixed(
        {
            "data": {"source": "iris"},
            "splits": splits,
            "dim": 4,
            "network": {"hidden": {"grid": [[8 + number] for number in range(cells)]}},
            "training": {"steps": 25},
            "methods": ["drt"],
            "search": {"trials": trials},
            "replicates": replicates,
            "resources": {"gpu": 0, "pack": 1},
        }
    )


def rate_here(trials: int, pack: int | str) -> list[float]:
    """Trials for each second of the driver's own CPU time, and for each second on the clock."""
    from drtstudy.runners.ray_session import ray_session

    marks = []
    add = Ledger.add

    def marking(ledger: Ledger, outcome: Any) -> None:
        add(ledger, outcome)
        marks.append((time.process_time(), time.monotonic()))
        if len(marks) == trials:  # what follows is the rest of the copy to MLflow
            signal.raise_signal(signal.SIGINT)

    study = study_of(trials // 45, 1, 49)
    study["resources"]["pack"] = pack
    if "duplicates" not in DataOptions.__dataclass_fields__:  # as in 0.4.0
        del study["data"]["duplicates"], study["stress"]
    with (
        tempfile.TemporaryDirectory() as folder,
        ray_session("local", {"worker_process_setup_hook": "instant.install"}),
        mock.patch.object(Ledger, "add", marking),
        suppress(KeyboardInterrupt),
    ):
        drtstudy.run(study, folder, address="auto", progress=False, report=False)
    counted = marks[len(marks) // 10 :]  # by when both workers are up
    return [
        len(counted) / (last - first) for first, last in zip(counted[0], counted[-1], strict=True)
    ]


def packs_here() -> list[float]:
    """Of the default study on one GPU: the packs of the trials that can share one, and all."""
    from drtstudy.ledger.records import Record
    from drtstudy.search.schedule import Schedule
    from drtstudy.workflows.preparation import prepare
    from drtstudy.workflows.request import read_request

    study = {
        "data": "digits",
        "splits": 5,
        "search": {"repeats": 5, "trials": 12},
        "replicates": 10,
    }
    ledger = prepare(read_request(study, Path("never-written"), [])).ledger
    schedule = Schedule(ledger)
    schedule.use_gpus()
    packs = []
    while pack := schedule.next_pack():
        packs.append(pack)
        for spec in pack.trials:
            measures = {f"val_{name}": 0.5 for name in ledger.header.study.scored_by}
            extras = ledger.header.study.datasets[0].extras
            scored = {name: extra.signature for name, extra in extras.items()}
            ledger.records[spec.key] = Record(spec, "complete", 0, 0, measures, scored=scored)
        schedule.finished(*pack.trials)
    networks = [pack for pack in packs if pack.trials[0].config.method.trains_network]
    return [sum(len(p.trials) for p in networks), len(networks), len(packs)]


def of_release(checkout: Path, call: str) -> list[float]:
    code = f"import driver; print(driver.{call})"
    paths = os.pathsep.join([str(checkout.resolve()), str(ROOT / "benchmarks")])
    how: dict[str, Any] = {"env": os.environ | {"PYTHONPATH": paths}, "stdout": subprocess.PIPE}
    done = subprocess.run([sys.executable, "-P", "-c", code], check=True, **how)
    return json.loads(done.stdout.splitlines()[-1])


def rate(sheet: Sheet, against: Path | None) -> None:
    for name, pack in (("in packs", "auto"), ("one by one", 1)):
        own, clock = of_release(ROOT, f"rate_here(4000, {pack!r})")
        detail = f"{clock:.0f} by the clock"
        sheet.note(f"trials for a second of the driver, {name}", f"{own:.0f}", detail)
        if against:
            other, clock = of_release(against, f"rate_here(1000, {pack!r})")
            detail = f"{other:.0f}, and {clock:.0f} by the clock"
            sheet.note("over the other release", f"{own / other:.1f}×", detail)


def packs(sheet: Sheet, against: Path | None) -> None:
    for name, checkout in (("here", ROOT), ("in the other release", against)):
        if checkout:
            trials, networks, every = of_release(checkout, "packs_here()")
            detail = f"for {trials:,} trials, and {every - networks:,} for the other methods"
            sheet.note(f"packs of networks {name}", f"{networks:,}", detail)


def simulated(study: dict[str, Any], folder: Path, *cluster: Any) -> Any:
    """The copy to MLflow runs beside it, and is left unfinished."""
    from simulated_cluster import Cluster

    simulation = Cluster(*cluster)

    def execute(*arguments: Any) -> None:
        simulation.execute(*arguments)
        raise KeyboardInterrupt

    with suppress(KeyboardInterrupt), mock.patch("drtstudy.workflows.run.execute", execute):
        drtstudy.run(study, folder, progress=False, report=False)
    return simulation


def cores(sheet: Sheet, against: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        cluster = CORES, 1.0, RAY_CALL_SECONDS
        found = in_new_process(simulated, study_of(50, 10, 128), Path(folder), *cluster)
    detail = f"{found.in_trials:,.0f} s of trials in {found.seconds:.0f} s"
    busy = found.in_trials / (CORES * found.seconds)
    sheet.note(f"{CORES:,} simulated cores are busy", f"{busy:.0%}", detail)


def seconds_for_each(trials: int) -> float:
    """Of a search in one cell, with its proposals, in this process and without MLflow."""
    instant.install()
    with tempfile.TemporaryDirectory() as folder, mock.patch("drtstudy.workflows.run.start_mirror"):
        drtstudy.run(study_of(1, 1, trials), folder, in_process=True, progress=False, report=False)
        starts = sorted(record.started for record in Ledger.open(folder).records.values())
    return (starts[-1] - starts[0]) / trials


def search(sheet: Sheet, against: Path | None) -> None:
    few, many = (in_new_process(seconds_for_each, trials) for trials in (300, 3000))
    detail = f"{1e3 * many:.1f} ms against {1e3 * few:.1f}"
    sheet.note("each of 3,000 trials in a cell, over 300", f"{many / few:.2f}×", detail)


def command_seconds(trials: int) -> dict[str, float]:
    """`run` continues: it runs the one trial that is missing, and completes the copy to MLflow."""
    with tempfile.TemporaryDirectory() as scratch:
        study, folder = Path(scratch, "study.json"), Path(scratch, "run")
        study.write_text(json.dumps(study_of(10, 1, trials // 10 - 1)))
        simulated(json.loads(study.read_text()), folder, 100, 0.0)
        commands = {"status": [folder], "results": [folder]}
        commands["run"] = [study, "--out", folder, "--no-report", "--in-process"]
        found = {}
        for name, arguments in commands.items():
            if name == "run":
                next(folder.glob("trials/replicate-*.json")).unlink()
            began = time.perf_counter()
            command = [sys.executable, "-m", "drtstudy", name, *arguments]
            subprocess.run(command, check=True, capture_output=True)
            found[name] = time.perf_counter() - began
    return found


def folder(sheet: Sheet, against: Path | None) -> None:
    few, many = (in_new_process(command_seconds, trials) for trials in (10_000, 100_000))
    for name in few:
        detail = f"{many[name]:.1f} s against {few[name]:.1f}"
        work = f"{name}: each of 100,000 trials, over 10,000"
        sheet.note(work, f"{many[name] / few[name] / 10:.2f}×", detail)


def main() -> None:
    parts = {part.__name__: part for part in (rate, cores, search, folder, packs)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    sheet = Sheet()
    for name in [options.only] if options.only else parts:
        parts[name](sheet, options.against)


if __name__ == "__main__":
    main()
