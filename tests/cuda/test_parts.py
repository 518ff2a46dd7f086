"""What runs on CUDA outside a study's trials: backbones, the graph, estimators and refits."""

from contextlib import ExitStack

import numpy as np
import pytest
import torch

import drtstudy
from drtstudy.inputs.backbones.features import features
from drtstudy.inputs.backbones.files import pin
from drtstudy.learning.graph import Graph
from drtstudy.learning.packs import graphs
from drtstudy.ledger.folder import Ledger
from drtstudy.trial.refit import Refit, refitted
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.workspace import make_workspace
from drtstudy.workflows.refits import Refits
from tests.cuda.test_trials import cells_and_workspace, images, on, replicates
from tests.own_data import faces, tiny_backbone
from tests.studies import only, prepared, run

pytestmark = pytest.mark.cuda


def test_the_neighbour_graph_has_the_cpus_distances(gpu, monkeypatch):
    monkeypatch.setattr("drtstudy.learning.graph.GPU_BLOCK_DISTANCES", 90_000)
    z = torch.randn(700, 16, generator=torch.Generator().manual_seed(0))
    found, expected = Graph.of(z, "cuda"), Graph.of(z)
    torch.testing.assert_close(found.squares, expected.squares, rtol=1e-3, atol=1e-3)
    assert (found.nearest == expected.nearest).float().mean() > 0.99


def test_a_backbone_embeds_images_in_batches_as_the_cpu_does_one_by_one(gpu, tmp_path):
    pytest.importorskip("transformers")
    backbone = pin(str(tiny_backbone(tmp_path)), None, tmp_path)
    paths = sorted(path for path in faces(tmp_path / "faces").rglob("*") if path.is_file())
    found, expected = (features(backbone, paths, device) for device in ("cuda", "cpu"))
    assert np.abs(found - expected).max() < 0.01 * np.abs(expected - expected[0]).max()


def test_a_backbone_is_fine_tuned_and_attacked(gpu, tmp_path):
    pytest.importorskip("transformers")
    source = str(faces(tmp_path / "faces", shots=8))
    (cell,), workspace = cells_and_workspace(
        {"softmax": {"network": {"kind": "backbone"}}},
        data={"source": source, "backbone": str(tiny_backbone(tmp_path))},
        train_per_class="all",
        training={"steps": 8, "batch_size": "full"},
        stress={"attack": {"size": [0.1], "rows": 2}},
    )
    (expected,), (found,) = (on(device, workspace, replicates(cell)) for device in ("cpu", "cuda"))
    (curve,), (expected_curve,) = (own.record.losses.values() for own in (found, expected))
    assert curve[0] == pytest.approx(expected_curve[0], rel=0.02)
    assert curve[-1] < curve[0]


def test_an_estimator_repeats_itself_and_leaves_torch_as_it_was(gpu):
    x, labels = images()
    x = x.reshape(len(x), -1)
    device = f"cuda:{torch.cuda.device_count() - 1}"
    drt = drtstudy.DRT(steps=30, dropout=0.1, device=device, random_state=0)
    first, second = (drt.fit(x[:80], labels[:80]).transform(x) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert not torch.are_deterministic_algorithms_enabled()
    assert torch.cuda.current_device() == 0
    assert gpu is None or set(gpu.seeded) == {1}


def test_a_capture_that_fails_leaves_the_generator_usable(gpu):
    state = torch.ones(3, device="cuda")

    def step():
        return {"read": state * float(state.sum())}  # which no capture allows

    with pytest.warns(RuntimeWarning, match=graphs.NO_GRAPH):
        assert graphs.checked(step, state, graphs.cuda_graph) is step
    assert torch.rand(100, device="cuda").std() > 0


def test_a_study_packs_across_its_splits_and_refits_on_the_gpu(gpu, tmp_path, monkeypatch):
    packs = []
    isolated = TrialRunner.isolated
    monkeypatch.setattr(
        TrialRunner,
        "isolated",
        lambda own, *specs: packs.append((own.device, len(specs))) or isolated(own, *specs),
    )
    search = {"trials": 3, "startup": 2, "batch": 1, "repeats": 2}
    changes = {"splits": 2, "search": search, "resources": {"gpu": 1}, "training": {"steps": 12}}
    study = only("dml", data={"source": "wine"}, **changes)
    assert run(study, tmp_path).complete
    ledger = Ledger.open(tmp_path)
    assert {r.environment["device"] for r in ledger.records.values()} == {"cuda"}

    runner = TrialRunner(make_workspace(ledger.header.study, prepared(study).split_datasets))
    refit = Refit([next(iter(ledger.records.values())).spec], [np.arange(178)])
    model = Refits(ledger.header, runner, None, ExitStack()).model(refitted, refit)
    assert len(model.training_rows) == 178
    assert packs == [("cuda", size) for size in (4, 4, 2, 2, 4, 1)]


def test_the_calls_of_a_step_do_not_grow_with_the_pack(stand_in):
    methods = {"drt": {"isometry": "worst_case", "training": {"batch_size": 32}}}

    def calls(members, steps):
        (cell,), workspace = cells_and_workspace(methods, training={"steps": steps})
        specs = [cell.trial(0, "search", number, cell.start(), 0) for number in range(members)]
        before = stand_in.calls
        on("cuda", workspace, specs)
        return stand_in.calls - before

    few, many = ((calls(members, 70) - calls(members, 50)) / 20 for members in (1, 6))
    assert many < few + 1 < 12


def test_the_stand_in_refuses_what_cuda_refuses(stand_in):
    there = torch.ones(3).to("cuda")
    assert (there * 2).device.type == "cuda"
    assert (there * torch.tensor(2))[torch.tensor([0])].cpu().numpy() == 2
    with pytest.raises(RuntimeError, match="same device"):
        there + torch.ones(3)
    with pytest.raises(TypeError, match="numpy"):
        np.asarray(there[:2])
    with pytest.raises(RuntimeError, match="generator"):
        there.normal_(generator=torch.Generator())
