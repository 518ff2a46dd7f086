"""What runs in each of Ray's worker processes."""

from typing import Any

import ray
from ray import tune

from drtstudy.data.splits import Split
from drtstudy.execution import environment


def worker_for(split: Split, threads: int) -> type[tune.Trainable]:
    data = ray.put(split)  # once; the workers of a node share one copy

    class Worker(tune.Trainable):
        def setup(self, config: dict[str, Any]) -> None:
            environment.configure()  # a cluster's workers do not inherit the driver's variables
            self.split = ray.get(data)

        def reset_config(self, new_config: dict[str, Any]) -> bool:
            return True

        def step(self) -> dict[str, Any]:
            from drtstudy.trial import run_trial  # the driver has no use for torch

            device = "cuda" if ray.get_gpu_ids() else "cpu"
            outcome = run_trial(self.config["spec"], self.split, device, threads)
            return {"done": True, "outcome": outcome}

    return Worker
