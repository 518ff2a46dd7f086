"""A model's preprocessing and network as one torch module, through which gradients flow."""

import copy
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from drtstudy.data.preprocess import Preprocessor
from drtstudy.errors import InputError
from drtstudy.learning.networks import Network
from drtstudy.user_code import Sources, importable


class Embedding(nn.Module):
    """Computes what `Preprocessor.transform` and then the network do, on a frozen copy."""

    fill: Tensor
    offset: Tensor
    divisor: Tensor
    components: Tensor | None
    levels: Tensor | None

    def __init__(
        self, preprocessor: Preprocessor, network: Network, shape: Sequence[int], code: Sources
    ) -> None:
        super().__init__()
        self.shape, self.code = tuple(shape), code
        self.network = copy.deepcopy(network).requires_grad_(False)
        for name, array in vars(preprocessor).items():
            self.register_buffer(name, None if array is None else torch.tensor(array))
        self.to(network.multiplier.device).eval()

    def forward(self, x: Tensor) -> Tensor:
        x = torch.as_tensor(x)
        if self.levels is not None and x.dtype != torch.float64:
            raise InputError(f"X is {x.dtype}, but the codes of its categories need torch.float64.")
        x, precision = self._encoded(self._flat(x).double()), self.network.multiplier.dtype
        x = ((torch.where(x.isnan(), self.fill, x) - self.offset) / self.divisor).to(precision)
        with importable(self.code):
            z = self.network(x if self.components is None else x @ self.components)
        return z.to(precision)

    def _flat(self, x: Tensor) -> Tensor:
        first, given = self.shape, tuple(x.shape[1:])
        if given == first[1:] + first[:1] != first:
            return x.movedim(-1, 1).flatten(1)
        if given not in (first, (math.prod(first),)) and (1, *given) != first:
            raise InputError(f"X has shape {tuple(x.shape)}, but each row must have shape {first}.")
        return x.flatten(1)

    def _encoded(self, x: Tensor) -> Tensor:
        if self.levels is None:
            return x
        columns, codes = self.levels[:, 0].long(), self.levels[:, 1]
        values = x[:, columns]
        indicators = (values == codes) | (values.isnan() & codes.isnan())
        numbers = torch.ones_like(x[0], dtype=torch.bool).index_fill(0, columns, False)
        return torch.cat([x[:, numbers], indicators], dim=1)
