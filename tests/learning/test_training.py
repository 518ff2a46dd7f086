import math
from functools import partial

import pytest
import torch
from scipy import stats
from torch import nn
from torch.overrides import TorchFunctionMode

from drtstudy.errors import DivergedError
from drtstudy.learning.batches import Batch, Sample, batches
from drtstudy.learning.devices import full_precision
from drtstudy.learning.history import LossHistory
from drtstudy.learning.networks import Network, build_network
from drtstudy.learning.regularisers import disturb
from drtstudy.learning.training import Training, descend, fit
from drtstudy.methods import METHODS
from drtstudy.plugins import Objective
from drtstudy.settings.shared import IMAGE_NETWORKS, TrainingSettings

CPU = torch.device("cpu")
Y = torch.arange(48) % 3
X = torch.randn(48, 256, generator=torch.Generator().manual_seed(0)) + 0.1 * Y[:, None]
every_objective = pytest.mark.parametrize("name", ["drt", "dml", "softmax", "mcml"])


def parts(name, kind="mlp", activation="relu", **settings):
    torch.manual_seed(0)
    network = build_network(
        {"kind": kind, "hidden": [32], "activation": activation}, (1, 16, 16), 8
    )
    return network, METHODS[name](**settings).objective()


@every_objective
@pytest.mark.parametrize("batch_size", ["full", 24])
@pytest.mark.parametrize(
    "shape", [("linear", "relu"), ("mlp", "relu"), ("mlp", "tanh"), ("lenet", "relu")]
)
def test_training_separates_the_classes(name, batch_size, shape):
    network, objective = parts(name, *shape)
    settings = TrainingSettings(steps=80, lr=5e-3, weight_decay=0, batch_size=batch_size)

    def nearest_is_classmate():
        z = network.embed(X)
        return (Y[torch.cdist(z, z).fill_diagonal_(torch.inf).argmin(dim=1)] == Y).float().mean()

    assert nearest_is_classmate() < 0.7
    curves = fit(network, objective, X, Y, settings, 0, CPU)
    assert nearest_is_classmate() > 0.9
    assert (curves.steps[0], curves.steps[-1]) == (0, 79)
    assert all(len(values) == len(curves.steps) for values in curves.terms.values())


@pytest.mark.parametrize(
    ("name", "setting", "unit"),
    [
        ("drt", "init_scale", torch.pdist(X).mean()),
        ("dml", "init_scale", torch.pdist(X).mean()),
        ("softmax", "init_distance", 1),
        ("mcml", "init_distance", 1),
    ],
)
def test_the_untrained_embedding_has_the_size_asked_for(name, setting, unit):
    network, objective = parts(name, **{setting: 2.5})
    fit(network, objective, X, Y, TrainingSettings(steps=1, lr=1e-12), 0, CPU)
    assert torch.pdist(network.embed(X)).mean() / unit == pytest.approx(2.5, rel=1e-4)


@every_objective
@pytest.mark.parametrize("lr", [1e4, 1e30])
def test_a_wild_learning_rate_is_reported_as_divergence(name, lr):
    with pytest.raises(DivergedError):
        fit(*parts(name), X, Y, TrainingSettings(steps=30, lr=lr), 0, CPU)


@pytest.mark.parametrize(("kind", "side"), IMAGE_NETWORKS.items())
def test_warps_noise_and_dropout_stay_on_the_device(kind, side):
    settings = TrainingSettings(steps=2, augment="handwriting", input_noise=0.1)
    network = build_network({"kind": kind}, (1, side, side), 8, dropout=0.5).to("meta")
    source = batches(torch.empty(48, side * side, device="meta"), Y, None, 16, 0)
    disturbed = partial(disturb, shape=(1, side, side), spread=1.0, settings=settings)
    steps = list(descend(network, parts("mcml")[1], source, settings, disturbed))
    assert [terms["kl"].is_meta for terms in steps] == [True, True]


def test_the_papers_solver_is_plain_descent_from_gaussian_weights():
    def after(steps, step_size):
        network, objective = parts("drt", "linear")
        settings = TrainingSettings("descent", steps, step_size=step_size)
        fit(network, objective, X, Y, settings, 0, CPU)
        return network, objective

    network, objective = after(1, 1e-30)
    weight = network.layers[1].weight
    assert stats.kstest(weight.detach().flatten() * 16, "norm").pvalue > 0.01
    for _ in range(3):
        loss = sum(objective.terms(network(X), Batch(X, Y, objective.neighbours)).values())
        weight.data -= 1e-3 * torch.autograd.grad(loss, weight)[0]
    torch.testing.assert_close(after(3, 1e-3)[0].layers[1].weight, weight)


@pytest.mark.parametrize(("steps", "converged"), [(25, 0), (5000, 1)])
def test_descent_stops_once_the_loss_is_stable_and_says_whether_it_was(steps, converged):
    curves = fit(
        *parts("drt", "linear"), X, Y, TrainingSettings("descent", steps, step_size=3e-4), 0, CPU
    )
    assert curves.facts["converged"] == converged
    assert (curves.facts["iterations"] < steps) == converged
    assert curves.steps[-1] == curves.facts["iterations"] - 1


