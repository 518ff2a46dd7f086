"""What the benchmarks share: timing side by side, peak memory, and the lines that they print."""

import multiprocessing
import os
import platform
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parent.parent
# So that the work that is timed does not depend on the defaults for its data.
FIXED: dict[str, Any] = {
    "data": {"duplicates": "independent"},
    "splits": "auto",
    "validation": "holdout",
    "evaluate": {"k": 1},
    "stress": {},
    "search": {"repeats": 1, "startup": 8, "batch": 4},
}


def fixed(study: dict[str, Any]) -> dict[str, Any]:
    sections = {key: FIXED[key] | study.get(key, {}) for key in ("data", "search")}
    return FIXED | study | sections


class Sheet:
    """Prints the figures. Results that differ from the peer's make the exit status 1."""

    def __init__(self) -> None:
        self.status = 0
        info = Path("/proc/cpuinfo")
        named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
        print(f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores\n", flush=True)

    def note(self, work: str, found: str, detail: str = "") -> None:
        print(f"{work:44} {found:>9}  {detail}", flush=True)

    def same(self, work: str, agrees: bool) -> None:
        if not agrees:
            self.status = 1
            print(f"{work}: THE RESULTS DIFFER", flush=True)


def medians(*works: Callable[[], object], rounds: int) -> list[float]:
    """Seconds for each. They take turns, so that a busy moment of the machine hits them all."""
    taken: list[list[float]] = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, seconds in zip(works, taken, strict=True):
            began = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - began)
    return [statistics.median(seconds[1:]) for seconds in taken]  # the first round warms up


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def megabytes_now() -> float:
    return psutil.Process().memory_info().rss / 1e6


def peak_megabytes() -> float:
    if (status := Path("/proc/self/status")).exists():  # there, ru_maxrss starts at the parent's
        return int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) * 1024 / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6
