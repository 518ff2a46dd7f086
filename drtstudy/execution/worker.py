"""What runs in each of Ray's worker processes."""

from typing import Any

import ray
from ray import tune

from drtstudy.data.workspace import Workspace
from drtstudy.execution import environment


def worker_for(workspace: Workspace, threads: int) -> type[tune.Trainable]:
    data = ray.put(workspace)  # once; the workers of a node share one copy

    class Worker(tune.Trainable):
        def setup(self, config: dict[str, Any]) -> None:
            environment.configure()  # a cluster's workers do not inherit the driver's variables
            from drtstudy.trial.run import TrialRunner  # the driver has no use for torch

            self.runner = TrialRunner(
                ray.get(data), "cuda" if ray.get_gpu_ids() else "cpu", threads
            )

        def reset_config(self, new_config: dict[str, Any]) -> bool:
            return True

        def step(self) -> dict[str, Any]:
            return {"done": True, "outcome": self.runner.run(self.config["spec"])}

    return Worker
