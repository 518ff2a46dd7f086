"""Runs trials. Each is a pure function of its spec, the workspace, the device and the threads."""

import dataclasses
import functools
import importlib
import re
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal

import numpy as np
import threadpoolctl
import torch

from drtstudy.errors import DivergedError
from drtstudy.ledger.records import Outcome, Record
from drtstudy.study.cells import ScoringSpec, TrialSpec
from drtstudy.study.plugins import importable
from drtstudy.trial.preprocessed import Cache
from drtstudy.trial.provenance import environment_of
from drtstudy.trial.trial import Trial
from drtstudy.trial.workspace import Workspace

Faults = tuple[type[BaseException], ...]


class TrialRunner:
    """One per worker. What it keeps between trials saves time, and changes no result."""

    def __init__(self, workspace: Workspace, device: str = "cpu", threads: int = 1) -> None:
        self.workspace, self.device, self.threads = workspace, device, threads
        self.cache = Cache()

    def run(self, spec: TrialSpec, faults: Faults = (Exception,)) -> Outcome:
        """If the trial diverges or raises one of the `faults`, the outcome says so."""
        started, clock = time.time(), time.perf_counter()
        environment = environment_of(self.device, self.threads)
        try:
            with self.isolated(spec):
                trial = self.trial(spec)
                scores, facts = (
                    trial.score_again() if isinstance(spec, ScoringSpec) else trial.run()
                )
            keeps = spec.phase == "replicate" and not isinstance(spec, ScoringSpec)
            model = trial.model.to_files() if trial.model and keeps else {}
            if bad := [name for name, v in (scores.measures | facts).items() if not np.isfinite(v)]:
                raise DivergedError(f"{bad[0]} is not finite")
        except faults as error:
            diverged = isinstance(error, DivergedError)
            failure = Record(
                spec,
                "failed",
                started,
                time.perf_counter() - clock,
                environment=environment,
                fault="diverged" if diverged else "error",
                cause=f"{'diverged' if diverged else type(error).__name__}: {error}",
                traceback=None if diverged else traceback.format_exc(),
            )
            return Outcome(failure, exhausted=_exhausted(error))
        extras = {} if spec.phase == "search" else self.workspace.extras[spec.dataset]
        if isinstance(spec, ScoringSpec):  # whose model need not travel back
            spec, extras = dataclasses.replace(spec, model={}), {n: extras[n] for n in spec.extras}
        record = Record(
            spec,
            "complete" if trial.pruned_at is None else "pruned",
            started,
            time.perf_counter() - clock,
            measures=scores.measures,
            facts=facts,
            steps=trial.curves.steps,
            losses=trial.curves.terms,
            environment=environment,
            checks=trial.checks,
            scored={name: extra.signature for name, extra in extras.items()},
        )
        return Outcome(record, scores.rows, model)

    def trial(self, spec: TrialSpec) -> Trial:
        return Trial(spec, self.workspace, self.cache, self.device)

    @contextmanager
    def isolated(self, spec: TrialSpec) -> Iterator[None]:
        """Set the process's global state for a trial, and give the caller's back afterwards."""
        config, cuda = spec.config, self.device == "cuda"
        with ExitStack() as stack:
            plugged = (spec.objective, config.architecture.get("kind", ""))
            code = [self.workspace.code.get(name, {}) for name in plugged]
            code += [extra.code for extra in self.workspace.extras[spec.dataset].values()]
            stack.enter_context(importable({n: text for part in code for n, text in part.items()}))
            if config.fine_tunes:
                self.workspace.backbones[spec.dataset].supply()
            solved = config.method.learns and not config.method.trains_network
            if solved or config.preprocess.projects or config.rule != "knn":
                stack.enter_context(_thread_pools().limit(limits=self.threads, user_api="blas"))
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(self.threads)
            stack.enter_context(
                torch.random.fork_rng([torch.cuda.current_device()] if cuda else [])
            )
            if cuda and not torch.are_deterministic_algorithms_enabled():  # as the CPU's are
                stack.callback(torch.use_deterministic_algorithms, False)
                torch.use_deterministic_algorithms(True, warn_only=True)
            yield


@functools.cache  # looking through the loaded libraries takes as long as a small trial
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    importlib.import_module("sklearn.decomposition")  # only a loaded BLAS can be limited
    return threadpoolctl.ThreadpoolController()


def _exhausted(error: BaseException) -> Literal["gpu", "host"] | None:
    # torch reports the host's memory, and that of cuBLAS and cuDNN, as plain RuntimeErrors.
    if isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error):
        return "host"
    in_library = re.search("CUDA error: out of memory|_STATUS_ALLOC_FAILED", str(error))
    return "gpu" if in_library or isinstance(error, torch.OutOfMemoryError) else None
