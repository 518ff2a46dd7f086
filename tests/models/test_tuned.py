"""Fine-tuning tiny untrained backbones."""

import pickle
import shutil

import numpy as np
import pytest
import torch
import transformers
from sklearn.base import clone

import drtstudy
from drtstudy.inputs.backbones import features, files
from drtstudy.learning.networks import build_network
from drtstudy.study.cells import cells_of
from drtstudy.study.parse import read_study
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.workspace import make_workspace
from tests.own_data import face, faces, questions, tiny_backbone, tiny_text_backbone
from tests.studies import load_pyfunc, mlflow_runs, plain, prepared, run, run_tracked


def tuning(data, method="supcon", layers=1, **changes):
    network, training = {"kind": "backbone", "layers": layers}, {"steps": 6, "lr": 0.01}
    study = {"name": "tiny", "data": data, "network": network, "training": training}
    return plain(study | {"methods": [method], "search": {"trials": 0}, "replicates": 1} | changes)


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    questions().to_csv(folder / "q.csv", index=False)
    return {"source": str(folder / "q.csv"), "backbone": str(tiny_text_backbone(folder / "b"))}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    source, backbone = faces(folder / "f", shots=6), tiny_backbone(folder / "b")
    return {"source": str(source), "backbone": str(backbone)}


def fitted(study):
    """The evaluation of the first cell on its training rows, and its model."""
    ready = prepared(study)
    plan = ready.ledger.header.study
    runner, cell = TrialRunner(make_workspace(plan, ready.split_datasets)), cells_of(plan)[0]
    with runner.isolated(spec := cell.trial(0, "search", 0, cell.start(), 0)):
        trial = runner.trial(spec)
        on = trial.fit(trial.sample)
        return on, on.model


