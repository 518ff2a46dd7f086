import gc
import socket
import subprocess
import sys
import time
import uuid

import numpy as np
import pandas as pd
import pytest
import sqlalchemy

import drtstudy
from drtstudy.ledger.files import write_atomically
from drtstudy.ledger.folder import Ledger
from tests.studies import assert_mirrored, mlflow_runs, only, run, run_tracked, write
from tests.tracking.servers import PASSWORD

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("server")]


def brief(*methods, **changes):
    return only(*methods, replicates=1, **changes)


def holds_password(folder):
    return any(PASSWORD.encode() in p.read_bytes() for p in folder.rglob("*") if p.is_file())


def add_copies(database, original, count):
    """Each for a record of its own. MLflow's client would need a transaction for every one."""
    engine = sqlalchemy.create_engine(database, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        runs, tags = (
            sqlalchemy.Table(name, sqlalchemy.MetaData(), autoload_with=connection)
            for name in ("runs", "tags")
        )
        row = connection.execute(runs.select().filter_by(run_uuid=original.info.run_id)).one()
        copies = [uuid.uuid4().hex for _ in range(count)]
        connection.execute(runs.insert(), [row._asdict() | {"run_uuid": copy} for copy in copies])
        own_tags = [
            {"run_uuid": copy, "key": key, "value": value}
            for copy in copies
            for key, value in (original.data.tags | {"drtstudy.record": copy}).items()
        ]
        connection.execute(tags.insert(), own_tags)


def test_runs_and_models_reach_a_server_and_credentials_reach_nothing(server, forks, tmp_path):
    uri = server.uri.replace("://", f"://me:{PASSWORD}@")
    study, out = (
        write(brief("drt", name="served", search={"trials": 0}), tmp_path),
        tmp_path / "out",
    )
    flags = ["--out", out, "--in-process", "--tracking-uri", uri]
    done = forks.command("run", study, *flags, cwd=tmp_path, mlflow=True, report=True)
    assert done.returncode == 0, done.stderr
    assert "MLflow is behind" not in done.stderr
    assert PASSWORD not in done.stdout + done.stderr
    assert not holds_password(tmp_path)
    assert list(server.folder.glob("artifacts/*/*/artifacts/report.html"))
    assert not holds_password(server.folder / "artifacts")
    assert_mirrored(out, "served", server.uri)

    children = mlflow_runs(None, "served", server.uri)[2]
    (model,) = (r.data.tags["model_uri"] for r in children if r.info.run_name == "drt replicate 0")
    code = (
        "import sys, mlflow, numpy; mlflow.set_tracking_uri(sys.argv[1]);"
        "numpy.save('z', mlflow.pyfunc.load_model(sys.argv[2]).predict(numpy.eye(64)))"
    )
    subprocess.run([sys.executable, "-c", code, server.uri, model], cwd=tmp_path, check=True)
    expected = drtstudy.load_model(drtstudy.load(out).model_folder("drt")).transform(np.eye(64))
    np.testing.assert_allclose(np.load(tmp_path / "z.npy"), expected, atol=1e-5)


def test_the_database_itself_can_be_the_uri(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plain = server.database.replace("+psycopg2", "")
    with pytest.raises(drtstudy.InputError, match="Correct the user name and password"):
        run_tracked(brief("raw"), tmp_path / "out", tracking_uri=plain.replace(PASSWORD, "wrong"))
    run_tracked(brief("raw", name="direct"), tmp_path / "out", tracking_uri=plain)
    assert_mirrored(tmp_path / "out", "direct", server.uri)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert not holds_password(tmp_path)


def test_a_server_that_comes_back_catches_up_within_the_run(server, tmp_path):
    from drtstudy.tracking.mirror_thread import MirrorThread

    finished = run(brief("lda", "raw", search={"trials": 7}), tmp_path)
    later = {path: path.read_bytes() for path in sorted(tmp_path.glob("trials/*.json"))[:4]}
    for path in later:
        path.unlink()
    mirror = MirrorThread(tmp_path, server.uri)
    while not mlflow_runs(None, uri=server.uri)[2]:
        next(tmp_path.glob("trials/*.json")).touch()  # as if it had just ended
        time.sleep(0.1)
    server.kill()
    for path, content in later.items():
        write_atomically(path, content)
    server.start()
    server.wait()
    mirror.close(hurry=False)
    assert_mirrored(finished.folder, uri=server.uri)


def test_a_run_that_a_repeated_request_created_twice_is_removed(server, tmp_path):
    from drtstudy.tracking.experiment import open_experiment
    from drtstudy.tracking.mirror import Mirror

    run_tracked(brief("raw", name="twins"), tmp_path, tracking_uri=server.uri)
    client, parents, children = mlflow_runs(None, "twins", server.uri)
    for original in (parents[0], children[0]):
        tags = {k: v for k, v in original.data.tags.items() if k != "model_uri"}
        client.create_run(original.info.experiment_id, original.info.start_time, tags)
    ledger = Ledger.open(tmp_path)
    mirror = Mirror(open_experiment(tmp_path, server.uri, "twins"), ledger)
    mirror.finalise()
    assert_mirrored(tmp_path, "twins", server.uri)


def test_a_server_that_never_answers_holds_nothing_up(tmp_path, monkeypatch, capfd):
    for name in ("OPENING_SECONDS", "SILENT_SECONDS"):
        monkeypatch.setattr(f"drtstudy.tracking.mirror_thread.{name}", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        uri = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert run_tracked(brief("raw"), tmp_path, tracking_uri=uri).complete
    assert "MLflow is behind" in capfd.readouterr().err


def test_load_reads_an_experiment_of_more_than_a_thousand_runs(server, tmp_path):
    from drtstudy.tracking.experiment import open_experiment
    from drtstudy.tracking.mirror import Mirror

    local = run_tracked(brief("lda", "raw", name="large"), tmp_path, tracking_uri=server.uri)
    experiment, ledger = open_experiment(tmp_path, server.database, "large"), Ledger.open(tmp_path)
    # Newer than the study's own, so that those are on the second page.
    tags = {"drtstudy.folder": ledger.header.id, "drtstudy.cell": "x", "phase": "search"}
    first = experiment.client.create_run(experiment.id, tags=tags | {"drtstudy.record": "0"})
    add_copies(server.database, first, 999)
    assert len(Mirror(experiment, ledger).children) == 1000 + len(local.trials)
    remote = drtstudy.load(server.uri, "large")
    pd.testing.assert_frame_equal(remote.trials, local.trials)
    pd.testing.assert_frame_equal(remote.summary(), local.summary())
    fetched, own = (r.model_folder("raw") / "weights.safetensors" for r in (remote, local))
    assert fetched.read_bytes() == own.read_bytes()
    del remote
    gc.collect()
    assert not fetched.exists()


def test_load_names_what_it_cannot_find_and_keeps_folders_of_one_name_apart(server, tmp_path):
    folders = [
        run_tracked(brief("raw", name="same", seed=n), tmp_path / str(n), tracking_uri=server.uri)
        for n in (1, 2)
    ]
    secret = server.uri.replace("://", f"://me:{PASSWORD}@")
    for arguments, message in (
        ((secret, "same"), "holds 2 such studies.*folder_id="),
        ((secret, "sane"), "no experiment sane. Did you mean same"),
        ((f"sqlite:///{tmp_path}/none.db",), "no such file"),
    ):
        with pytest.raises(drtstudy.InputError, match=message) as raised:
            drtstudy.load(*arguments)
        assert PASSWORD not in str(raised.value)
    number = mlflow_runs(None, "same", server.uri)[1][0].info.experiment_id
    for local in folders:
        page = f"{server.uri}/#/experiments/{number}/runs"
        remote = drtstudy.load(page, folder_id=local.view.header.id[:8])
        pd.testing.assert_frame_equal(remote.trials, local.trials)
