"""Times a few training steps of a trial, alone or in a pack."""

import time

import torch

from drtstudy.learning.packs.pack import train_together
from drtstudy.study.cells import TrialSpec
from drtstudy.trial.run import TrialRunner

ENOUGH_SECONDS = 0.1


def seconds_per_step(runner: TrialRunner, spec: TrialSpec, members: int) -> float:
    """For one fit on its whole sample, as one of so many `members`. 0 if it takes no steps."""
    steps, seconds, before = spec.config.training.steps, 0.0, 0
    shares = [(taken - 0.5) / steps for taken in (2, 5, 20, 80, 320)]
    with runner.isolated(spec):
        trial = runner.trial(spec)
        fits = [trial.start(trial.sample).fitting.fit for _ in range(members)]
        checkpoints, clock = fits[0].checkpoints(shares), time.perf_counter()
        for number in range(len(shares)):
            train_together(stop for fit in fits for stop in fit.stops(shares)[number : number + 1])
            if (taken := next(checkpoints, None)) is None:
                break
            if runner.device == "cuda":
                torch.cuda.synchronize()
            elapsed, clock = time.perf_counter() - clock, time.perf_counter()
            seconds, before = elapsed / (taken - before) / members, taken
            if number and elapsed > ENOUGH_SECONDS:  # the first steps only warm up
                break
        checkpoints.close()
    return seconds
