"""Heavy work that is no trial, in batches on Ray's workers."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError

from drtstudy.errors import DrtStudyError
from drtstudy.messages import without_credentials
from drtstudy.runners.dispatch import gist, raise_if_unfit
from drtstudy.runners.ray_session import live_nodes, ray_session, usual_share
from drtstudy.runners.worker_device import take_device
from drtstudy.study.plan import Study

log = logging.getLogger("drtstudy")

Shared = TypeVar("Shared")
Batch = TypeVar("Batch")
Result = TypeVar("Result")

AHEAD = 2  # batches that are out for each place, so that none idles and an autoscaler sees demand


class RayBatches:
    """A batch on a GPU gets the whole of it, so that none fails or moves for want of room."""

    def __init__(self, address: str, study: Study, stack: ExitStack) -> None:
        """Its session lasts as long as the `stack`."""
        private = address == "local" and not ray.is_initialized()
        stack.enter_context(ray_session(address, study.runtime_env))
        share = usual_share(study.resources, private)
        self.share = replace(share, gpu=float(share.gpu > 0))
        self._problems: set[str] = set()

    def map(
        self,
        work: Callable[[Shared, Batch, str], Result],
        shared: Shared,
        batches: Iterable[Batch],
        gpu: bool,
        brief: bool = False,
    ) -> Iterator[Result]:
        """`work` also gets its device. Ray repeats a batch whose worker or node is lost.

        A process stays on the GPU that it first used, whichever Ray gives it next. So a batch on a
        GPU gets a new process, unless it is too `brief` to repay that.
        """
        share = self.share if gpu else replace(self.share, gpu=0.0)
        calls = 1 if share.gpu and not brief else 0  # 0 sets no limit
        task = ray.remote(num_cpus=share.cpu, num_gpus=share.gpu, max_calls=calls)(_on_a_worker)
        stored = ray.put(shared)
        out: deque[ray.ObjectRef] = deque()
        if not share.count_on(list(live_nodes().values())):
            log.warning("Waiting for a node with %s.", share)
        for batch in batches:
            out.append(task.remote(work, stored, batch, share.gpu))
            if len(out) > AHEAD * max(1, share.count_on(list(live_nodes().values()))):
                yield self._result(out.popleft())
        yield from map(self._result, out)

    def _result(self, awaited: ray.ObjectRef) -> Any:
        try:
            result, problem = ray.get(awaited)
        except RayError as error:
            details = without_credentials(str(error))
            raise_if_unfit(details)
            raise DrtStudyError(f"A worker failed: {gist(details)}") from None
        if problem and problem not in self._problems:
            self._problems.add(problem)
            log.warning("A worker's GPU cannot be used, so it takes its CPU: %s.", problem)
        if isinstance(result, DrtStudyError):
            raise result
        return result


def _on_a_worker(
    work: Callable[..., Any], shared: object, batch: object, gpu_share: float
) -> tuple[Any, str]:
    device, problem = take_device(gpu_share)
    try:
        return work(shared, batch, device), problem
    except DrtStudyError as error:  # Ray would bury its message in a traceback
        return error, problem
