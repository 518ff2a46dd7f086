"""What a trial's errors and warnings say about the device that it ran on."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch

from drtstudy.learning.packs.graphs import NO_GRAPH

# After one of these, every later call of that process to the GPU fails too.
_STICKY = (
    r"CUDA error: (?!out of memory)|CU(BLAS|DNN)_STATUS_(EXECUTION_FAILED|INTERNAL_ERROR|MAPPING)"
    "|Offset increment outside graph capture"
)
_TOLD = f"(?s){NO_GRAPH}|.*(does not have a deterministic|non-?deterministic|not deterministic)"


def exhausted(error: BaseException) -> Literal["gpu", "host"] | None:
    # torch reports the host's memory, and that of cuBLAS and cuDNN, as plain RuntimeErrors.
    if isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error):
        return "host"
    in_library = re.search("CUDA error: out of memory|_STATUS_ALLOC_FAILED", str(error))
    return "gpu" if in_library or isinstance(error, torch.OutOfMemoryError) else None


def breaks_worker(error: BaseException) -> bool:
    return bool(re.search(_STICKY, str(error))) and not exhausted(error)


@contextmanager
def gpu_warnings(device: str) -> Iterator[list[str]]:
    """Collects those that a user should hear of, since nobody sees what a worker prints."""
    found: list[str] = []
    if device != "cuda":
        yield found
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("always", _TOLD)
        usual = warnings.showwarning

        def show(message: Warning | str, *details: Any, **more: Any) -> None:
            if re.match(_TOLD, str(message)):
                found.append(re.split(r", but you set|\. ", str(message))[0][:300])
            else:
                usual(message, *details, **more)

        warnings.showwarning = show
        yield found