@pytest.mark.parametrize("kind", ["texts", "images"])
@pytest.mark.parametrize("pca", ["none", 4])
def test_it_starts_as_the_frozen_features_which_are_drts_reference(kind, pca, request):
    study = tuning(request.getfixturevalue(kind), "drt", preprocess={"pca": pca})
    on, model = fitted(study | {"training": {"steps": 1, "lr": 1e-12}})
    assert model.stages.tuned.skips
    torch.testing.assert_close(on.points.z, on.pool.inputs.z, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize(("family", "layers"), [("Bert", 1), ("Bert", "all"), ("MPNet", 2)])
def test_it_is_the_librarys_model_with_only_the_last_blocks_changed(
    texts, tmp_path, family, layers
):
    folder = tiny_text_backbone(tmp_path, family)
    study = tuning(texts | {"backbone": str(folder)}, layers=layers, preprocess={"scale": "none"})
    on, model = fitted(study)
    own = {k.removeprefix("blocks."): v for k, v in model.stages.tuned.arrays().items()}
    peer = transformers.AutoModel.from_pretrained(folder)
    blocks = peer.encoder.layer[-3 if layers == "all" else -layers :]
    assert not np.allclose(own["0.output.dense.weight"], blocks[0].output.dense.weight.detach())
    assert sum(v.size for v in own.values()) == sum(p.numel() for p in blocks.parameters())
    blocks.load_state_dict({name: torch.tensor(value) for name, value in own.items()})
    tokenizer, items = transformers.AutoTokenizer.from_pretrained(folder), on.pool.items()
    each = (peer(tokenizer(text, return_tensors="pt").input_ids) for text in items)
    expected = torch.cat([output.last_hidden_state.mean(dim=1) for output in each]).detach()
    torch.testing.assert_close(on.points.z, expected, atol=1e-4, rtol=1e-4)  # by the cache
    np.testing.assert_allclose(model.transform(list(items)), expected, atol=1e-4)
    unchanged = features.features(model.description.intake.backbone, items)
    np.testing.assert_allclose(unchanged, on.pool.inputs.z, atol=1e-5)


def test_frozen_blocks_see_each_item_once_and_change_no_result(texts, tmp_path):
    study = tuning(texts | {"backbone": str(tiny_text_backbone(tmp_path, intermediate_size=24))})
    first, model = fitted(study)
    expected, seen = first.points.z, []
    block = model.stages.tuned.encoder.model.encoder.layer[0]
    with block.register_forward_hook(lambda _, given, __: seen.append(len(given[0]))):
        assert torch.equal(fitted(study)[0].points.z, expected)
    assert seen == [2]  # the check that they can be skipped


def test_blocks_that_hand_on_more_than_their_output_are_not_skipped(texts, tmp_path):
    folder = tiny_text_backbone(tmp_path, "T5", num_layers=3, d_kv=8, d_ff=16)
    on, model = fitted(tuning(texts | {"backbone": str(folder)}))
    assert model.stages.tuned.skips is False
    np.testing.assert_allclose(model.transform(list(on.pool.items())), on.points.z, atol=1e-4)


@pytest.mark.parametrize("method", ["drt", "dml", "softmax", "mcml", "proxy_anchor"])
def test_every_objective_lowers_its_loss(texts, tmp_path, method):
    results = run(tuning(texts, method, training={"steps": 12, "lr": 0.003}, dim=8), tmp_path)
    (record,) = results.view.ledger.records.values()
    total = np.sum([*record.losses.values()], axis=0)
    assert total[-1] < total[0]
    assert results.model(method).transform("my card").shape == (1, 8)


def test_a_worker_needs_neither_the_images_nor_the_backbones_folder(images, tmp_path, monkeypatch):
    own = {key: str(shutil.copytree(path, tmp_path / key)) for key, path in images.items()}
    stress = {"occlusion": 0.5, "attack": {"size": 0.01, "of": "pixels", "rows": 1}}
    ready = prepared(tuning(own | {"image_size": 24}, stress=stress))
    plan = ready.ledger.header.study
    workspace, cell = make_workspace(plan, ready.split_datasets), cells_of(plan)[0]
    spec = cell.trial(0, "replicate", 0, cell.start(), 0)
    here = TrialRunner(workspace).run(spec)
    for path in own.values():
        shutil.rmtree(path)
    monkeypatch.setattr(files, "_folders", {})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other cache"))
    features.encoder_of.cache_clear()
    there = TrialRunner(workspace).run(spec)
    assert (there.record.state, there.record.measures) == ("complete", here.record.measures)
    assert there.model == here.model


def test_a_tuned_model_of_images_takes_images_and_meets_a_stress_later(images, tmp_path):
    run(tuning(images), tmp_path)
    stress = {"noise": [0, 50], "again": {"data": images["source"]}}
    results = run(tuning(images, stress=stress), tmp_path)
    model, found = results.model("supcon"), results.summary().iloc[0]
    pictures = [face(person, shot) for person in range(3) for shot in range(6)]
    right = model.predict(pictures) == np.repeat(["p0", "p1", "p2"], 6)
    assert found.test_again == right.mean() > 0.5
    assert found["test_noise/50"] < found["test_noise/0"] == found.test_accuracy


def test_an_attack_moves_a_tuned_models_own_features(texts, tmp_path):
    stress = {"attack": {"size": [0, 5], "rows": 100}}
    search = {"trials": 0, "metric": "attack/5"}
    found = run(tuning(texts, stress=stress, search=search), tmp_path).summary().iloc[0]
    assert found["test_attack/5"] < found["test_attack/0"] == found.test_accuracy


@pytest.mark.parametrize("kind", ["texts", "images"])
def test_its_estimator_gives_the_studys_model_on_the_same_rows(kind, request, tmp_path):
    results = run(tuning(request.getfixturevalue(kind), dim=4), tmp_path)
    model = results.model("supcon")
    data = drtstudy.load_data(results)
    items = list(data.items[model.training_rows])
    labels = np.array(data.classes)[data.labels[model.training_rows]]
    estimator = clone(results.estimator("supcon")).fit(items, labels)
    estimator = pickle.loads(pickle.dumps(estimator))
    every = list(data.items)
    np.testing.assert_allclose(estimator.transform(every), model.transform(every), atol=1e-3)
    np.testing.assert_array_equal(estimator.predict(every), model.predict(every))


@pytest.mark.system
def test_mlflow_gets_the_weights_only_if_asked_and_an_export_stands_alone(texts, tmp_path):
    folder = shutil.copytree(texts["backbone"], tmp_path / "b")
    study, out = tuning(texts | {"backbone": str(folder)}), tmp_path / "out"
    for asked in (False, True):
        results = run_tracked(study | {"tracking": {"backbone_weights": asked}}, out)
        assert ("model_uri" in mlflow_runs(out)[2][0].data.tags) == asked
    new = questions(9, seed=5).question.tolist()
    expected = results.model("supcon").predict(new).tolist()
    drtstudy.export(out, tmp_path / "model")
    shutil.rmtree(folder)
    served = load_pyfunc(tmp_path / "model")
    assert served.predict(new, params={"output": "class"}).tolist() == expected


def test_fine_tuning_has_defaults_of_its_own():
    grid = {"data": "wine", "methods": ["drt"], "network": {"kind": {"grid": ["mlp", "backbone"]}}}
    usual, tuned = (cell.start() for cell in cells_of(read_study(grid)))
    names = ("training.lr", "training.batch_size", "init_scale")
    assert [(usual[n], tuned[n]) for n in names] == [(1e-3, 1e-4), ("auto", 64), (2, 1)]


def test_what_cannot_be_fine_tuned_is_refused(texts):
    for study, message in (
        (tuning("wine"), r"data\.backbone names none"),
        (tuning(texts, training={"adversarial": 0.2}), r"cannot go with its training\.adversarial"),
    ):
        with pytest.raises(drtstudy.InputError, match=message):
            prepared(study)


def test_the_residual_head_starts_as_the_identity_or_as_principal_components():
    x = torch.randn(30, 6, generator=torch.Generator().manual_seed(0)) * torch.arange(1, 7)
    for dim in (6, 2):
        (network := build_network({"kind": "residual", "hidden": [5]}, (6,), dim)).start_from(x)
        z, spread = network.embed(x), torch.linalg.svdvals(x - x.mean(dim=0))
        torch.testing.assert_close(torch.linalg.svdvals(z - z.mean(dim=0)), spread[:dim])
        assert dim == 2 or torch.equal(z, x)
