"""The goal identify, from `init` to a door."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.spatial.distance import cdist

import drtstudy
from drtstudy.errors import InputError
from drtstudy.measures.episodes import _episodes, admitted_among
from drtstudy.study.cells import cells_of
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.workspace import make_workspace
from drtstudy.workflows.init import propose_study
from tests.own_data import call, face, faces
from tests.studies import prepared, run

QUICK = {
    "methods": ["raw"],
    "splits": 1,
    "replicates": 1,
    "search": {"trials": 0},
    "measures": {"episodes": 20},
    "stress": {},
}


def people(classes, rows=6):
    rng = np.random.default_rng(0)
    y = np.arange(classes).repeat(rows)
    return rng.normal(size=(classes, 12))[y] + rng.normal(size=(len(y), 12)) / 3, y


def study(classes=24, data=None, **changes):
    source = {"source": people(classes)} | (data or {})
    return QUICK | {"goal": "identify", "data": source} | changes


def photographs(folder, persons, shots):
    for person in persons:
        (folder / f"p{person}").mkdir(parents=True)
        for shot in shots:
            face(person, shot).save(folder / f"p{person}" / f"{shot}.png")
    return folder


@pytest.mark.system
def test_commands_alone_give_a_door_that_knows_everyone_and_rejects_strangers(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    faces(tmp_path / "staff", people=14, shots=4)
    assert call(capsys, "init", "staff", "--goal", "identify")[0] == 0
    written = yaml.safe_load((tmp_path / "study.yaml").read_text())
    smaller = {"methods": ["lda"], "measures": written["measures"] | {"episodes": 20}}
    results = run(written | QUICK | smaller | {"stress": {"blur": 1}}, tmp_path / "out")
    shown = call(capsys, "results", results.folder)[1]
    assert "blur/1/admitted" in shown
    assert "members admitted and rightly named under blur/1" in " ".join(shown.split())

    status, out, _ = call(capsys, "export", results.folder, "--to", "model")
    assert status == 0
    assert "knows all 14 classes, from all 56 rows" in out
    assert "is set on 8 classes that its embedding was not trained on" in out
    status, _, err = call(capsys, "export", results.folder, "--to", "refit", "--refit")
    assert status == 2
    assert "only 4 classes that it is not trained on" in err

    def named(model, folder):
        out = call(capsys, "predict", model, folder, "--far", "0.05")[1]
        table = pd.read_csv(io.StringIO(out))
        return (table["class"] == table["file"].str.partition("/")[0]).mean(), table["class"]

    new = photographs(tmp_path / "new", [14, 15], range(4))
    strangers = photographs(tmp_path / "strangers", range(20, 30), range(2))
    call(capsys, "enrol", "model", new, "--to", "door")
    assert named("door", photographs(tmp_path / "members", range(16), [8, 9]))[0] > 0.7
    assert named("door", strangers)[1].notna().mean() <= 0.1
    call(capsys, "enrol", "model", new, "--replace", "--to", "pair")
    assert named("pair", strangers)[1].notna().mean() <= 0.1
    shutil.rmtree("staff")
    assert "knows all 14 classes" in call(capsys, "export", results.folder, "--to", "late")[1]


@pytest.mark.system
@pytest.mark.parametrize(("refit", "unseen"), [(False, 16), (True, 8)])
def test_an_export_sets_its_threshold_only_on_classes_that_it_never_saw(tmp_path, refit, unseen):
    x, y = people(24)
    results = run(study(methods=["lda"], replicates=0), tmp_path / "out")
    model = drtstudy.export(results.folder, tmp_path / "m", refit=refit, data=(x, y))
    assert sorted(model.gallery.rows) == list(range(len(y)))
    assert (model.predict(x) == y).all()
    assert model.threshold(0.05).basis == f"{unseen} classes that its embedding was not trained on"

    new = np.isin(y, np.array(model.description.new_classes, dtype=int))
    other = np.where(new[:, None], -x, x)
    results = run(study(data={"source": (other, y)}, methods=["lda"]), tmp_path / "other")
    same = drtstudy.export(results.folder, tmp_path / "same", refit=refit, data=(other, y))
    np.testing.assert_array_equal(same.transform(x), model.transform(x))


def test_a_bare_study_is_the_one_that_init_writes(tmp_path):
    x, y = people(34, rows=10)
    np.savez(tmp_path / "people.npz", X=x, y=y)
    source = str(tmp_path / "people.npz")
    written = yaml.safe_load(propose_study(source, {}, [], tmp_path, "identify").text)
    written["data"]["source"] = source
    bare = prepared({"data": source, "goal": "identify"}).ledger.header
    whole = prepared(written).ledger.header
    assert [cell.id for cell in cells_of(bare.study)] == [c.id for c in cells_of(whole.study)]
    assert bare.study.measures == whole.study.measures
    assert bare.study.scored_by.keys() == whole.study.scored_by.keys()
    assert bare.data["people"].pools == [{"train": 180, "validation": 80, "test": 80}] * 5
    assert bare.study.search.metric == ["open_set_rate"]
    assert not bare.skipped


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classes": 9}, "needs 10 classes .* but there are 9"),
        ({"data": {"split_by": "row"}}, "split_by is row, but the goal identify"),
        ({"classes": 12, "validation": "cv"}, "would hold out 4"),
        ({"goal": "verify"}, "goal .*identify"),
    ],
)
def test_what_contradicts_the_goal_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        prepared(study(**changes))


def test_a_folder_keeps_its_goal_and_scores_a_later_stress_in_both_ways(tmp_path):
    run(study(), tmp_path)
    with pytest.raises(InputError, match="with the goal identify, but it is now classify"):
        run(study(goal="classify"), tmp_path)
    row = run(study(stress={"noise": [0, 2]}), tmp_path).summary().iloc[0]
    for end in ("", "_ci_low", "_ci_high"):
        assert row[f"test_noise/0/admitted{end}"] == pytest.approx(row[f"test_open_set_rate{end}"])
    assert row["test_noise/2/admitted"] < row["test_noise/2"] - 0.1


def test_a_search_can_aim_at_admitted_members(tmp_path):
    aimed = study(search={"trials": 2, "metric": "missing/0.1/admitted"}, replicates=0)
    x, y = aimed["data"]["source"]
    aimed["data"] = {"source": pd.DataFrame(x).add_prefix("x").assign(label=y)}
    del aimed["stress"]
    assert run(aimed, tmp_path).trials["val_missing/0.1/admitted"].between(0, 1).all()


def test_stressed_queries_meet_clean_examples_and_a_clean_threshold(tmp_path):
    results = run(study(), tmp_path)
    ready = prepared(study())
    spec = next(iter(results.view.ledger.records.values())).spec
    trial = TrialRunner(make_workspace(ready.ledger.header.study, ready.split_datasets)).trial(spec)
    on = trial.fit(trial.sample).on(trial.split.test)
    z = on.points.z.numpy()
    changed = on.points.moved_to(on.points.z + 0.5)
    labels = on.pool.labels
    episodes = _episodes(on.pool)
    impostors = np.sort(np.concatenate([cdist(z[s], z[e]).min(axis=1) for e, _, s in episodes]))
    threshold = impostors[int(0.05 * len(impostors))]
    hits = {}
    for examples, queries, _ in episodes:
        for row, d in zip(queries, cdist(z[queries] + 0.5, z[examples]), strict=True):
            named = labels[examples[d.argmin()]] == labels[row]
            hits.setdefault(row, []).append(named and d.min() < threshold)
    expected = np.mean([np.mean(own) for own in hits.values()])
    assert 0.05 < expected < 0.95
    assert admitted_among(on, changed).value == pytest.approx(expected)
