import math

import pytest
import torch
from pytorch_metric_learning import distances, losses, reducers

from drtstudy.learning.batches import Batch
from drtstudy.learning.objective import Start
from drtstudy.learning.training import own_weights
from drtstudy.losses import drt_loss, mcml_loss
from drtstudy.methods.dml import Dml
from drtstudy.methods.drt import Drt
from drtstudy.methods.mcml import Mcml
from drtstudy.methods.softmax import Softmax
from tests.learning import reference

T = {"t_pos": 1.8, "t_neg": 2.6}
LABELS = {
    "ordinary": [0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 0, 1, 0],
    "duplicate rows": [0, 0, 1, 0, 1, 1, 0, 1],
    "one class": [0, 0, 0, 0, 0],
    "no positive pair": [0, 1, 2, 3],
    "a class of one": [0, 0, 0, 0, 1, 1, 1, 1, 2],
    "one row": [0],
}


def batch(kind, seed=0, dtype=torch.float64):
    generator = torch.Generator().manual_seed(seed)
    y = torch.tensor(LABELS[kind])
    x, z = (torch.randn(len(y), width, generator=generator, dtype=dtype) for width in (5, 3))
    if kind == "duplicate rows":  # one with the same label, and one with another
        x[1], x[2], z[1], z[2] = x[0], x[0], z[0], z[0]
    return x, y, z.requires_grad_()


def loss_of(objective, x, y, z):
    objective.prepare(Start(x, y, torch.arange(len(y)), z.detach()))
    own_weights(objective).to(z.dtype)
    return sum(objective.terms(z, Batch(x, y, objective.neighbours)).values())


def assert_same_loss(ours, theirs, z):
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, z)[0], torch.autograd.grad(theirs, z)[0])


every_batch = pytest.mark.parametrize("kind", LABELS)
every_weighting = pytest.mark.parametrize("weighting", ["uniform", "balanced"])


@every_batch
@every_weighting
@pytest.mark.parametrize(("lam", "kappa"), [(0.0, 2), (0.4, 2), (0.4, 50), (1.0, 2)])
def test_drt_matches_the_pair_by_pair_reference(kind, weighting, lam, kappa):
    x, y, z = batch(kind)
    if kind == "duplicate rows":
        kappa = 50  # or which of two equally near rows is a neighbour would be arbitrary
    settings = Drt(t_init="fixed", **T, lam=lam, kappa=kappa, pair_weighting=weighting)
    for ours in (
        loss_of(settings.objective(), x, y, z),
        drt_loss(z, y, x, lam=lam, kappa=kappa, **T, pair_weighting=weighting),
    ):
        assert_same_loss(ours, reference.drt(z, y, x, lam, kappa, **T, weighting=weighting), z)


@pytest.mark.parametrize("seed", range(5))
def test_drt_gradient_matches_the_closed_form(seed):
    x, y, z = batch("ordinary", seed)
    drt_loss(z, y, x, lam=0.6, kappa=3, **T).backward()
    assert z.grad.abs().min() > 0
    torch.testing.assert_close(z.grad, reference.drt_gradient(z, y, x, 0.6, 3, **T))


@every_batch
@every_weighting
def test_dml_matches_the_pair_by_pair_reference(kind, weighting):
    x, y, z = batch(kind)
    ours = loss_of(Dml(t_init="fixed", **T, pair_weighting=weighting).objective(), x, y, z)
    assert_same_loss(ours, reference.hinge(z, y, **T, weighting=weighting, power=2), z)


@every_batch
def test_mcml_matches_the_pair_by_pair_reference(kind):
    x, y, z = batch(kind)
    for ours in (loss_of(Mcml().objective(), x, y, z), mcml_loss(z, y)):
        assert_same_loss(ours, reference.mcml(z, y), z)


@every_batch
def test_softmax_matches_the_row_by_row_reference(kind):
    x, y, z = batch(kind)
    objective = Softmax().objective()
    ours = loss_of(objective, x, y, z)
    assert_same_loss(ours, reference.softmax(z, y, objective.head.weight, objective.head.bias), z)


@pytest.mark.parametrize("power", [1, 2])
def test_the_hinges_agree_with_pytorch_metric_learning(power):
    x, y, z = batch("ordinary")
    metric = distances.LpDistance(normalize_embeddings=False, power=power)

    def peer(reducer):
        margins = T["t_pos"] ** power, T["t_neg"] ** power
        return losses.ContrastiveLoss(*margins, distance=metric, reducer=reducer)(z, y)

    def ours(weighting):
        shared = {"t_init": "fixed", **T, "pair_weighting": weighting}
        objective = Drt(lam=1, **shared).objective() if power == 1 else Dml(**shared).objective()
        return loss_of(objective, x, y, z)

    assert_same_loss(ours("balanced"), peer(reducers.MeanReducer()) / 2, z)
    assert_same_loss(ours("uniform"), peer(reducers.SumReducer()) / (len(y) * (len(y) - 1)), z)


