"""A real server behind a proxy that is slow, limits the rate, or refuses."""

import itertools
import json
import time

import pytest

import drtstudy
from drtstudy.ledger.folder import Ledger
from tests.studies import assert_mirrored, mlflow_runs, only, run_tracked
from tests.tracking.proxy import proxy

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("server")]


@pytest.fixture
def gate(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")  # the waiting under test is ours
    with proxy(server.port) as state:
        yield state


@pytest.fixture
def name(tmp_path):
    return tmp_path.name


@pytest.fixture
def study(gate, name, tmp_path, capfd):
    def printed(**options):
        run_tracked(only("raw", name=name), tmp_path, tracking_uri=gate.uri, **options)
        return capfd.readouterr().err

    return printed


def refusing(status, word=""):
    return lambda request: status if word in f"{request.command} {request.path}" else None


@pytest.mark.parametrize(
    ("rule", "remedy"),
    [
        (refusing(401), "MLFLOW_TRACKING_TOKEN"),
        (refusing((401, b'{"detail": "no"}')), "MLFLOW_TRACKING_TOKEN"),
        (refusing(403, "POST"), "right to write"),
        (refusing(404), "Check the address"),
        (refusing((200, b"<html>Sign in</html>")), "sign-in page"),
    ],
)
def test_a_refusal_at_the_start_stops_the_run_with_its_remedy(gate, study, tmp_path, rule, remedy):
    gate.rule = rule
    with pytest.raises(drtstudy.InputError, match=remedy):
        study()
    assert not Ledger.open(tmp_path).records


def test_a_token_that_expires_is_reported_once_and_the_next_run_catches_up(
    server, gate, study, name, tmp_path
):
    gate.rule = refusing(401, "log-batch")
    printed = study()
    assert printed.count("MLflow") == printed.count("MLFLOW_TRACKING_TOKEN") == 1
    assert drtstudy.load(tmp_path).complete
    gate.rule = lambda request: None
    assert "MLflow (" not in study()
    assert_mirrored(tmp_path, name, server.uri)


@pytest.mark.parametrize(
    ("rule", "remedy"),
    [
        (refusing(404, "logged-models"), "Upgrade the server to MLflow 3"),
        (refusing(413, "weights.safetensors"), "Raise the size"),
        (refusing(413, "results.zip"), "Raise the size"),
    ],
)
def test_a_part_that_is_refused_is_reported_once_and_the_rest_is_copied(
    server, gate, study, name, tmp_path, rule, remedy
):
    gate.rule = rule
    printed = study()
    assert printed.count(remedy) == 1
    assert "behind" not in printed
    _, parents, children = mlflow_runs(None, name, server.uri)
    assert [run.info.status for run in parents + children] == ["FINISHED"] * 3
    gate.rule = lambda request: None
    study()
    assert_mirrored(tmp_path, name, server.uri)
    assert drtstudy.load(server.uri, name).complete


def test_without_the_right_to_delete_outdated_runs_are_tagged(server, gate, study, name):
    study()
    gate.rule = refusing(403, "delete")
    printed = study(redo=["raw"])
    assert printed.count("lets nothing be deleted") == 1
    assert "behind" not in printed
    children = mlflow_runs(None, name, server.uri)[2]
    assert sorted(r.data.tags.get("superseded", "") for r in children) == ["", "", "true", "true"]


def test_a_rate_limit_and_a_slow_link_are_waited_out(
    server, gate, study, name, tmp_path, monkeypatch
):
    """The copy takes longer than the silence that is allowed, and each stage of it is limited."""
    monkeypatch.setattr("drtstudy.tracking.mirror_thread.SILENT_SECONDS", 3)
    count = itertools.count()
    gate.rule = lambda request: time.sleep(0.02) or (429 if next(count) % 7 > 4 else None)
    printed = study()
    assert printed.count("limits the rate") == 1
    assert "behind" not in printed
    assert "Cannot write" not in printed
    assert_mirrored(tmp_path, name, server.uri)
    uploads = [r for r in gate.passed if r.command == "PUT" and "/models/" in r.path]
    assert len(uploads) == 2 * 8
    assert drtstudy.load(gate.uri, name).complete


def test_load_searches_a_few_experiments_at_a_time(server, gate, study, tmp_path, monkeypatch):
    study()
    client = mlflow_runs(None, "Default", server.uri)[0]
    client.create_experiment("one more")
    monkeypatch.setattr("drtstudy.tracking.fetching.EXPERIMENTS_AT_ONCE", 2)
    too_many = lambda r: "runs/search" in r.path and len(json.loads(r.body)["experiment_ids"]) > 2  # noqa: E731
    gate.rule = lambda request: 400 if too_many(request) else None
    assert drtstudy.load(gate.uri, folder_id=Ledger.open(tmp_path).header.id).complete
