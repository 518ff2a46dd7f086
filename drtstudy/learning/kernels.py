"""Kernel features: a row's kernel values against the training rows."""

import torch
from torch import Tensor, nn


class KernelFeatures(nn.Module):
    """In double precision, since the projection that follows cancels most of their digits."""

    rows: Tensor

    def __init__(self, kernel: str, scale: float, degree: int, rows: Tensor) -> None:
        super().__init__()
        self.kernel = kernel
        self.scale = scale
        self.degree = degree
        self.register_buffer("rows", rows.double())

    def forward(self, x: Tensor) -> Tensor:
        x = x.double()
        if self.kernel == "rbf":
            return (-torch.cdist(x, self.rows).square() / self.scale).exp()
        products = x @ self.rows.T
        return products if self.kernel == "linear" else (1 + products / self.scale) ** self.degree
