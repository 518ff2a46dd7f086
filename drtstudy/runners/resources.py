"""What each trial asks of Ray, and how many trials fit at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from drtstudy.errors import InputError
from drtstudy.study.plan import ResourceOptions

AUTO_GPU_SHARE = 0.25

Nodes: TypeAlias = Sequence[Mapping[str, float]]


@dataclass(frozen=True)
class ResourceShare:
    """What Ray reserves for one trial."""

    cpu: int
    gpu: float

    def __str__(self) -> str:
        return f"{self.cpu} CPU" + (f" and {self.gpu:g} GPU" if self.gpu else "")

    @property
    def per_gpu(self) -> int:
        """How many such trials share one."""
        return int(1 / self.gpu + 1e-9) if self.gpu else 0

    def count_on(self, nodes: Nodes) -> int:
        def on(node: Mapping[str, float]) -> int:
            by_cpu = int(node.get("CPU", 0) // self.cpu)
            if not self.gpu:
                return by_cpu
            return min(by_cpu, int(node.get("GPU", 0)) * self.per_gpu)

        return sum(map(on, nodes))

    def enlarged(self, exhausted: str, nodes: Nodes) -> "ResourceShare | None":
        """After a trial ran out of `gpu` or `host` memory. None if no node has more to give.

        Ray does not divide a host's memory, but more CPUs leave fewer trials to share it with.
        """
        if exhausted == "gpu":
            gpu = 1.0 if 2 * self.gpu > 0.5 else 2 * self.gpu  # above a half, the rest lies idle
            return replace(self, gpu=gpu) if self.gpu < gpu else None
        most = max((int(node["CPU"]) for node in nodes if self.count_on([node])), default=0)
        return replace(self, cpu=min(2 * self.cpu, most)) if self.cpu < most else None


def allocate(
    options: ResourceOptions, nodes: Nodes, cuda_possible: bool, may_grow: bool = False
) -> ResourceShare:
    """Refuses a request that no node can meet, for which Ray would wait for ever.

    `may_grow` says that the nodes are a cluster's, which others may join.
    """
    if options.gpu == "auto":
        usable = cuda_possible and ResourceShare(options.cpu, AUTO_GPU_SHARE).count_on(nodes)
        share = ResourceShare(options.cpu, AUTO_GPU_SHARE if usable else 0.0)
    else:
        share = ResourceShare(options.cpu, options.gpu)
    if share.count_on(nodes) or (may_grow and options.wait):
        return share
    sizes = sorted({f"{n.get('CPU', 0):g} CPUs and {n.get('GPU', 0):g} GPUs" for n in nodes})
    less = "resources.gpu=0" if ResourceShare(options.cpu, 0).count_on(nodes) else "resources.cpu=1"
    remedies = []
    if ResourceShare(1, 0).count_on(nodes):
        remedies.append(f"ask for less, as in --set {less}")
    if may_grow:
        remedies.append("add --set resources.wait=true if more nodes will join")
    raise InputError(
        f"resources asks for cpu: {share.cpu} and gpu: {share.gpu:g} per trial, but the nodes "
        f"have {'; '.join(sizes)}. {', or '.join(remedies).capitalize()}."
    )