def test_descent_that_has_barely_moved_is_not_stable():
    settings = TrainingSettings("descent", 60, step_size=1e-7)
    assert fit(*parts("drt", "linear"), X, Y, settings, 0, CPU).facts["converged"] == 0


def test_descent_that_swings_above_its_start_has_diverged():
    with pytest.raises(DivergedError, match="lower step_size"):
        fit(*parts("drt", "linear"), X, Y, TrainingSettings("descent", 300, step_size=1.0), 0, CPU)


@pytest.mark.parametrize("augment", ["affine", "elastic", "both"])
def test_warps_move_each_image_a_little_and_in_its_own_way(augment):
    rows, columns = torch.meshgrid(torch.arange(24.0), torch.arange(32.0), indexing="ij")
    coordinates = torch.stack([rows, columns]).flatten().repeat(200, 1)  # a pixel says where it was

    def moved(strength):
        torch.manual_seed(0)
        settings = TrainingSettings(augment=augment, augment_strength=strength)
        return (disturb(coordinates, (2, 24, 32), 1.0, settings) - coordinates).abs()

    assert moved(1e-6).max() < 1e-3
    assert 0.4 < moved(1).mean() < moved(2).mean() < 4
    assert len(moved(1).sum(dim=1).unique()) == 200


def test_input_noise_is_in_units_of_the_spread():
    torch.manual_seed(0)
    noise = disturb(X, (256,), 3.0, TrainingSettings(input_noise=0.5)) - X
    assert noise.std() == pytest.approx(1.5, rel=0.03)


def test_handwriting_makes_strokes_thicker_and_thinner_within_the_images_own_range():
    bars = torch.full((300, 28, 28), -0.5)
    bars[:, :, 13:15], bars[0] = 3.0, 7.0

    def ink(augment):
        torch.manual_seed(0)  # so that both take the same warps
        changed = disturb(bars.flatten(1), (1, 28, 28), 1.0, TrainingSettings(augment=augment))
        torch.testing.assert_close(changed[0], bars[0].flatten())  # a blank image stays as it is
        torch.testing.assert_close(changed[1:], changed[1:].clamp(-0.5, 3.0))
        return (changed[1:] + 0.5).sum(dim=1)

    share = ink("handwriting") / ink("both")
    assert share.quantile(0.1) < 1 < 1.5 < share.quantile(0.9) < 2.5


def test_a_convnet_starts_at_the_size_that_training_sees_and_embeds_rows_independently():
    x = 40 * torch.randn(48, 1, 24, 24, generator=torch.Generator().manual_seed(0)) + 100
    network = build_network({"kind": "convnet"}, (1, 24, 24), 8)
    objective = parts("mcml", init_distance=2.5)[1]
    fit(network, objective, x, Y, TrainingSettings(steps=1, lr=1e-12), 0, CPU)
    x = x.flatten(1)
    torch.testing.assert_close(network.embed(x[:1]), network.embed(x)[:1])
    assert torch.pdist(network.train()(x)).mean().item() == pytest.approx(2.5, rel=0.05)


def test_looking_at_a_convnet_in_training_leaves_its_normalisation_alone():
    x = torch.randn(48, 1, 24, 24, generator=torch.Generator().manual_seed(0))

    def trained(shares):
        objective, network = (
            parts("mcml")[1],
            build_network({"kind": "convnet"}, (1, 24, 24), 8, 0.5),
        )
        sample, settings = Sample(x.flatten(1), Y, x.shape[1:]), TrainingSettings(steps=4)
        training = Training(network, objective, sample, settings, 0, CPU)
        for step in training.checkpoints(shares):
            assert step == 2
            network.embed(torch.randn(48, 24 * 24))  # which also draws random numbers
        training.finish()
        return network.state_dict()

    torch.testing.assert_close(trained([0.5]), trained([]), rtol=0, atol=0)


@pytest.mark.parametrize("batch_size", ["full", 24])
def test_the_network_may_take_tokens_while_drt_keeps_the_distances_of_other_features(batch_size):
    tokens = torch.arange(48)[:, None]
    reference = torch.randn(48, 3, generator=torch.Generator().manual_seed(0))
    torch.manual_seed(0)
    network, objective = Network([nn.EmbeddingBag(48, 8)]), METHODS["drt"](lam=0.0).objective()
    settings = TrainingSettings(steps=300, lr=0.05, weight_decay=0, batch_size=batch_size)
    training = Training(network, objective, Sample(tokens, Y, (1,), reference), settings, 0, CPU)
    first, second = objective.neighbours.first, objective.neighbours.second

    def distortion():
        z = network.embed(tokens)
        d, d0 = ((rows[first] - rows[second]).norm(dim=1) for rows in (z, reference))
        return (d - d0).abs().mean() / d0.mean()

    assert distortion() > 1
    training.finish()
    assert distortion() < 0.1


