"""DRT's set NB of neighbouring same-class pairs, and the distortion of their distances."""

from dataclasses import dataclass

import torch
from torch import Tensor

from drtstudy.learning.distances import listed_distances

BLOCK_ELEMENTS = 2**22


@dataclass(frozen=True)
class Neighbours:
    """Directed pairs of rows, in order of `first`, and their distances d⁰ in input space."""

    first: Tensor
    second: Tensor
    distance: Tensor

    def to(self, device: torch.device) -> "Neighbours":
        return Neighbours(self.first.to(device), self.second.to(device), self.distance.to(device))


@torch.no_grad()
def nearest_classmates(x: Tensor, labels: Tensor, kappa: int) -> Neighbours:
    """Pair each row with its κ nearest rows of the same class, or with all if it has fewer."""
    no_rows = torch.zeros(0, dtype=torch.long, device=x.device)
    firsts, seconds, lengths = [no_rows], [no_rows], [x.new_zeros(0)]
    for label in labels.unique():
        members = (labels == label).nonzero().squeeze(1)
        k = min(kappa, len(members) - 1)
        if k == 0:
            continue
        # In double precision the matrix product still tells close rows apart.
        points = x[members].flatten(1).double()
        points = points - points.mean(dim=0)
        places = torch.arange(len(members), device=x.device)
        for block in places.split(max(1, BLOCK_ELEMENTS // len(members))):
            d = torch.cdist(points[block], points)  # (block, members)
            d[block - block[0], block] = torch.inf
            length, nearest = d.topk(k, largest=False)
            firsts.append(members[block].repeat_interleave(k))
            seconds.append(members[nearest].flatten())
            lengths.append(length.flatten().to(x.dtype))
    first, order = torch.cat(firsts).sort(stable=True)
    return Neighbours(first, torch.cat(seconds)[order], torch.cat(lengths)[order])


def distortion(z: Tensor, neighbours: Neighbours) -> Tensor:
    """The mean over NB of |dᵢⱼ − d⁰ᵢⱼ|; 0 when NB is empty."""
    d = listed_distances(z, neighbours.first, neighbours.second)
    return (d - neighbours.distance).abs().sum() / max(len(d), 1)
