"""What differs on a GPU: copies that do not wait, and precision that is lowered only on request."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """A copy from ordinary memory would first wait for all the work that the GPU has queued."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """By default cuDNN rounds the inputs of a convolution to 10 bits."""
    if device.type != "cuda":
        yield
        return
    before, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before
