"""Decides where an export's refits run: in this process or on Ray, and on which device."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

from drtstudy.ledger.header import Header
from drtstudy.models.fitted import Model
from drtstudy.models.reading import from_files
from drtstudy.runners.in_process import usable_gpus
from drtstudy.search.packs import Packer
from drtstudy.study.plan import ResourceOptions
from drtstudy.trial.refit import Refit, isolated, on_device
from drtstudy.trial.run import TrialRunner

Result = TypeVar("Result")


class Refits:
    """A refit gets a GPU if its cell's trials would, and if there is one."""

    def __init__(
        self, header: Header, runner: TrialRunner, address: str | None, stack: ExitStack
    ) -> None:
        """Without an `address`, they run in this process. Ray lasts as long as the `stack`."""
        self.runner = runner
        self._threads = header.study.resources.cpu
        self._packer = Packer(header, gpus=header.study.resources.gpu != 0)
        self._runners: dict[str, TrialRunner] = {}  # by device
        self._workers = None
        if address:
            from drtstudy.runners.batches import RayBatches

            study = header.study
            if address == "local":  # which may be smaller than the machines that ran the study
                self._threads = min(self._threads, os.cpu_count() or 1)
                gpu: Any = "auto" if study.resources.gpu else 0
                study = replace(study, resources=ResourceOptions(self._threads, gpu))
            self._workers = RayBatches(address, study, stack)

    def map(
        self, work: Callable[[TrialRunner, Refit], Result], refits: list[Refit]
    ) -> list[Result]:
        results: dict[int, Result] = {}
        wants_gpu = [self._packer.packs(refit.specs[:1])[0].gpu for refit in refits]
        for gpu in set(wants_gpu):
            own = {n: refit for n, refit in enumerate(refits) if wants_gpu[n] == gpu}
            if self._workers:
                job = partial(on_device, work, self._threads)
                found = self._workers.map(job, self.runner.workspace, own.values(), gpu)
            else:
                runner = self._runner("cuda" if gpu and self._has_gpu else "cpu")
                found = (isolated(work, runner, refit) for refit in own.values())
            results |= zip(own, found, strict=True)
        return [results[n] for n in range(len(refits))]

    def model(self, work: Callable[[TrialRunner, Refit], dict[str, bytes]], refit: Refit) -> Model:
        return from_files(self.map(work, [refit])[0])

    def _runner(self, device: str) -> TrialRunner:
        """The refits of one process share their preprocessing and graphs."""
        if device not in self._runners:
            self._runners[device] = TrialRunner(self.runner.workspace, device, self._threads)
        return self._runners[device]

    @cached_property
    def _has_gpu(self) -> bool:
        """The study may have run elsewhere, so a machine without one is no error."""
        return bool(usable_gpus(ResourceOptions()))
