"""What a runner needs to know of this machine's GPU without importing torch."""

import logging
import os
from pathlib import Path

log = logging.getLogger("drtstudy")

BUSY = "busy or unavailable"  # CUDA's words, where a GPU in exclusive mode has another process
CONTEXT_BYTES = 750 * 2**20  # what each process takes of a GPU besides its tensors


def gpu_in_sight() -> bool:
    """By the driver's files, since torch may be the very thing that cannot see it."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and any(Path("/dev").glob("nvidia[0-9]*"))


def say_unusable(problem: str) -> None:
    log.warning("This machine's GPU cannot be used, so the trials run on the CPU: %s.", problem)


def memory_fraction(share: float, total_bytes: int) -> float:
    """For tensors. The rest of the share is for the process itself."""
    return 1.0 if share >= 1 else max(share - CONTEXT_BYTES / total_bytes, share / 2)
