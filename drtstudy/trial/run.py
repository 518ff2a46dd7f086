"""Runs trials. Each is a pure function of its spec, the workspace, the device and the threads."""

import dataclasses
import functools
import importlib
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
import threadpoolctl
import torch

from drtstudy.errors import DivergedError
from drtstudy.learning.devices import repeatable
from drtstudy.learning.packs.pack import Stop, train_together
from drtstudy.ledger.records import GPU_WARNING, PACKS, Outcome, Record
from drtstudy.models.writing import to_files
from drtstudy.study.cells import ScoringSpec, TrialSpec
from drtstudy.trial.device_faults import breaks_worker, exhausted, gpu_warnings
from drtstudy.trial.ensemble import EnsembleTrial
from drtstudy.trial.preprocessed import Cache
from drtstudy.trial.provenance import environment_of
from drtstudy.trial.trial import Pausing, Trial
from drtstudy.trial.workspace import Workspace
from drtstudy.user_code import importable

Faults = tuple[type[BaseException], ...]


class TrialRunner:
    """One per worker. What it keeps between trials saves time, and changes no result."""

    def __init__(self, workspace: Workspace, device: str = "cpu", threads: int = 1) -> None:
        self.workspace, self.device, self.threads = workspace, device, threads
        self.cache = Cache()

    def run(self, spec: TrialSpec, faults: Faults = (Exception,)) -> Outcome:
        return self.run_pack([spec], faults)[0]

    def run_pack(self, specs: Sequence[TrialSpec], faults: Faults = (Exception,)) -> list[Outcome]:
        """If a trial diverges or raises one of the `faults`, its outcome says so.

        A trial's seconds are its own and its share of the joint steps, and the trials are recorded
        as if they had followed each other.
        """
        started = time.time()
        members = [_Member(spec, self._work(spec), faults) for spec in specs]
        environment = environment_of(self.device, self.threads)
        environment |= {PACKS: "on"} if self.workspace.packs else {}
        with gpu_warnings(self.device) as warned:
            try:
                with self.isolated(*specs):
                    while waiting := [member for member in members if member.goes_on()]:
                        clock = time.perf_counter()
                        train_together(stop for member in waiting for stop in member.stops)
                        for member in waiting:
                            member.seconds += (time.perf_counter() - clock) / len(waiting)
            except faults as error:
                # The runners deal with memory and a broken GPU. Else one member may be at fault.
                apart = specs[1:] and not (exhausted(error) or breaks_worker(error))
                for member in (member for member in members if not member.outcome):
                    spec = member.spec
                    member.outcome = self.run(spec, faults) if apart else _failure(spec, error)
        environment |= {GPU_WARNING: warned[0]} if warned else {}
        outcomes = []
        for member in members:
            outcome = member.outcome
            assert outcome
            record = dataclasses.replace(
                outcome.record, started=started, seconds=member.seconds, environment=environment
            )
            outcomes.append(dataclasses.replace(outcome, record=record))
            started += member.seconds
        return outcomes

    def _work(self, spec: TrialSpec) -> Pausing[Outcome]:
        trial = self.trial(spec)
        scores = trial.score_again() if isinstance(spec, ScoringSpec) else (yield from trial.run())
        for name, value in (scores.measures | scores.facts).items():
            if not np.isfinite(value):
                raise DivergedError(f"{name} is not finite")
        extras = {} if spec.phase == "search" else self.workspace.extras_of(spec)
        if isinstance(spec, ScoringSpec):
            extras = {name: extras[name] for name in spec.extras}
            spec = dataclasses.replace(spec, model={})  # which need not travel back
        record = Record(
            spec,
            "complete" if trial.pruned_at is None else "pruned",
            started=0.0,
            seconds=0.0,
            measures=scores.measures,
            facts=scores.facts,
            steps=trial.curves.steps,
            losses=trial.curves.terms,
            checks=trial.checks,
            scored={name: extra.signature for name, extra in extras.items()},
        )
        return Outcome(record, scores.rows, to_files(trial.model) if trial.model else {})

    def trial(self, spec: TrialSpec) -> Trial:
        workspace = self.workspace
        if isinstance(spec, ScoringSpec):
            workspace = dataclasses.replace(workspace, packs=spec.packs)
        kind = EnsembleTrial if spec.members else Trial
        return kind(spec, workspace, self.cache, self.device)

    @contextmanager
    def isolated(self, *specs: TrialSpec) -> Iterator[None]:
        """Set the process's global state for some trials on one data set, and then restore it."""
        dataset = specs[0].dataset
        with ExitStack() as stack:
            parts = [own for spec in specs for own in spec.member_specs or [spec]]
            code = [self.workspace.code.get(own.objective, {}) for own in parts]
            code += map(self.workspace.model_code, specs)
            code += [extra.code for extra in self.workspace.extras[dataset].values()]
            stack.enter_context(importable({n: text for part in code for n, text in part.items()}))
            if dataset in self.workspace.backbones:
                self.workspace.backbones[dataset].supply()
            stack.enter_context(_thread_pools().limit(limits=self.threads))
            stack.enter_context(repeatable(torch.device(self.device)))
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(self.threads)
            yield


class _Member:
    """One trial of a pack."""

    def __init__(self, spec: TrialSpec, work: Pausing[Outcome], faults: Faults) -> None:
        self.spec = spec
        self.work = work
        self.faults = faults
        self.seconds = 0.0
        self.stops: list[Stop] = []
        self.outcome: Outcome | None = None

    def goes_on(self) -> bool:
        """Run it to its end, or else until it has networks to train."""
        if self.outcome is None:
            clock = time.perf_counter()
            try:
                self.stops = next(self.work)
            except StopIteration as end:
                self.outcome = end.value
            except self.faults as error:
                self.outcome = _failure(self.spec, error)
            self.seconds += time.perf_counter() - clock
        return self.outcome is None


def _failure(spec: TrialSpec, error: BaseException) -> Outcome:
    diverged = isinstance(error, DivergedError)
    record = Record(
        spec,
        "failed",
        started=0.0,
        seconds=0.0,
        fault="diverged" if diverged else "error",
        cause=f"{'diverged' if diverged else type(error).__name__}: {error}",
        traceback=None if diverged else traceback.format_exc(),
    )
    return Outcome(record, exhausted=exhausted(error), broke_worker=breaks_worker(error))


@functools.cache  # looking through the loaded libraries takes as long as a small trial
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    importlib.import_module("sklearn.decomposition")  # only a loaded library can be limited
    return threadpoolctl.ThreadpoolController()
