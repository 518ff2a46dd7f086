"""Decides where an export's refits run: in this process or on Ray, and on which device."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TypeVar

from drtstudy.ledger.header import Header
from drtstudy.models.fitted import Model
from drtstudy.models.reading import from_files
from drtstudy.runners.in_process import usable_gpus
from drtstudy.search.packs import Packer
from drtstudy.study.plan import ResourceOptions
from drtstudy.trial.refit import Refit, on_device
from drtstudy.trial.run import TrialRunner

Result = TypeVar("Result")


class Refits:
    """A refit gets a GPU if its cell's trials would, and if there is one."""

    def __init__(
        self, header: Header, runner: TrialRunner, address: str | None, stack: ExitStack
    ) -> None:
        """Without an `address`, they run in this process. Ray lasts as long as the `stack`."""
        self.runner = runner
        self._study = header.study
        self._packer = Packer(header, gpus=header.study.resources.gpu != 0)
        self._workers = None
        if address:
            from drtstudy.runners.batches import RayBatches

            self._workers = RayBatches(address, header.study, stack)

    def map(
        self, work: Callable[[TrialRunner, Refit], Result], refits: list[Refit]
    ) -> list[Result]:
        results: dict[int, Result] = {}
        wants_gpu = [self._packer.packs(refit.specs[:1])[0].gpu for refit in refits]
        for gpu in set(wants_gpu):
            own = {n: refit for n, refit in enumerate(refits) if wants_gpu[n] == gpu}
            job = partial(on_device, work, self._study.resources.cpu)
            workspace = self.runner.workspace
            if self._workers:
                found = self._workers.map(job, workspace, own.values(), gpu)
            else:
                device = "cuda" if gpu and self._has_gpu else "cpu"
                found = (job(workspace, refit, device) for refit in own.values())
            results |= zip(own, found, strict=True)
        return [results[n] for n in range(len(refits))]

    def model(self, work: Callable[[TrialRunner, Refit], dict[str, bytes]], refit: Refit) -> Model:
        return from_files(self.map(work, [refit])[0])

    @cached_property
    def _has_gpu(self) -> bool:
        """The study may have run elsewhere, so a machine without one is no error."""
        return bool(usable_gpus(ResourceOptions()))
