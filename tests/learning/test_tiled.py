"""The tiled losses across many tiles. test_objectives.py has them on small and awkward batches."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

from drtstudy.learning.distances import distances, squared_distances
from drtstudy.learning.pairs import collapse_divergence, pair_hinge
from drtstudy.learning.tiled import collapse, layout
from drtstudy.learning.tiled.hinge import euclidean_hinge
from drtstudy.losses import drt_loss, mcml_loss, worst_case_loss
from tests.learning import reference
from tests.methods.test_objectives import T, assert_same_loss

LOSSES = {
    "drt": lambda z, y: drt_loss(z, y, rows(len(z), 1, 99)[0].detach(), lam=0.5, kappa=2, **T),
    "mcml": mcml_loss,
}
every_loss = pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(layout, "CPU_TILES", layout.Tiles(7, 40))
    monkeypatch.setattr(layout, "DEVICE_TILES", layout.Tiles(7, 40))
    monkeypatch.setattr(collapse, "LEAST_ROWS", 5)


def rows(count, classes, seed=0, dtype=torch.float64):
    generator = torch.Generator().manual_seed(seed)
    y = 10**12 + torch.randint(classes, (count,), generator=generator)  # which no float32 holds
    return torch.randn(count, 3, generator=generator, dtype=dtype).requires_grad_(), y


class Elsewhere(torch.Tensor):
    """Labels that take the path of a GPU's, with values that can be checked."""

    is_cpu = False


@pytest.mark.parametrize("place", [torch.Tensor, Elsewhere])
@pytest.mark.parametrize(("count", "classes"), [(7, 2), (8, 3), (23, 1), (23, 4), (22, 40)])
def test_many_tiles_match_the_pair_by_pair_reference(count, classes, place):
    z, y = rows(count, classes, count)
    x, labels = z.detach().cos(), y.as_subclass(place)
    for ours, expected in (
        (drt_loss(z, labels, x, lam=0.6, kappa=3, **T), reference.drt(z, y, x, 0.6, 3, **T)),
        (mcml_loss(z, labels), reference.mcml(z, y)),
    ):
        assert_same_loss(ours, expected, z)


@pytest.mark.parametrize("seed", range(12))
def test_any_batch_matches_the_plain_form(seed):
    z, y = rows(5 + 9 * seed, 1 + seed**2 % 17, seed)
    with torch.no_grad():
        z[-1] = z[0] = z[1]
    for weighting in ("uniform", "balanced"):
        ours = euclidean_hinge(z, y, 2.0, 5.0, weighting, squared=True)
        assert_same_loss(ours, pair_hinge(squared_distances(z), y, 2.0, 5.0, weighting), z)
        ours = euclidean_hinge(z, y, 1.5, 2.5, weighting)
        assert_same_loss(ours, pair_hinge(distances(z), y, 1.5, 2.5, weighting), z)
    assert_same_loss(mcml_loss(z, y), collapse_divergence(squared_distances(z), y), z)


@every_loss
def test_close_points_far_from_the_origin_keep_their_loss_and_gradient(loss):
    z, y = rows(40, 4, dtype=torch.float32)
    far = (z + 1e5).detach().requires_grad_()  # |z|² is 10¹⁰ times a squared distance
    exact = far.detach().double().requires_grad_()
    found, expected = loss(far, y), loss(exact, y)
    assert found.item() == pytest.approx(expected.item(), rel=1e-5)
    ours, theirs = torch.autograd.grad(found, far)[0], torch.autograd.grad(expected, exact)[0]
    assert (ours - theirs).norm() < 1e-5 * theirs.norm()


def test_isometry_sees_close_points_in_classes_that_are_far_apart():
    z, y = rows(40, 2, dtype=torch.float32)
    x, far = z.detach().cos(), (z + 1e5 * (y % 2)[:, None]).detach()
    expected = reference.isometry(far.double(), x, reference.neighbour_pairs(x, y, 3))
    assert drt_loss(far, y, x, lam=0, kappa=3, **T) == pytest.approx(float(expected), rel=1e-5)


