"""Decides where a backbone embeds a study's texts or images."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from drtstudy.data.schema import Backbone
from drtstudy.inputs.backbones.features import embedding_by, in_this_process
from drtstudy.inputs.backbones.files import Shipment
from drtstudy.inputs.backbones.shipping import embedded, portable
from drtstudy.runners.cuda import gpu_in_sight
from drtstudy.study.plan import Study

if TYPE_CHECKING:
    from drtstudy.runners.batches import RayBatches


@contextmanager
def backbones_placed(study: Study, address: str | None) -> Iterator[None]:
    """Without an `address`, in this process. With one, the driver never takes up a GPU itself."""
    with ExitStack() as stack, embedding_by(_Embedder(study, address, stack)):
        yield


class _Embedder:
    def __init__(self, study: Study, address: str | None, stack: ExitStack) -> None:
        self.study = study
        self.address = address
        self.stack = stack
        self.workers: RayBatches | None = None

    def __call__(
        self, backbone: Backbone, blocks: list[list[Any]], few: bool
    ) -> Iterator[np.ndarray]:
        may_use_gpu = self.study.resources.gpu != 0
        if self.address is None:
            return in_this_process(None if may_use_gpu else "cpu")(backbone, blocks, few)
        # This machine's CPUs are as fast in one process, and one block would not repay Ray's start.
        no_gain = self.address == "local" and not (may_use_gpu and gpu_in_sight())
        if no_gain or few:
            return in_this_process("cpu")(backbone, blocks, few)
        from drtstudy.runners.batches import RayBatches

        self.workers = self.workers or RayBatches(self.address, self.study, self.stack)
        batches = ([portable(item) for item in block] for block in blocks)
        return self.workers.map(embedded, Shipment.of(backbone), batches, gpu=True, brief=True)
