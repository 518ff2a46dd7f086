import pkgutil

import pytest
import torch
from torch import nn

from drtstudy.errors import DivergedError
from drtstudy.learning.batches import batches
from drtstudy.learning.networks import build_network
from drtstudy.learning.objectives.base import Start
from drtstudy.learning.training import descend, fit
from drtstudy.study.objectives import OBJECTIVES
from drtstudy.study.settings import NetworkSettings, TrainingSettings

CPU = torch.device("cpu")
Y = torch.arange(48) % 3
X = torch.randn(48, 256, generator=torch.Generator().manual_seed(0)) + 0.1 * Y[:, None]
every_objective = pytest.mark.parametrize("name", ["drt", "dml", "softmax", "mcml"])


def parts(name, kind="mlp", activation="relu", **settings):
    torch.manual_seed(0)
    network = build_network(NetworkSettings(kind, [32], activation), (1, 16, 16), 8)
    chosen = OBJECTIVES[name](**settings)
    return network, pkgutil.resolve_name(chosen.implementation)(chosen)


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


@every_objective
@pytest.mark.parametrize("size", [48, 16])
def test_steps_stay_on_the_device_and_never_read_from_it(name, size):
    # Tensors on `meta` have no values: reading one, or mixing in a CPU tensor, raises.
    network, objective = parts(name, "lenet")
    objective.prepare(Start(X, Y, network.embed(X), Y))
    source = batches(X.to("meta"), Y, objective.neighbours, size, 0)
    steps = list(
        descend(network.to("meta"), objective.to("meta"), source, TrainingSettings(steps=3))
    )
    assert len(steps) == 3
    assert all(term.is_meta for terms in steps for term in terms.values())


def test_lenet_is_the_network_of_the_paper():
    ours = build_network(NetworkSettings("lenet"), (1, 28, 28), 128)
    paper = nn.Sequential(
        *(nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(20, 50, 5), nn.MaxPool2d(2), nn.ReLU()),
        nn.Conv2d(50, 128, 4),
    )
    for source, target in zip(ours.parameters(), paper.parameters(), strict=True):
        target.data = source.data.view_as(target)
    images = torch.randn(3, 1, 28, 28)
    torch.testing.assert_close(ours(images.flatten(1)), paper(images).flatten(1))
