"""The packed form of each objective against the plain loop, and members against their mates."""

import pytest
import torch

from drtstudy.errors import DivergedError
from drtstudy.learning.batches import Sample
from drtstudy.learning.packs import graphs
from drtstudy.learning.packs.pack import JointTraining, train_together
from drtstudy.methods import packing
from drtstudy.methods.base import Task
from drtstudy.methods.config import TrialConfig
from tests.cuda.stand_in import Graph

SHAPE, STEPS = (1, 16, 16), 6
NETWORKS = {
    "linear": {"network.kind": "linear"},
    "relu": {"network.kind": "mlp", "network.hidden": [20], "network.activation": "relu"},
    "tanh": {"network.kind": "mlp", "network.hidden": [20, 12], "network.activation": "tanh"},
    "lenet": {"network.kind": "lenet"},
}
ROBUST = {"isometry": "worst_case", "worst_case_length": 2.0}
# For each form of an objective, the settings in which two members differ.
FORMS = {
    "drt": ("drt", {"lambda": 0.3, "kappa": 2}, {"lambda": 1.0, "t_init": "quantile"}),
    "balanced drt": ("drt", {"pair_weighting": "balanced", "kappa": 5}, {"t_pos_scale": 0.6}),
    "robust drt": ("drt", ROBUST | {"lambda": 0.5}, ROBUST | {"worst_case_length": 0.3}),
    "dml": ("dml", {"pair_weighting": "balanced"}, {"init_scale": 0.5}),
    "smooth dml": ("dml", {"form": "smooth"}, {"form": "smooth", "beta": 4.0, "tau": 2.0}),
    "softmax": ("softmax", {}, {"init_distance": 3.0}),
    "robust softmax": ("softmax", ROBUST, ROBUST | {"worst_case_weight": 0.8}),
    "mcml": ("mcml", {}, {"init_distance": 3.0}),
}


@pytest.fixture(autouse=True)
def beyond_the_rule(monkeypatch):
    monkeypatch.setattr("drtstudy.methods.network.packs", lambda *_: True)


def start(objective, values, seed, packed=True, network="relu"):
    """Members have from 29 to 32 rows, as the folds of one sample might."""
    labels = torch.arange(29 + seed % 4) % 3
    x = torch.randn(len(labels), 256, generator=torch.Generator().manual_seed(seed))
    usual = {"dim": 7, "training.steps": STEPS, "training.lr": 2e-3 * (1 + seed)}
    usual |= {"training.weight_decay": 3.0 * seed} | NETWORKS[network]
    sample = Sample(x + 0.2 * labels[:, None], labels, SHAPE)
    config = TrialConfig.of(objective, usual | values)
    return config.method.fit(Task(sample, config, seed, torch.device("cpu"), packs=packed))


def together(fits):
    assert all(fit.stops() for fit in fits)
    train_together(stop for fit in fits for stop in fit.stops())
    return fits


def weights(fit):
    return torch.cat([part.detach().flatten() for part in fit.network.parameters()])


