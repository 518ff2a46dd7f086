"""Sets up a process of Ray's for the resources that it has been given."""

import os

import ray

from drtstudy import environment
from drtstudy.runners.cuda import memory_fraction


def take_device(gpu_share: float) -> tuple[str, str]:
    """Gives the device, and why a GPU that it has is unusable."""
    environment.configure()  # a cluster's workers do not inherit the driver's variables
    environment.collect_rarely()
    if not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray would leave every GPU in sight
        return "cpu", ""
    import torch  # the driver has no use for it

    from drtstudy.learning.devices import cuda_problem

    if problem := cuda_problem(try_it=True):
        return "cpu", problem
    # Ray only counts shares. This makes the trial that exceeds its own the one to fail.
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction(memory_fraction(gpu_share, total))
    return "cuda", ""
