"""What each trial asks of Ray, and how many trials fit at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from drtstudy.errors import InputError
from drtstudy.study.plan import ResourceOptions

AUTO_GPU_SHARE = 0.25


@dataclass(frozen=True)
class Allocation:
    cpu: int
    gpu: float
    slots: int


def allocate(
    options: ResourceOptions, nodes: Sequence[Mapping[str, float]], cuda_possible: bool
) -> Allocation:
    """Refuses a request that no node can meet, for which Ray would wait for ever."""

    def slots(gpu: float) -> int:
        def on(node: Mapping[str, float]) -> int:
            by_cpu = int(node.get("CPU", 0) // options.cpu)
            return min(by_cpu, int(node.get("GPU", 0)) * int(1 / gpu + 1e-9)) if gpu else by_cpu

        return sum(map(on, nodes))

    if options.gpu == "auto":
        gpu = AUTO_GPU_SHARE if cuda_possible and slots(AUTO_GPU_SHARE) else 0.0
    else:
        gpu = options.gpu
    if not slots(gpu):
        sizes = sorted({f"{n.get('CPU', 0):g} CPUs and {n.get('GPU', 0):g} GPUs" for n in nodes})
        raise InputError(
            f"resources asks for cpu: {options.cpu} and gpu: {gpu:g} per trial, but the nodes "
            f"have {'; '.join(sizes)}. Ask for less, as in --set resources.gpu=0."
        )
    return Allocation(options.cpu, gpu, slots(gpu))
