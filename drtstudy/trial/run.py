"""Runs trials. Each is a pure function of its spec, the workspace, the device and the threads."""

import functools
import importlib
import os
import platform
import re
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from typing import Literal

import numpy as np
import threadpoolctl
import torch

import drtstudy
from drtstudy.errors import DivergedError
from drtstudy.ledger.records import Outcome, Record
from drtstudy.settings import shared as shared
from drtstudy.settings.declare import build
from drtstudy.study.cells import TrialSpec
from drtstudy.study.plugins import importable
from drtstudy.trial.fitting import Fitted, fit_model
from drtstudy.trial.picture import picture
from drtstudy.trial.preprocessed import Cache, Preprocessed
from drtstudy.trial.pruner import Pruner
from drtstudy.trial.scoring import Scorer, Scores
from drtstudy.trial.workspace import Workspace


class TrialRunner:
    """One per worker. What it keeps between trials saves time, and changes no result."""

    def __init__(self, workspace: Workspace, device: str = "cpu", threads: int = 1) -> None:
        self.workspace, self.device, self.threads = workspace, device, threads
        self.cache = Cache()

    def run(self, spec: TrialSpec) -> Outcome:
        """If the trial diverges or raises, the outcome says so; nothing is raised."""
        started, clock = time.time(), time.perf_counter()
        environment = _environment(self.device, self.threads)
        pruner = Pruner(spec, self.workspace.targets[0])
        try:
            with self.isolated(spec):
                fitted, scores, facts = self._fit_and_score(spec, pruner)
            model = fitted.model.to_files() if spec.phase == "replicate" else {}
            if bad := [name for name, v in (scores.measures | facts).items() if not np.isfinite(v)]:
                raise DivergedError(f"{bad[0]} is not finite")
        except Exception as error:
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
        record = Record(
            spec,
            "complete" if pruner.pruned_at is None else "pruned",
            started,
            time.perf_counter() - clock,
            measures=scores.measures,
            facts=facts,
            steps=fitted.curves.steps,
            losses=fitted.curves.terms,
            environment=environment,
            checks=pruner.checks,
        )
        return Outcome(record, scores.rows, model)

    def _fit_and_score(
        self, spec: TrialSpec, pruner: Pruner
    ) -> tuple[Fitted, Scores, dict[str, float]]:
        """The last model, the measures of both pools with the test outcomes, and the facts."""
        split_data = self.workspace.split_datasets[spec.dataset]
        preprocess = build(shared.PreprocessSettings, spec.settings, "preprocess")
        k = build(shared.EvaluateSettings, spec.settings, "evaluate").k

        def fit_on(rows: np.ndarray, judged_on: np.ndarray | None = None) -> Scorer:
            def goes_on(fitted: Fitted, taken: int) -> bool:
                return judged_on is None or pruner.goes_on(
                    Scorer(fitted, preprocessed, k), judged_on, taken
                )

            preprocessed = Preprocessed(self.cache, spec.dataset, split_data, rows, preprocess)
            device = torch.device(self.device)
            return Scorer(
                fit_model(spec, preprocessed, self.workspace.code, device, goes_on), preprocessed, k
            )

        per_class = build(shared.SampleSettings, spec.settings).train_per_class
        sample, folds = split_data.sample(spec.split, per_class, spec.seed)
        scorers = [fit_on(*folds[0])]  # under cv, the first fold decides whether it is pruned
        if pruner.pruned_at is not None:
            assert pruner.checks[-1] is not None
            reached = Scores({f"val_{pruner.target}": pruner.checks[-1]})
            facts = _facts(scorers, len(sample)) | {"pruned_at_step": float(pruner.pruned_at)}
            return scorers[0].fitted, reached, facts
        scorers += [fit_on(train_rows) for train_rows, _ in folds[1:]]
        by_fold = [
            {f"val_{name}": value for name, value in scorer.validate(held_out).items()}
            for scorer, (_, held_out) in zip(scorers, folds, strict=True)
        ]
        test = Scores()
        if spec.phase != "search":  # the only place where a trial is handed the test pool
            split = split_data.splits[spec.split]
            # A threshold suits only the model that it was found for, so each fold uses its own.
            for found, scorer in zip(by_fold, scorers, strict=True):
                if (accuracy := scorer.verify(split.test, split.test_pairs)) is not None:
                    found["test_verification_accuracy"] = accuracy
            scorers += [fit_on(sample)] if split_data.folds else []
            test = scorers[-1].score(split.test, split.test_pairs)
            if spec.number == spec.split == 0:
                last = scorers[-1]
                test.rows |= picture(last.gallery, last.embedded(split.test), last.distance)
        measures = _mean_over_folds(by_fold, [len(held_out) for _, held_out in folds])
        measures |= {f"test_{name}": value for name, value in test.measures.items()}
        for name in self.workspace.targets if spec.phase == "search" else ():
            if f"val_{name}" not in measures:
                raise ValueError(f"{name} is searched, but there are too few pairs to measure it")
        return scorers[-1].fitted, Scores(measures, test.rows), _facts(scorers, len(sample))

    @contextmanager
    def isolated(self, spec: TrialSpec) -> Iterator[None]:
        """Set the process's global state for a trial, and give the caller's back afterwards."""
        values, cuda = spec.settings, self.device == "cuda"
        with ExitStack() as stack:
            plugged = (spec.objective, str(values.get("network.kind")))
            code = [self.workspace.code.get(name, {}) for name in plugged]
            stack.enter_context(importable(code[0] | code[1]))
            preprocess = build(shared.PreprocessSettings, values, "preprocess")
            solved = "dim" in values and "network.kind" not in values
            if solved or preprocess.whiten or preprocess.pca != "none":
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


def _exhausted(error: Exception) -> Literal["gpu", "host"] | None:
    # torch reports the host's memory, and that of cuBLAS and cuDNN, as plain RuntimeErrors.
    if isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error):
        return "host"
    in_library = re.search("CUDA error: out of memory|_STATUS_ALLOC_FAILED", str(error))
    return "gpu" if in_library or isinstance(error, torch.OutOfMemoryError) else None


def _mean_over_folds(folds: list[dict[str, float]], sizes: list[int]) -> dict[str, float]:
    """Weighted by rows, over the folds that have the measure."""
    means = {}
    for name in dict.fromkeys(name for fold in folds for name in fold):
        found = [(fold[name], n) for fold, n in zip(folds, sizes, strict=True) if name in fold]
        values, weights = zip(*found, strict=True)
        means[name] = float(np.average(values, weights=weights)) if found[1:] else values[0]
    return means


def _facts(scorers: list[Scorer], rows: int) -> dict[str, float]:
    """Those of the last fit, but a warning from any fit is kept."""
    each = [scorer.fitted.facts() for scorer in scorers]
    facts = {"train_rows": float(rows)} | each[-1]
    for name, worst in (("converged", min), ("threshold_lowered", max)):
        if name in facts:
            facts[name] = worst(found[name] for found in each)
    if len(scorers) == 1 and scorers[0].threshold is not None:
        facts["verification_threshold"] = scorers[0].threshold
    return facts


@functools.cache
def _versions() -> dict[str, str]:
    found = {
        "drtstudy": drtstudy.__version__,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
    }
    for name in ("scikit-learn", "ray", "optuna", "mlflow"):
        with suppress(metadata.PackageNotFoundError):  # a worker node need not have them all
            found[name] = metadata.version(name)
    return found


def _environment(device: str, threads: int) -> dict[str, str]:
    return {
        **_versions(),
        "device": device,
        "threads": str(threads),
        "host": platform.node(),
        "process": str(os.getpid()),
    }
