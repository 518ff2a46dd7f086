"""A bare study file, a dict and `init`'s file are one study."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest

import drtstudy
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.settings.forms import Choices, Fixed
from drtstudy.study.cells import cells_of
from drtstudy.workflows import recommendations
from drtstudy.workflows.preparation import prepare
from drtstudy.workflows.request import read_request
from tests.own_data import birds, call, faces, questions
from tests.studies import ROOT, prepared, run

QUICK = ["methods=[raw]", "search.trials=1", "replicates=1"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def substance(study):
    """All that decides the results."""
    ready = prepared(study)
    study, (split_data,) = ready.ledger.header.study, ready.split_datasets.values()
    (plan,) = study.datasets
    pools = [[rows.tolist() for rows in split.pools().values()] for split in split_data.splits]
    cells = [(cell.id, cell.start()) for cell in cells_of(study)]
    options = dataclasses.replace(study.options, name="")
    return options, study.search, plan.protocol, plan.stresses, plan.data.group, cells, pools


def source_of(kind):
    if kind == "patients":
        birds(90).assign(patient_id=np.arange(90) % 30).to_csv("rows.csv", index=False)
    elif kind == "many rows":
        birds(3200).to_csv("rows.csv", index=False)
    elif kind == "texts":
        questions().to_csv("rows.csv", index=False)
    elif kind == "images":
        return str(faces(Path("faces"), people=10))
    return kind if kind == "wine" else "rows.csv"


@pytest.mark.parametrize("kind", ["wine", "patients", "many rows", "texts", "images"])
def test_a_bare_file_a_dict_and_the_file_of_init_are_one_study(kind, capsys):
    source = source_of(kind)
    Path("bare.yaml").write_text(f"data: {source}")
    status, _, errors = call(capsys, "init", source)
    assert status == 0, errors
    written = substance("study.yaml")
    assert substance("bare.yaml") == written
    assert substance({"data": source}) == written
    assert (written[4] == "patient_id") == (kind == "patients")


def test_the_default_covers_the_luck_of_the_search_and_has_rivals_and_stresses():
    several, one = (prepared({"data": "wine"} | more).ledger.header for more in ({}, {"splits": 1}))
    assert (len(several.data["wine"].pools), several.study.repeats) == (5, 1)
    assert (len(one.data["wine"].pools), one.study.repeats) == (1, 5)
    assert {"svm", "robust-drt"} < set(several.study.labels)
    assert [stress.name for stress in several.study.datasets[0].stresses] == ["attack", "noise"]
    assert (several.study.search.metric, several.study.shown_metric) == (["brier"], "accuracy")


def test_an_empty_section_asks_for_no_stress():
    assert not prepared({"data": "wine", "stress": {}}).ledger.header.study.datasets[0].stresses


def test_set_changes_one_default_method_and_keeps_the_others():
    overrides = ["methods.drt.kappa=3", "methods.svm=", "methods.nca={}"]
    study = prepare(read_request({"data": "iris"}, Path("out"), overrides)).ledger.header.study
    assert study.labels[:3] + study.labels[-2:] == [
        "raw",
        "logistic",
        "extra_trees",
        "ensemble",
        "nca",
    ]
    assert study.datasets[0].methods[study.labels.index("drt")].space["kappa"] == Fixed(3)


@pytest.mark.parametrize(
    ("stated", "setting", "expected"),
    [
        ({}, "preprocess.pca", Fixed(128)),
        ({"network": "lenet"}, "preprocess.pca", Fixed("none")),
        ({"training": {"augment": "affine"}}, "preprocess.pca", Fixed("none")),
        ({"evaluate": {"k": 3}}, "evaluate.rule", Fixed("knn")),
        ({"methods": {"drt": {"evaluate": {"k": 3}}}}, "evaluate.rule", Fixed("knn")),
        ({"network": "lipschitz"}, "evaluate.k", Fixed(1)),
        ({"search": {"metric": "knn_accuracy"}}, "evaluate.rule", Fixed("knn")),
        ({"train_per_class": 2}, "evaluate.k", Choices([1, 3], 1)),
    ],
)
def test_a_default_gives_way_to_a_key_that_it_cannot_go_with(stated, setting, expected):
    x = np.random.default_rng(0).integers(256, size=(120, 24, 24))
    study = {"data": (x, np.arange(120) % 3), "methods": ["drt"]} | stated
    (cell,) = cells_of(prepared(study).ledger.header.study)
    assert cell.space.get(setting) == expected


def test_the_default_methods_are_those_that_can_meet_the_search():
    search = {"metric": ["accuracy", "attack/0.25/certified"]}
    header = prepared({"data": "wine", "network": "lipschitz", "search": search}).ledger.header
    assert "drt" in header.study.labels
    assert "svm" not in header.study.labels


def test_a_bare_file_may_aim_at_any_of_its_default_stresses():
    assert prepared({"data": "digits", "compare": {"stress": "shift/1"}})
    with pytest.raises(InputError, match="cannot be shift/1"):
        prepared({"data": "wine", "compare": {"stress": "shift/1"}})


def test_each_data_set_gets_its_own_defaults_and_all_share_the_more_cautious_search():
    birds(3200).to_csv("many.csv", index=False)
    header = prepared({"datasets": {"iris": {}, "many": {"data": "many.csv"}}}).ledger.header
    assert [plan.protocol.validation for plan in header.study.datasets] == ["cv", "holdout"]
    assert [len(facts.pools) for facts in header.data.values()] == [5, 1]
    assert header.study.repeats == 5


def test_a_folder_keeps_the_defaults_that_it_began_with(monkeypatch):
    run({"data": "iris"}, "out", overrides=QUICK)
    before = Ledger.open("out")
    monkeypatch.setattr(recommendations, "SPLITS", 2)
    monkeypatch.setattr(recommendations, "NOISE", {"size": 3})
    assert len(prepared({"data": "iris"}).split_datasets["iris"].splits) == 2
    run({"data": "iris"}, "out", overrides=QUICK)
    after = Ledger.open("out")
    assert (after.header.study, after.records) == (before.header.study, before.records)


def test_the_file_of_init_continues_the_folder_of_a_bare_file_and_the_reverse(capsys):
    call(capsys, "init", source_of("patients"))
    studies = ["study.yaml", {"data": "rows.csv"}]
    for out, (first, second) in {"one": studies, "other": studies[::-1]}.items():
        keys = list(run(first, out, overrides=QUICK).trials.key)
        assert list(run(second, out, overrides=QUICK).trials.key) == keys


def test_a_folder_of_an_earlier_release_keeps_its_former_defaults_and_scores():
    stored = shutil.copytree(ROOT / "tests/ledger/stored/format-5", "stored")
    study = Path(stored, "study.yaml")
    results = run(study, Path(stored, "folder"), overrides={"replicates": 3})
    (plan,) = results.view.study.datasets
    assert (plan.data.duplicates, plan.stresses, plan.protocol.splits) == (
        "independent",
        [],
        "auto",
    )
    assert results.summary().test_perturbed_accuracy.notna().all()
    assert results.view.header.changes_after_test == ["replicates went from 2 to 3"]
    assert "under_noise" in results.predictions("drt")
    with pytest.raises(InputError, match=r"data\.duplicates = independent, but it is now together"):
        run(study, Path(stored, "folder"), overrides={"data.duplicates": "together"})


def test_the_former_measure_of_noise_is_refused_with_its_replacement():
    with pytest.raises(drtstudy.InputError, match="Write noise/1"):
        prepared({"data": "wine", "compare": {"metric": "perturbed_accuracy"}})
    study = prepared({"data": "wine", "compare": {"metric": "noise/1"}}).ledger.header.study
    assert "perturbed_accuracy" not in study.scored_by
