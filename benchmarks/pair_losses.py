"""The pair losses, forward and backward on one thread, against pytorch-metric-learning's.

python benchmarks/pair_losses.py
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement

import torch
from harness import Sheet, in_new_process, medians, megabytes_now, peak_megabytes
from pytorch_metric_learning import distances, losses, reducers
from torch import Tensor

from drtstudy.learning.tiled.layout import CPU_TILES, spans
from drtstudy.losses import drt_loss, mcml_loss

DIM, CLASSES = 128, 10
T_POS, T_NEG = 1.9, 2.1  # either side of the mean distance, so that most pairs are active
HINGE_ROWS = (300, 1000, 4096)
Loss = Callable[[Tensor, Tensor], Tensor]


def hinge(z: Tensor, y: Tensor) -> Tensor:
    return drt_loss(z, y, lam=1, t_pos=T_POS, t_neg=T_NEG, pair_weighting="balanced")


def drt(z: Tensor, y: Tensor) -> Tensor:
    return drt_loss(z, y, 2 * z.detach(), t_pos=T_POS, t_neg=T_NEG)


def peer_hinge(z: Tensor, y: Tensor) -> Tensor:
    metric = distances.LpDistance(normalize_embeddings=False)
    loss = losses.ContrastiveLoss(T_POS, T_NEG, distance=metric, reducer=reducers.MeanReducer())
    return loss(z, y) / 2


def peer_mcml(z: Tensor, y: Tensor) -> Tensor:
    metric = distances.LpDistance(normalize_embeddings=False, power=2)
    loss = losses.SupConLoss(temperature=1, distance=metric, reducer=reducers.MeanReducer())
    return loss(z, y) - (y.bincount()[y] - 1).log().mean()  # less the entropy of the target


def batch(rows: int) -> tuple[Tensor, Tensor]:
    torch.set_num_threads(1)
    z = torch.randn(rows, DIM, generator=torch.Generator().manual_seed(0)) / 8
    return z.requires_grad_(), torch.arange(rows) % CLASSES


def both_ways(loss: Loss, z: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    return (value := loss(z, y)), torch.autograd.grad(value, z)[0]


def bare_products(z: Tensor) -> None:
    """The three products of each tile of the upper triangle, and nothing else."""
    parts = [z.detach()[part] for part in spans(len(z), CPU_TILES.side)]
    tile, sums = z.new_empty(len(parts[0]) ** 2), torch.zeros_like(parts[0])
    for a, b in combinations_with_replacement(parts, 2):
        s = torch.mm(a, b.T, out=tile[: len(a) * len(b)].view(len(a), len(b)))
        sums[: len(a)].addmm_(s, b)
        if a is not b:
            sums[: len(b)].addmm_(s.T, a)


def whole_products(z: Tensor, pairs: Tensor) -> None:
    """The two products of a loss that has no tiles: Z·Zᵀ, and its gradient's W·Z."""
    torch.mm(z.detach(), z.detach().T, out=pairs).mm(z.detach())


def race(sheet: Sheet, name: str, ours: Loss, peer: Loss, rows: int, rounds: int = 7) -> None:
    works = [partial(both_ways, loss, *batch(rows)) for loss in (ours, peer)]
    # A pair within rounding of its threshold may fall on either side, hence the tolerance.
    errors = [(a - b).norm() / b.norm() for a, b in zip(*(work() for work in works), strict=True)]
    sheet.same(name, errors[0] < 1e-4 and errors[1] < 5e-3)
    own, other = medians(*works, rounds=rounds)
    detail = f"{1e3 * own:.1f} ms against {1e3 * other:.1f}"
    sheet.note(f"{name}, n = {rows:,}", f"{other / own:.2f}×", detail)


def extra_megabytes(loss: Loss, rows: int) -> float:
    both_ways(loss, *batch(50))
    z, y = batch(rows)
    before = megabytes_now()
    both_ways(loss, z, y)
    return peak_megabytes() - before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--largest", type=int, default=50_000, help="rows for the memory limit")
    largest, sheet = parser.parse_args().largest, Sheet()
    for rows in HINGE_ROWS:
        race(sheet, "hinge against ContrastiveLoss", hinge, peer_hinge, rows, 60_000 // rows)
    z, y = batch(4096)
    products = partial(bare_products, z), partial(whole_products, z, torch.empty(4096, 4096))
    own, *bare = medians(partial(both_ways, hinge, z, y), *products, rounds=31)
    for name, other in zip(("its own", "the untiled"), bare, strict=True):
        detail = f"{1e3 * own:.1f} ms against {1e3 * other:.1f}"
        sheet.note(f"hinge over {name} products, n = 4,096", f"{own / other:.2f}×", detail)
    race(sheet, "MCML against SupConLoss", mcml_loss, peer_mcml, 4096)
    for name, ours, peer in (("hinge", hinge, peer_hinge), ("MCML", mcml_loss, peer_mcml)):
        own, other = (in_new_process(extra_megabytes, loss, 4096) for loss in (ours, peer))
        sheet.note(f"{name}: extra memory, n = 4,096", f"{own:.0f} MB", f"the peer {other:.0f} MB")
    for name, loss in (("DRT, both terms", drt), ("MCML", mcml_loss)):
        extra = in_new_process(extra_megabytes, loss, largest) / 1e3
        sheet.note(f"{name}: extra memory, n = {largest:,}", f"{extra:.2f} GB")
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