@pytest.fixture
def double_precision():
    """Adam soon magnifies the rounding of float32, which would call for a loose tolerance."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.usefixtures("double_precision")
@pytest.mark.parametrize("batch", ["full", 16])
@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("form", FORMS)
def test_a_pack_trains_each_member_as_the_plain_loop_does(form, network, batch):
    objective, *members = FORMS[form]
    members = [own | {"training.batch_size": batch} for own in members]
    packed = together([start(objective, own, n, True, network) for n, own in enumerate(members)])
    apart = (form, batch) == ("drt", 16)  # at λ = 1, a batch needs no neighbours
    assert len({fit.training.member.kind for fit in packed}) == 1 + apart
    rows = torch.randn(20, 256, generator=torch.Generator().manual_seed(9))
    for seed, (own, fit) in enumerate(zip(members, packed, strict=True)):
        plain = start(objective, own, seed, False, network)
        before = torch.pdist(plain.network.embed(rows))
        expected, found = plain.finish().curves, fit.finish().curves
        assert (found.steps, found.terms.keys()) == (expected.steps, expected.terms.keys())
        size = sum(values[0] for values in expected.terms.values())
        for name, values in expected.terms.items():
            assert found.terms[name] == pytest.approx(values, abs=1e-5 * size), name
        # Distances, since Adam turns the rounding of the last bias's zero gradient into a shift.
        ours, theirs = (torch.pdist(each.network.embed(rows)) for each in (fit, plain))
        assert (ours - theirs).norm() < 1e-4 * (theirs - before).norm()


@pytest.mark.parametrize("batch", ["full", 16])
@pytest.mark.parametrize("form", FORMS)
def test_a_member_hardly_depends_on_its_mates_and_not_at_all_on_pauses(form, batch):
    objective, *members = FORMS[form]

    def member(seed):
        return start(objective, members[seed % 2] | {"training.batch_size": batch}, seed)

    alone = member(2).finish()
    inside = together([member(seed) for seed in range(5)])[2].finish()
    assert inside.curves.terms == {
        name: pytest.approx(values, rel=1e-4, abs=1e-7)
        for name, values in alone.curves.terms.items()
    }
    paused = [member(seed) for seed in range(5)]
    for turn in zip(*(fit.stops([0.3, 0.6]) for fit in paused), strict=True):
        train_together(turn)
    assert torch.equal(weights(paused[2].finish()), weights(inside))


@pytest.mark.parametrize(
    ("form", "network"), [*((f, "relu") for f in FORMS), ("robust drt", "lenet")]
)
def test_a_member_that_diverges_leaves_the_others_as_they_were(form, network):
    objective, own, _ = FORMS[form]
    sound = together([start(objective, own, seed, True, network) for seed in range(3)])
    wild = {1: {"training.lr": 1e30}}
    mixed = together([start(objective, own | wild.get(n, {}), n, True, network) for n in range(3)])
    with pytest.raises(DivergedError):
        mixed[1].finish()
    for place in (0, 2):
        assert torch.equal(weights(mixed[place].finish()), weights(sound[place].finish()))


def pack_of(form, steps=STEPS, network="relu"):
    objective, *members = FORMS[form]
    values = ({"training.steps": steps} | own for own in members)
    fits = [start(objective, own, n, True, network) for n, own in enumerate(values)]
    return [fit.training.member for fit in fits]


@torch.no_grad()
def test_the_devices_form_of_adamw_agrees_with_torchs_own():
    fused, broadcast = JointTraining(pack_of("softmax")), JointTraining(pack_of("softmax"))
    broadcast.weights.fused = False
    for pack in (fused, broadcast):
        pack.train_to(STEPS)
    torch.testing.assert_close(broadcast.weights.values, fused.weights.values, atol=1e-5, rtol=0)


@pytest.mark.parametrize("network", ["tanh", "lenet"])
@pytest.mark.parametrize("form", ["drt", "dml", "smooth dml", "softmax", "mcml"])
@torch.no_grad()
def test_a_step_stays_on_its_device_and_reads_nothing_from_it(form, network):
    """The meta device raises on a tensor of the CPU's, and on any reading of a value."""
    members = pack_of(form, network=network)
    for member in members:
        for module in (member.network, *member.layers):
            module.to("meta")
    pack = JointTraining(members)
    pack._load(0)
    assert all(term.is_meta and term.shape == (2,) for term in pack._step().values())


class Recorded(Graph):
    def __init__(self, step):
        super().__init__()
        with self:
            self.terms = step()

    def __call__(self):
        self.replay()
        return self.terms


@pytest.mark.parametrize("batch", ["full", 16])
@pytest.mark.parametrize("form", FORMS)
@torch.no_grad()
def test_a_step_replayed_as_a_graph_trains_as_the_step_itself(form, batch, monkeypatch):
    monkeypatch.setitem(NETWORKS, "own", NETWORKS["relu"] | {"training.batch_size": batch})
    made, found = [], []
    for capture in (None, lambda step: made.append(Recorded(step)) or made[0]):
        pack = JointTraining(pack_of(form, 24, "own"))
        pack.weights.fused = False
        pack.train_to(24, capture)
        found.append((pack.weights.values, [m.history.curves() for m in pack.members]))
    assert made[0].replays == 24  # one to check it, and every step but the first
    assert torch.equal(found[0][0], found[1][0])
    assert found[0][1] == found[1][1]


def refusing(step):
    step()
    raise RuntimeError("operation not permitted when stream is capturing\nand more")


def stale(step):
    terms = step()
    return lambda: terms


@pytest.mark.parametrize(("capture", "why"), [(refusing, "is capturing$"), (stale, "differed")])
@torch.no_grad()
def test_a_graph_that_fails_or_differs_is_reported_and_changes_nothing(capture, why):
    plain, tried = JointTraining(pack_of("drt", 24)), JointTraining(pack_of("drt", 24))
    plain.train_to(24)
    with pytest.warns(RuntimeWarning, match=f"{graphs.NO_GRAPH}: .*{why}"):
        tried.train_to(24, capture)
    assert torch.equal(tried.weights.values, plain.weights.values)


@pytest.mark.parametrize(
    ("values", "rows", "on_cpu", "on_gpu"),
    [
        ({}, 100, True, True),
        (NETWORKS["lenet"], 100, False, True),
        ({"network.hidden": [2048, 2048]}, 100, False, True),
        ({"training.batch_size": "full"}, 600, False, False),
        ({"training.batch_size": 64}, 600, True, True),
        ({"network.kind": "convnet"}, 100, False, False),
        ({"training.dropout": 0.1}, 100, False, False),
        ({"training.solver": "descent"}, 100, False, False),
        (ROBUST | {"unlabelled": 50}, 100, False, False),
    ],
)
def test_the_rule_for_packs(values, rows, on_cpu, on_gpu):
    config = TrialConfig.of("drt", NETWORKS["relu"] | values)
    assert [packing.packs(config, SHAPE, rows, gpu) for gpu in (False, True)] == [on_cpu, on_gpu]
