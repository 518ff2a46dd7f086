"""Runs trials. Each is a pure function of its spec, the workspace, the device and the threads."""

import functools
import importlib
import os
import platform
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata

import numpy as np
import threadpoolctl
import torch

import drtstudy
from drtstudy.data.workspace import Workspace
from drtstudy.errors import DivergedError
from drtstudy.ledger.records import Outcome, Record
from drtstudy.study import settings as shared
from drtstudy.study.cells import TrialSpec
from drtstudy.study.declare import build
from drtstudy.study.plugins import importable
from drtstudy.trial.fitting import fit_model
from drtstudy.trial.scoring import Scorer, Scores
from drtstudy.trial.stage import Memory, Stage


class TrialRunner:
    """One per worker. What it keeps between trials saves time, and changes no result."""

    def __init__(self, workspace: Workspace, device: str = "cpu", threads: int = 1) -> None:
        self.workspace, self.device, self.threads = workspace, device, threads
        self.memory = Memory()

    def run(self, spec: TrialSpec) -> Outcome:
        """If the trial diverges or raises, the outcome says so; nothing is raised."""
        started, clock = time.time(), time.perf_counter()
        environment = _environment(self.device, self.threads)
        try:
            with self._isolated(spec):
                scorer, measures, facts, rows = self._fit_and_score(spec)
            fitted = scorer.fitted
            model = fitted.model.to_files() if spec.phase == "replicate" else {}
            if bad := [name for name, v in (measures | facts).items() if not np.isfinite(v)]:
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
            return Outcome(failure)
        record = Record(
            spec,
            "complete",
            started,
            time.perf_counter() - clock,
            measures=measures,
            facts=facts,
            steps=fitted.curves.steps,
            losses=fitted.curves.terms,
            environment=environment,
        )
        return Outcome(record, rows, model)

    def _fit_and_score(
        self, spec: TrialSpec
    ) -> tuple[Scorer, dict[str, float], dict[str, float], dict[str, np.ndarray]]:
        division = self.workspace.divisions[spec.dataset]
        preprocess = build(shared.PreprocessSettings, spec.settings, "preprocess")
        k = build(shared.EvaluateSettings, spec.settings, "evaluate").k

        def fit_on(rows: np.ndarray) -> tuple[Stage, Scorer]:
            stage = Stage(self.memory, spec.dataset, division, rows, preprocess)
            fitted = fit_model(spec, stage, self.workspace.code, torch.device(self.device))
            return stage, Scorer(fitted, stage, k)

        per_class = build(shared.SampleSettings, spec.settings).train_per_class
        sample, folds = division.sample(spec.split, per_class, spec.seed)
        validation = []
        for train_rows, held_out in folds:
            stage, scorer = fit_on(train_rows)
            validation.append(scorer.validate(stage.pool(held_out)))
        measures = _mean_over_folds(validation, [len(held_out) for _, held_out in folds])
        thresholds = [scores.threshold for scores in validation if scores.threshold is not None]
        threshold = float(np.mean(thresholds)) if thresholds else None

        test = Scores()
        if spec.phase != "search":  # the only place where a trial is handed the test pool
            if division.folds:
                stage, scorer = fit_on(sample)
            split = division.splits[spec.split]
            test = scorer.test(stage.pool(split.test), split.test_pairs, threshold)
        measures |= {f"test_{name}": value for name, value in test.measures.items()}

        fitted = scorer.fitted
        facts: dict[str, float] = {
            "train_rows": len(sample),
            "embedding_dim": fitted.model.description.dim,
        }
        facts |= {} if threshold is None else {"verification_threshold": threshold}
        facts |= fitted.curves.facts | (fitted.objective.facts() if fitted.objective else {})
        return scorer, measures, {name: float(value) for name, value in facts.items()}, test.rows

    @contextmanager
    def _isolated(self, spec: TrialSpec) -> Iterator[None]:
        """Set the process's global state for a trial, and give the caller's back afterwards."""
        values, cuda = spec.settings, self.device == "cuda"
        with ExitStack() as stack:
            plugged = (spec.objective, str(values.get("network.kind")))
            code = [self.workspace.code.get(name, {}) for name in plugged]
            stack.enter_context(importable(code[0] | code[1]))
            preprocess = build(shared.PreprocessSettings, values, "preprocess")
            solved = "dim" in values and "network.kind" not in values
            if solved or preprocess.whiten or preprocess.pca != "none":
                importlib.import_module(
                    "sklearn.decomposition"
                )  # only a loaded BLAS can be limited
                stack.enter_context(threadpoolctl.threadpool_limits(self.threads, "blas"))
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(self.threads)
            stack.enter_context(
                torch.random.fork_rng([torch.cuda.current_device()] if cuda else [])
            )
            if cuda and not torch.are_deterministic_algorithms_enabled():  # as the CPU's are
                stack.callback(torch.use_deterministic_algorithms, False)
                torch.use_deterministic_algorithms(True, warn_only=True)
            yield


def _mean_over_folds(folds: list[Scores], sizes: list[int]) -> dict[str, float]:
    """Weighted by rows, over the folds that have the measure."""
    means = {}
    for name in dict.fromkeys(name for scores in folds for name in scores.measures):
        found = [
            (s.measures[name], n) for s, n in zip(folds, sizes, strict=True) if name in s.measures
        ]
        values, weights = zip(*found, strict=True)
        means[f"val_{name}"] = (
            float(np.average(values, weights=weights)) if found[1:] else values[0]
        )
    return means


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
