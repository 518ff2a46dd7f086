"""What differs on a GPU: whether it works, copies that do not wait, precision and repeatability."""

import os
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor


def cuda_problem(try_it: bool) -> str | None:
    """To `try_it` takes up the GPU, so only a process that will train there should."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    if not available:
        if torch.version.cuda is None and torch.version.hip is None:
            return f"torch {torch.__version__} was built without CUDA"
        said = _first_sentence(warned[0].message) if warned else "it finds no device"
        return f"torch {torch.__version__} needs a driver for CUDA {torch.version.cuda}: {said}"
    try:
        if try_it:  # a kernel too, which a wheel for other GPUs lacks
            torch.ones(1, device="cuda").add_(1).item()
    except RuntimeError as error:
        return _first_sentence(error)
    return None


def _first_sentence(error: object) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0]


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """For a fit on this device. It leaves torch's generators and settings as they were."""
    with ExitStack() as stack:
        stack.enter_context(full_precision(device))
        if device.type != "cuda":
            stack.enter_context(torch.random.fork_rng([]))
        else:
            # cuBLAS repeats its results only with this, if it is set before its first product.
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            index = torch.cuda.current_device() if device.index is None else device.index
            stack.enter_context(torch.cuda.device(index))  # seeds and captures go by that
            stack.enter_context(torch.random.fork_rng([index]))
            if not torch.are_deterministic_algorithms_enabled():  # as the CPU's are
                stack.callback(torch.use_deterministic_algorithms, False)
                torch.use_deterministic_algorithms(True, warn_only=True)
        yield


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """A copy from ordinary memory would first wait for all the work that the GPU has queued."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Keeps every bit of single precision, and then puts the caller's own settings back.

    Products lose bits to TF32 or bfloat16 under autocast, under torch's precision settings, and
    under TORCH_ALLOW_TF32_CUBLAS_OVERRIDE, which is only the first value of those settings.
    cuDNN's convolutions lose them by default.
    """
    with ExitStack() as stack:
        stack.enter_context(without_autocast(device))
        stack.enter_context(without_autocast(torch.device("cpu")))
        gpu = device.type == "cuda"
        if gpu or _lowered():
            switches = _MATMUL_AND_CPU + _CUDNN if gpu else _MATMUL_AND_CPU
            for switch in switches:
                stack.callback(_restore, switch, switch.fp32_precision)
            # torch refuses to read its older settings unless the newer ones agree with them.
            if gpu:
                stack.callback(setattr, torch.backends.cudnn, "allow_tf32", _cudnn_allows_tf32())
                torch.backends.cudnn.allow_tf32 = False
            for switch in switches:
                switch.fp32_precision = "ieee"
            stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        yield


def rounds_products(device: torch.device) -> bool:
    """Whether the caller has asked for fewer bits than single precision has."""
    return autocasts(device) or _lowered()


def _lowered() -> bool:
    if any(switch.fp32_precision in ("tf32", "bf16") for switch in _MATMUL_AND_CPU):
        return True
    return torch.get_float32_matmul_precision() != "highest"


def _switches(*paths: str) -> list[Any]:
    """The precision setting of each kind of operation. Before torch 2.9 there are none."""
    return [attrgetter(path)(torch.backends) for path in paths if _HAS_SWITCHES]


_HAS_SWITCHES = hasattr(torch.backends, "fp32_precision")
_MATMUL_AND_CPU = _switches("cuda.matmul", "mkldnn.matmul", "mkldnn.conv", "mkldnn.rnn")
_CUDNN = _switches("cudnn.conv", "cudnn.rnn")


def _restore(switch: Any, precision: str) -> None:
    """One that followed its backend's setting must go on following it."""
    switch.fp32_precision = "none"
    if switch.fp32_precision != precision:
        switch.fp32_precision = precision


def _cudnn_allows_tf32() -> bool:
    with suppress(RuntimeError):  # the caller has used the newer settings
        return torch.backends.cudnn.allow_tf32
    return True


def widened(z: Tensor) -> Tensor:
    """To at least float32. Fewer bits leave none of a distance."""
    return z.to(torch.promote_types(z.dtype, torch.float32))


def autocasts(device: torch.device) -> bool:
    return device.type in ("cpu", "cuda", "mps", "xpu") and torch.is_autocast_enabled(device.type)


def without_autocast(device: torch.device) -> AbstractContextManager:
    return torch.autocast(device.type, enabled=False) if autocasts(device) else nullcontext()
