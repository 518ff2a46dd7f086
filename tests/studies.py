"""Small studies, and ways to run and compare them."""

import json
import subprocess
import sys
import threading
import time
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import pandas as pd

import drtstudy
from drtstudy.ledger.folder import Ledger
from drtstudy.search.schedule import Schedule
from drtstudy.study.rounds import rounds_of
from drtstudy.tracking.uris import sqlite_uri
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.workspace import make_workspace
from drtstudy.workflows.preparation import prepare
from drtstudy.workflows.request import read_request
from tests.forks import with_mlflow_in_this_process, without_mlflow

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "drtstudy"]
SYSTEM_TEST = threading.Event()  # set while a test with that mark runs


def need_system_mark():
    assert SYSTEM_TEST.is_set(), "this test needs @pytest.mark.system"


def plain(study):
    """One split and one search, with nothing searched or stressed that the study does not ask."""
    sections = {
        "evaluate": {"k": 1},
        "preprocess": {"scale": "auto"},
        "search": {"metric": "accuracy", "trials": 20, "repeats": 1, "startup": 8, "batch": 4},
    }
    merged = {key: usual | (study.get(key) or {}) for key, usual in sections.items()}
    whole = {"splits": "auto", "validation": "holdout", "folds": 5, "stress": {}, "replicates": 10}
    whole |= {"partition": False, "portfolio": "none"}
    return whole | study | merged


def tiny(**changes):
    """Every objective, TPE proposals, full batches and minibatches, and a sweep."""
    study = {
        "name": "tiny",
        "data": {"source": "digits"},
        "methods": ["drt", "dml", "softmax", "mcml", "raw"],
        "train_per_class": 6,
        "dim": 8,
        "network": {"hidden": [16]},
        "training": {"steps": 12, "batch_size": {"choices": [32, "full"]}},
        "search": {"trials": 5, "startup": 2, "batch": 2},
        "replicates": 2,
        "sweeps": {"curve": {"from": "drt", "lambda": {"grid": [0.5, 1.0]}}},
    }
    return plain(study | changes)


def only(*methods, **changes):
    return tiny(**{"methods": list(methods), "sweeps": {}} | changes)


def write(study, folder):
    path = folder / "study.yaml"
    path.write_text(json.dumps(study))
    return path


def words(arguments, report):
    """A report takes seconds, so a run writes one only where a test asks for it."""
    need_system_mark()
    return [
        *COMMAND,
        *map(str, arguments),
        *["--no-report"] * (arguments[0] == "run" and not report),
    ]


def command(*arguments, report=False, **options):
    return subprocess.run(
        words(arguments, report), capture_output=True, text=True, timeout=600, **options
    )


def start(*arguments, report=False, **options):
    return subprocess.Popen(
        words(arguments, report),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def wait_for(condition, process, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def prepared(study):
    return prepare(read_request(study, Path("/nonexistent/study"), []))


def only_rounds(kept):
    """In this context, a schedule runs only the rounds that `kept` takes from a study's."""

    def rounds_to_run(header, records):
        return kept(rounds_of(header.study))

    return mock.patch("drtstudy.search.schedule.rounds_to_run", rounds_to_run)


def without_early_rounds():
    """They cost time, and `test_rounds.py` shows that no final result depends on them."""
    return only_rounds(lambda rounds: [each for each in rounds if not each.provisional])


def last_round(study):
    with only_rounds(lambda rounds: rounds[-1:]):
        return Schedule(prepared(study).ledger)


@without_early_rounds()
def run_in_memory(study, order=None, memory=True):
    """The ledger of a study, with no folder or MLflow. `order` picks which pack ends next."""
    ready = prepared(study)
    ledger, workspace = (
        ready.ledger,
        make_workspace(ready.ledger.header.study, ready.split_datasets),
    )
    schedule, runner, running = Schedule(ledger), TrialRunner(workspace), []
    while schedule.remaining:
        running += iter(schedule.next_pack, None)
        pack = running.pop(order(len(running)) if order else 0)
        outcomes = (runner if memory else TrialRunner(workspace)).run_pack(pack.trials)
        ledger.records |= {outcome.record.spec.key: outcome.record for outcome in outcomes}
        schedule.finished(*pack.trials)
    errors = [record.traceback for record in ledger.records.values() if record.traceback]
    assert not errors, errors[0]
    return ledger


def records_of(study, **options):
    return run_in_memory(study, **options).records


def run(study, out, **options):
    """In this process, without Ray or MLflow. Only under a budget does it run the early rounds."""
    assert "tracking_uri" not in options, "use run_tracked"
    with without_mlflow(), nullcontext() if "budget" in options else without_early_rounds():
        return drtstudy.run(
            study, out, in_process=True, progress=False, **{"report": False} | options
        )


def run_tracked(study, out, **options):
    """The same, with the copy to MLflow."""
    need_system_mark()
    with with_mlflow_in_this_process():
        return drtstudy.run(
            study, out, in_process=True, progress=False, **{"report": False} | options
        )


def essence(records):
    """What must not depend on how a study was run."""
    return {key: (r.spec, r.state, r.measures, r.facts, r.losses) for key, r in records.items()}


def assert_same_results(first, second):
    pd.testing.assert_frame_equal(
        first.trials.drop(columns="seconds"),
        second.trials.drop(columns="seconds"),
        check_exact=True,
    )
    pd.testing.assert_frame_equal(first.summary(), second.summary(), check_exact=True)
    for weights in first.folder.glob("models/*/weights.safetensors"):
        other = second.folder / weights.relative_to(first.folder)
        assert weights.read_bytes() == other.read_bytes()


def mlflow_runs(folder, name="tiny", uri=None):
    """The client, the cells' runs and the trials' runs."""
    from mlflow import MlflowClient

    client = MlflowClient(uri or sqlite_uri(folder / "mlflow.db"))
    runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
    parents = [run for run in runs if run.data.tags["phase"] == "cell"]
    return client, parents, [run for run in runs if "mlflow.parentRunId" in run.data.tags]


def load_pyfunc(location):
    import mlflow.pyfunc

    return mlflow.pyfunc.load_model(location)


def assert_mirrored(folder, name="tiny", uri=None):
    """One ended run for each cell and each trial of the folder, and one model per replicate."""
    ledger, (client, parents, children) = Ledger.open(folder), mlflow_runs(folder, name, uri)
    ours = [r for r in parents + children if r.data.tags["drtstudy.folder"] == ledger.header.id]
    trials = [r.data.tags["drtstudy.trial"] for r in ours if "drtstudy.trial" in r.data.tags]
    assert sorted(trials) == sorted(ledger.records)
    cells = [r.info.run_name for r in ours if r.data.tags["phase"] == "cell"]
    assert sorted(cells) == sorted(drtstudy.load(folder).summary().cell)
    own = f"tags.phase = 'study' AND tags.`drtstudy.folder` = '{ledger.header.id}'"
    (study_run,) = client.search_runs([ours[0].info.experiment_id], own)
    assert {r.info.status for r in (*ours, study_run)} <= {"FINISHED", "FAILED"}
    models = client.search_logged_models([ours[0].info.experiment_id], max_results=1000)
    run_ids = {r.info.run_id for r in ours}
    logged = [f"models:/{m.model_id}" for m in models if m.source_run_id in run_ids]
    assert sorted(logged) == sorted(filter(None, (r.data.tags.get("model_uri") for r in ours)))
    assert len(logged) == len(list(folder.glob("models/*")))
