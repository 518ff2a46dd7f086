"""Training against the worst small change of each input: to the embedding, or to the loss."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from drtstudy.learning.batches import Batch, Sample
from drtstudy.learning.devices import send
from drtstudy.learning.distances import mean_distance
from drtstudy.learning.knn import Points, neighbour_spacing

SPACING_ROWS = 300
NEIGHBOUR_UNIT = "neighbour_unit"  # the fact under which a fit records its unit
# An objective with no scale of its own may stretch small steps by this share of the factor by which
# the untrained network stretches the mean distance. DRT's default `init_scale` gives the same.
RELATIVE_LIMIT = 0.5

Map = Callable[[Tensor], Tensor]


def excess_stretch(
    f: Map,
    x: Tensor,
    length: float,
    z: Tensor | None = None,
    limit: float = 1.0,
    movable: Tensor | None = None,
    generator: torch.Generator | None = None,
) -> Tensor:
    """W: the mean of max(0, ‖f(x + η) − f(x)‖ / limit − ‖η‖), with η where f stretches most.

    One step of ascent from a random η finds that direction well enough. `z` is f(x), if known.
    """
    z = f(x) if z is None else z

    def moved(direction: Tensor) -> Tensor:
        direction = direction if movable is None else direction * movable
        return length * normalize(direction.flatten(1), eps=1e-30).view_as(x)

    with torch.enable_grad():
        source = x.device if generator is None else generator.device
        start = torch.randn(x.shape, generator=generator, dtype=x.dtype, device=source)
        eta = moved(send(start, x.device))
        stretch = (f(x.detach() + eta.requires_grad_()) - z.detach()).norm(dim=1)
        (gradient,) = torch.autograd.grad(stretch.sum(), eta)
    return ((f(x + moved(gradient)) - z).norm(dim=1) / limit - length).relu().mean()


@dataclass(frozen=True)
class WorstCase:
    weight: float
    length: float  # in neighbour units
    absolute: bool  # the objective keeps the inputs' own scale, as DRT does


class Adversary:
    """Changes a step's inputs within a ball. Its random draws leave the other draws as they are."""

    def __init__(self, sample: Sample, probe: Tensor, probe_z: Tensor, seed: int) -> None:
        """`probe_z` is the untrained embedding of the rows `probe`, on the training device."""
        device = probe_z.device
        self.movable = None if sample.movable is None else sample.movable.to(device)
        self.unlabelled = None if sample.unlabelled is None else sample.unlabelled.to(device)
        self.bounds = None if sample.bounds is None else sample.bounds.to(device)
        self.unit = neighbour_unit(sample)
        self.generator = torch.Generator().manual_seed(seed)  # the CPU's, for any device
        self.limit = RELATIVE_LIMIT * mean_distance(probe_z) / mean_distance(probe)
        self.first_loss: Tensor | None = None

    def worst_inputs(self, x: Tensor, loss: Map, size: float, steps: int) -> Tensor:
        """Projected gradient ascent on the objective's own loss, after Madry et al."""
        eta = torch.zeros_like(x)
        radius = size * self.unit
        low, high = self._room(x)
        for _ in range(steps):
            (gradient,) = torch.autograd.grad(loss(x + eta.requires_grad_()), eta)
            gradient = gradient if self.movable is None else gradient * self.movable
            gradient = gradient.where(torch.where(gradient < 0, eta > low, eta < high), 0)
            eta = eta.detach() + radius * min(1, 2 / steps) * normalize(gradient, eps=1e-30)
            eta = eta * (radius / eta.norm(dim=1, keepdim=True).clamp_min(1e-30)).clamp_max(1)
            eta = eta.clamp(low, high)
        return x + eta

    def _room(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """How far each value may fall and rise. A pixel that noise took out of range may stay."""
        if self.bounds is None:
            return x.new_full((), -torch.inf), x.new_full((), torch.inf)
        return (self.bounds[0] - x).clamp_max(0), (self.bounds[1] - x).clamp_min(0)

    def penalty(self, settings: WorstCase, batch: Batch, z: Tensor | None, loss: Tensor) -> Tensor:
        """w·W on the batch proper and as many unlabelled rows. `z` is its embedding, if known."""
        assert batch.network
        assert batch.seen is not None
        rows = len(batch.labels)
        length = settings.length * self.unit
        x = batch.seen[:rows]
        z = None if z is None else z[:rows]
        more = self.unlabelled
        if more is not None:
            drawn = torch.randint(len(more), (rows,), generator=self.generator)
            x = torch.cat([x, more[send(drawn, x.device)]])
            z = None
        limit = 1.0 if settings.absolute else self.limit
        excess = excess_stretch(batch.network, x, length, z, limit, self.movable, self.generator)
        return self.factor(settings, loss) * excess

    def factor(self, settings: WorstCase, loss: Tensor) -> Tensor:
        """On W. For an objective in other units than the inputs', W counts in its first loss."""
        length = settings.length * self.unit
        if settings.absolute or not length:
            return loss.new_full((), settings.weight)
        if self.first_loss is None:
            self.first_loss = loss.detach()
        return settings.weight * self.first_loss / length


@contextmanager
def without_dropout(network: nn.Module) -> Iterator[bool]:
    """Two passes that drop other units would differ by more than their inputs do.

    It yields whether there was any dropout to switch off.
    """
    layers = [m for m in network.modules() if isinstance(m, nn.modules.dropout._DropoutNd) and m.p]
    for layer in layers:
        layer.eval()
    yield bool(layers)
    for layer in layers:
        layer.train()


def neighbour_unit(sample: Sample) -> float:
    """If not given, as a trial finds it: among all the rows, and leaving categories aside."""
    if sample.spacing is not None:
        return sample.spacing
    x = sample.inputs
    x = x if sample.unlabelled is None else torch.cat([x, sample.unlabelled])
    rows = torch.randperm(len(x), generator=torch.Generator().manual_seed(0))[:SPACING_ROWS]
    drawn = x[rows] if sample.movable is None else x[rows] * sample.movable
    points = Points(drawn, rows, rows)
    return neighbour_spacing(points, points)