def test_an_objective_is_in_eval_mode_at_a_checkpoint_and_at_the_end_only():
    class Watched(Objective):
        def terms(self, z, batch):
            modes.append(self.training)
            return {"spread": (z.std() - 1).square()}

    modes, objective, sample = [], Watched(None), Sample(X, Y, (256,))
    training = Training(parts("drt")[0], objective, sample, TrainingSettings(steps=4), 0, CPU)
    for _ in training.checkpoints([0.5, 0.5, 0.99]):  # two that coincide, and one too late
        modes.append(objective.training)
    training.finish()
    assert [*modes, objective.training] == [True, True, False, False, True, True, False]


def test_a_built_in_objectives_own_layer_is_trained():
    network, objective = parts("softmax")
    training = Training(network, objective, Sample(X, Y, (256,)), TrainingSettings(steps=2), 0, CPU)
    before = objective.head.weight.clone()
    training.finish()
    assert not torch.equal(objective.head.weight, before)


def test_lenet_is_the_network_of_the_paper():
    ours = build_network({"kind": "lenet"}, (1, 28, 28), 128)
    paper = nn.Sequential(
        *(nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(20, 50, 5), nn.MaxPool2d(2), nn.ReLU()),
        nn.Conv2d(50, 128, 4),
    )
    for source, target in zip(ours.parameters(), paper.parameters(), strict=True):
        target.data = source.data.view_as(target)
    images = torch.randn(3, 1, 28, 28)
    torch.testing.assert_close(ours(images.flatten(1)), paper(images).flatten(1))


def test_adamw_is_torchs_own_on_a_one_cycle_schedule():
    settings = TrainingSettings(steps=10, lr=0.01, weight_decay=2.0)
    (ours, objective), (theirs, _) = parts("mcml", "lenet"), parts("mcml", "lenet")
    list(
        descend(
            ours.double(), objective, batches(X.double(), Y, None, 48, 0), settings, lambda x: x
        )
    )
    optimiser = torch.optim.AdamW(theirs.double().parameters(), weight_decay=2.0)
    for share in (
        1 / 6,
        1 / 2,
        5 / 6,
        *((1 + math.cos(math.pi * n / 14)) / 2 for n in range(1, 14, 2)),
    ):
        optimiser.param_groups[0]["lr"] = 0.01 * share
        optimiser.zero_grad()
        objective.terms(theirs(X.double()), Batch(X, Y))["kl"].backward()
        optimiser.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=1e-5, atol=1e-6)


@every_objective
def test_more_steps_read_no_more_values(name):
    class Reads(TorchFunctionMode):
        count = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            self.count += function.__name__ in ("item", "tolist", "__float__", "__bool__")
            return function(*args, **(kwargs or {}))

    def reads(steps):
        with Reads() as mode:
            fit(*parts(name), X, Y, TrainingSettings(steps=steps), 0, CPU)
        return mode.count

    assert 0 < reads(25) == reads(60)


def test_lower_precision_is_opt_in_and_leaves_weights_and_losses_whole():
    def trained(**settings):
        network, objective = parts("drt")
        seen = set()
        network.layers[0].register_forward_hook(lambda m, _, out: seen.add((m.training, out.dtype)))
        curves = fit(network, objective, X, Y, TrainingSettings(steps=20, **settings), 0, CPU)
        assert {p.dtype for p in network.parameters()} == {torch.float32}
        return seen, curves.terms["hinge"]

    (whole, exact), (lowered, rough) = trained(), trained(precision="bfloat16")
    assert whole == {(True, torch.float32), (False, torch.float32)}
    assert lowered == {(True, torch.bfloat16), (False, torch.float32)}
    assert exact != rough == pytest.approx(exact, rel=0.05)


def test_convolutions_on_a_gpu_keep_every_bit_and_the_callers_choice_comes_back():
    with full_precision(torch.device("cuda")):
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert torch.backends.cudnn.conv.fp32_precision == "tf32"
    assert torch.backends.cudnn.allow_tf32


def test_the_loss_is_not_read_from_a_device_while_it_trains():
    history = LossHistory(TrainingSettings(steps=900))
    for _ in range(900):
        history.add({"loss": torch.zeros((), device="meta")})
    with pytest.raises(NotImplementedError):  # which is what any reading would have raised
        history.curves()


def test_lenets_weights_can_be_flattened_and_saved_as_they_are():
    assert all(p.is_contiguous() for p in parts("drt", "lenet")[0].parameters())


def test_batch_norm_inside_a_plug_in_starts_from_the_rows_and_keeps_its_momentum():
    norm = torch.nn.BatchNorm1d(3, momentum=0.3)
    network = Network([torch.nn.Sequential(torch.nn.Linear(3, 3), norm)])
    network.init_batch_norm(x := 20 * torch.randn(200, 3))
    assert network.embed(x).std().item() == pytest.approx(1, rel=0.02)
    assert norm.momentum == 0.3