@every_loss
def test_no_tensor_grows_with_the_square_of_the_rows(loss, monkeypatch):
    monkeypatch.setattr("drtstudy.learning.distances.BLOCK_ELEMENTS", 1000)
    monkeypatch.setattr(layout, "CPU_TILES", layout.Tiles(32, 1000))
    (z, y), sizes = rows(200, 3), []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    with Watch():
        loss(z, y).backward()
    assert z.numel() <= max(sizes) < 200**2 / 10


def test_many_tiles_never_read_from_the_device():
    z, y = (part.to("meta") for part in rows(30, 3))
    for loss in (drt_loss(z, y, lam=1, **T), mcml_loss(z, y)):
        assert torch.autograd.grad(loss, z)[0].is_meta


@every_loss
def test_the_losses_work_where_any_torch_function_would(loss):
    z, y = rows(16, 3)
    value = loss(z, y)
    gradient = torch.autograd.grad(value, z, retain_graph=True)[0]
    torch.testing.assert_close(torch.autograd.grad(3 * value, z)[0], 3 * gradient)
    assert torch.autograd.gradgradcheck(lambda z: loss(z, y), z, fast_mode=True)
    with forward_ad.dual_level():
        dual = loss(forward_ad.make_dual(z.detach(), direction := z.detach().sin()), y)
        assert forward_ad.unpack_dual(dual).tangent == pytest.approx((gradient * direction).sum())
    with torch.no_grad():
        assert loss(z, y) == value
    with torch.autocast("cpu", torch.bfloat16):
        assert loss(z.float(), y).item() == pytest.approx(value.item(), rel=1e-5)
    half = z.detach().bfloat16().requires_grad_()
    loss(half, y).backward()
    assert (half.grad - gradient).norm() < 0.2 * gradient.norm()


def test_the_losses_can_be_mapped_over_batches_and_thresholds_can_be_learned():
    z, y = rows(16, 3)
    for loss in (lambda z: drt_loss(z, y, lam=1, **T), lambda z: mcml_loss(z, y)):
        mapped = torch.func.vmap(loss)(torch.stack([z, 2 * z]))
        torch.testing.assert_close(mapped, torch.stack([loss(z), loss(2 * z)]))
    t_pos = torch.tensor(T["t_pos"], dtype=z.dtype, requires_grad=True)
    ours = drt_loss(z, y, lam=1, t_pos=t_pos, t_neg=T["t_neg"])
    assert_same_loss(ours, reference.hinge(z, y, t_pos, T["t_neg"]), t_pos)


@pytest.mark.parametrize(
    ("dtype", "autocast", "kappa", "threshold"),
    [
        (torch.float32, True, 3, torch.tensor),
        (torch.bfloat16, True, 3, torch.tensor),
        (torch.float16, False, 40, float),
        (torch.float32, True, 40, float),
    ],
)
def test_every_path_of_the_loss_works_in_single_precision(dtype, autocast, kappa, threshold):
    generator = torch.Generator().manual_seed(0)
    x, y = 60 * torch.randn(100, 30, generator=generator), torch.arange(100) % 2
    z = (x[:, :20] + 500).to(dtype)

    def loss_and_gradient(z, autocast, threshold):
        ends = {"t_pos": threshold(300.0), "t_neg": threshold(400.0)}
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            loss = drt_loss(z.requires_grad_(), y, x, kappa=kappa, **ends)
        return loss, torch.autograd.grad(loss, z)[0]

    loss, gradient = loss_and_gradient(z.clone(), autocast, threshold)
    exact, exact_gradient = loss_and_gradient(z.double(), False, float)
    assert loss.item() == pytest.approx(exact.item(), rel=1e-5)
    assert (gradient - exact_gradient).norm() < 0.01 * exact_gradient.norm()


def test_the_worst_case_term_is_not_rounded_by_autocast():
    layer, x = torch.nn.Linear(4, 4), torch.full((8, 4), 100.0)
    layer.weight.data = 3 * torch.eye(4)
    with torch.autocast("cpu", torch.bfloat16):
        found = worst_case_loss(layer, x, length=0.1, z=layer(x))
    assert found.item() == pytest.approx(0.2, rel=0.01)
