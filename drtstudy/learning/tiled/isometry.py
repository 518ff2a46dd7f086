"""DRT's isometry term, a block of neighbouring pairs at a time."""

from functools import partial

import torch
from torch import Tensor

from drtstudy.learning.neighbourhoods import Neighbours, distortion, is_dense
from drtstudy.learning.tiled.gradient import with_gradient
from drtstudy.learning.tiled.layout import spans, tiles_for


def euclidean_distortion(z: Tensor, neighbours: Neighbours) -> Tensor:
    """The mean over NB of |dᵢⱼ − d⁰ᵢⱼ|. Differences keep close rows apart where products cannot."""
    closed_form = None if is_dense(neighbours, len(z)) else partial(_distortion, neighbours)
    return with_gradient(z, closed_form, partial(distortion, neighbours=neighbours))


def _distortion(
    neighbours: Neighbours, z: Tensor, differentiate: bool
) -> tuple[Tensor, Tensor | None]:
    """Each pair adds sign(d − d⁰)·(zᵢ − zⱼ)/d to the gradient of zᵢ, and takes it from zⱼ's."""
    count = len(neighbours.first)
    total = z.new_zeros(())
    gradient = z.new_zeros(z.shape) if differentiate else None
    for part in spans(count, max(1, tiles_for(z.device).elements // z.shape[1])):
        first = neighbours.first[part]
        second = neighbours.second[part]
        difference = z.index_select(0, first).sub_(z.index_select(0, second))
        d = torch.linalg.vector_norm(difference, dim=1)
        change = d - neighbours.distance[part]
        total += change.abs().sum()
        if gradient is not None:
            difference.mul_(change.sign_().div_(d).nan_to_num_(0, 0, 0).div_(count)[:, None])
            gradient.index_add_(0, first, difference).index_add_(0, second, difference.neg_())
    return total / max(count, 1), gradient