def test_mcml_is_supervised_contrastive_loss_less_the_entropy_of_the_target():
    _, y, z = batch("ordinary")
    metric = distances.LpDistance(normalize_embeddings=False, power=2)
    peer = losses.SupConLoss(temperature=1, distance=metric, reducer=reducers.MeanReducer())
    entropy = sum(math.log((y == label).sum() - 1) for label in y) / len(y)
    assert_same_loss(mcml_loss(z, y), peer(z, y) - entropy, z)


@every_batch
@pytest.mark.parametrize("scale", [0, 1e-20, 1, 1e6])
@pytest.mark.parametrize(
    "make",
    [
        lambda: Drt(lam=0.5, kappa=50).objective(),
        lambda: Drt(t_init="quantile", pair_weighting="balanced").objective(),
        lambda: Dml().objective(),
        lambda: Mcml().objective(),
        lambda: Softmax().objective(),
    ],
)
def test_losses_and_gradients_stay_finite_in_single_precision(kind, scale, make):
    x, y, z = batch(kind, dtype=torch.float32)
    z = (scale * z).detach().requires_grad_()
    loss = loss_of(make(), x, y, z)
    loss.backward()
    assert loss.isfinite()
    assert z.grad.isfinite().all()


def test_losses_keep_their_accuracy_far_from_the_origin():
    x, y, z = batch("ordinary", dtype=torch.float32)
    far = z + 1000
    torch.testing.assert_close(
        mcml_loss(far, y).double(), reference.mcml(far.double(), y), rtol=1e-5, atol=0
    )
    expected = reference.drt(far.double(), y, x.double(), 0.5, 2, **T)
    torch.testing.assert_close(
        drt_loss(far, y, x, lam=0.5, kappa=2, **T).double(), expected, rtol=1e-5, atol=0
    )


def test_a_nan_in_the_embedding_shows_in_the_loss():
    _, y, z = batch("ordinary")
    assert drt_loss(z * math.nan, y, lam=1, **T).isnan()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lam": 1.5}, "lam is 1.5"),
        ({"t_pos": 3.0}, r"t_pos \(3.0\) must be below t_neg \(2.6\)"),
        ({"kappa": 0}, "kappa is 0"),
        ({"x": None}, "x must hold"),
        ({"y": torch.zeros(2)}, r"z has shape \(13, 3\) and y \(2,\)"),
        ({"pair_weighting": "even"}, "'even'"),
    ],
)
def test_drt_loss_names_a_bad_argument(changes, message):
    x, y, z = batch("ordinary")
    with pytest.raises(ValueError, match=message):
        drt_loss(**{"z": z, "y": y, "x": x, **T} | changes)


KINDS = ["euclidean", "cosine", "manhattan"]


@pytest.mark.parametrize("kind", ["ordinary", "a class of one"])
@pytest.mark.parametrize("inputs", KINDS)
@pytest.mark.parametrize("features", KINDS)
def test_drt_matches_the_reference_in_every_pair_of_distances(kind, inputs, features):
    x, y, z = batch(kind)
    t = {"t_pos": 0.6, "t_neg": 1.1} if features == "cosine" else T
    settings = Drt("fixed", **t, lam=0.4, kappa=2, input_distance=inputs, feature_distance=features)
    pairs = reference.neighbour_pairs(x, y, 2, kind=inputs)
    expected = 0.4 * reference.hinge(z, y, **t, kind=features)
    expected += 0.6 * reference.isometry(z, x, pairs, inputs, features)
    assert_same_loss(loss_of(settings.objective(), x, y, z), expected, z)


@pytest.mark.parametrize("neighbourhood", ["radius", "quantile", "class"])
def test_each_kind_of_neighbourhood_matches_the_reference(neighbourhood):
    generator = torch.Generator().manual_seed(0)
    x, z = (torch.randn(72, width, generator=generator, dtype=torch.float64) for width in (5, 3))
    y, z = torch.arange(72) % 2, z.requires_grad_()
    every = reference.neighbour_pairs(x, y)
    lengths = torch.stack([reference.distance(x[i], x[j]) for i, j in every])
    gamma = {"radius": 2.0, "quantile": lengths.quantile(0.3), "class": math.inf}[neighbourhood]
    pairs = [pair for pair, length in zip(every, lengths, strict=True) if length <= gamma]
    objective = Drt(lam=0, neighbourhood=neighbourhood, gamma=2.0, gamma_quantile=0.3).objective()
    assert_same_loss(loss_of(objective, x, y, z), reference.isometry(z, x, pairs), z)
    assert objective.facts()["neighbour_pairs"] == len(pairs) > 0


@every_batch
@every_weighting
def test_smooth_dml_matches_the_pair_by_pair_reference(kind, weighting):
    x, y, z = batch(kind)
    ours = loss_of(
        Dml(form="smooth", tau=4, beta=0.7, pair_weighting=weighting).objective(), x, y, z
    )

    def cost(sign, a, b):
        return (1 + (0.7 * (1 - sign * (4 - ((a - b) ** 2).sum()))).exp()).log() / 0.7

    assert_same_loss(ours, reference.over_pairs(z, y, cost, weighting), z)
