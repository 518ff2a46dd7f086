"""The work that `gpu.py` checks and times, on seeded data. It needs only torch and numpy.

Each kind of work gives numbers that any device must agree on, and decisions.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from drtstudy.attacks import Targets, Victim, attack
from drtstudy.learning.batches import Sample
from drtstudy.learning.fit import Fit
from drtstudy.learning.knn import Points, knn_predict
from drtstudy.learning.networks import Network
from drtstudy.learning.packs.pack import train_together
from drtstudy.methods.base import Task
from drtstudy.methods.config import TrialConfig
from drtstudy.models.heads.neighbours import NearestExamples

METHODS = {name: (name, {}) for name in ("drt", "dml", "softmax", "mcml")}
METHODS["robust drt"] = "drt", {"isometry": "worst_case"}
NETWORKS = {  # the quick start's, and that of the DRT paper
    "mlp": ((1, 8, 8), {"dim": 32, "network.hidden": [256], "network.activation": "relu"}),
    "lenet": ((1, 28, 28), {"dim": 128}),
}
WORDS, TOKENS, WIDTH, BLOCKS, TUNED_BLOCKS = 1000, 16, 384, 6, 2  # about all-MiniLM-L6-v2


class Found(NamedTuple):
    numbers: Tensor
    decisions: Tensor


def images(kind: str, rows: int, seed: int) -> Points:
    width, labels = math.prod(NETWORKS[kind][0]), torch.arange(rows) % 10
    centres = torch.randn(10, width, generator=torch.Generator().manual_seed(0))
    noise = torch.randn(rows, width, generator=torch.Generator().manual_seed(seed + 1))
    return Points(centres[labels] + 0.5 * noise, labels, seed * rows + torch.arange(rows))


def fits(
    kind: str, method: str, rows: int, steps: int, members: int, device: str, packed: bool
) -> list[Fit]:
    """Each member has its own sample and seed."""
    (shape, network), (objective, own) = NETWORKS[kind], METHODS[method]
    values = {"network.kind": kind, "training.steps": steps, "training.batch_size": "full"}
    config, started = TrialConfig.of(objective, values | network | own), []
    for seed in range(members):
        sample = Sample((train := images(kind, rows, seed)).z, train.labels, shape)
        task = Task(sample, config, seed, torch.device(device), packs=packed)
        started.append(config.method.fit(task))
        if not packed:
            started[-1].finish()
    train_together(stop for fit in started for stop in fit.stops())
    return [fit.finish() for fit in started]


def training(kind: str, method: str, rows: int, *others: Any) -> Found:
    """The last member's loss curve, and its 1-NN predictions for fresh rows."""
    last = (found := fits(kind, method, rows, *others))[-1]
    return _found(last, images(kind, rows, len(found) - 1), images(kind, rows, len(found)))


def _found(fit: Fit, train: Points, test: Points) -> Found:
    predicted = knn_predict(*(part.moved_to(fit.network.embed(part.z)) for part in (test, train)))
    return Found(torch.tensor(list(fit.curves.terms.values())).sum(dim=0), predicted.cpu())


def attacked(network: Network, rows: int, device: str) -> Found:
    """The distances of the clean embeddings from the first, and the rows that survive."""
    train, test = (images("lenet", rows, seed) for seed in (0, 1))
    network = network.to(device).eval().requires_grad_(False)
    x, labels, groups = (part.to(device) for part in (train.z, train.labels, train.groups))
    references = Points(network.embed(x), labels, groups)
    scale = torch.ones(x.shape[1], dtype=torch.float64, device=device)
    vote = NearestExamples(references)
    model = Victim(lambda moved: network(moved.float()), vote, references, x, scale)
    free = torch.full_like(x, 10)
    targets = Targets(test.z.double().to(device), labels, torch.full_like(labels, -1), -free, free)
    right = ~model.fooled_by(targets, torch.zeros_like(x))
    robust = attack(model, targets, right, 2, [1.0, 8.0], seed=0, cheap=rows < 100).robust
    return Found((references.z - references.z[0]).norm(dim=1).cpu(), robust.flatten())


class _Encoder(nn.Module):
    """A transformer with random weights, of which the last blocks learn."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(WORDS, WIDTH).requires_grad_(False)
        blocks = [
            nn.TransformerEncoderLayer(WIDTH, 12, 4 * WIDTH, 0.0, "gelu", batch_first=True)
            for _ in range(BLOCKS)
        ]
        self.blocks = nn.Sequential(*blocks)
        self.blocks[:-TUNED_BLOCKS].requires_grad_(False)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.blocks(self.words(tokens)).mean(dim=1)


def fine_tuning(rows: int, steps: int, device: str) -> Found:
    """DRT on texts whose words betray their class."""
    labels, seeded = torch.arange(rows) % 10, torch.Generator().manual_seed(0)
    words = torch.randint(8, (2, rows, TOKENS), generator=seeded) + 8 * labels[:, None]
    train, test = (
        Points(own, labels, n * rows + torch.arange(rows)) for n, own in enumerate(words)
    )
    torch.manual_seed(0)
    network = Network([_Encoder()])
    values = {"network.kind": "backbone", "training.steps": steps, "training.batch_size": 32}
    config = TrialConfig.of("drt", values | {"training.lr": 1e-4})
    sample = Sample(train.z, labels, (WIDTH,), reference=network.to(device).embed(train.z).cpu())
    task = Task(
        sample, config, 0, torch.device(device), build_network=lambda *_: network, packs=False
    )
    return _found(config.method.fit(task).finish(), train, test)
