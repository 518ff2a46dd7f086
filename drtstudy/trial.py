"""One trial: settings, data and a seed in; measures and a model out."""

import functools
import math
import os
import pkgutil
import platform
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata

import numpy as np
import torch

import drtstudy
from drtstudy.data.preprocess import fit_scaler
from drtstudy.data.splits import Pool, Split, draw_sample
from drtstudy.errors import DivergedError
from drtstudy.learning.networks import build_network
from drtstudy.learning.objectives.base import Objective
from drtstudy.learning.training import Curves, fit
from drtstudy.ledger.records import Outcome, Record
from drtstudy.measures.accuracy import accuracy, balanced_accuracy
from drtstudy.measures.neighbours import knn_predict
from drtstudy.models.saved import Model
from drtstudy.study import settings as shared
from drtstudy.study.cells import TrialSpec
from drtstudy.study.declare import build
from drtstudy.study.objectives import OBJECTIVES
from drtstudy.study.seeds import seed_for


@dataclass(frozen=True)
class _Fitted:
    model: Model
    objective: Objective | None
    curves: Curves
    z: torch.Tensor  # the embedded training sample
    labels: torch.Tensor  # its labels, as indices into `classes`
    classes: np.ndarray  # the data set's label for each of them


def run_trial(spec: TrialSpec, split: Split, device: str = "cpu", threads: int = 1) -> Outcome:
    """Run one trial. If it diverges or raises, the outcome says so; nothing is raised."""
    started, clock = time.time(), time.perf_counter()
    environment = _environment(device, threads)
    held_out = {"val": split.validation}
    if spec.phase != "search":  # the only place where a trial is handed the test pool
        held_out["test"] = split.test
    try:
        with _isolated(seed_for(spec.seed, "weights"), threads, device):
            fitted = _fit(spec, split.train, split.shape, torch.device(device))
            measures, rows = _score(spec, fitted, held_out)
        model = fitted.model.to_files() if spec.phase == "replicate" else {}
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
    facts = {"train_rows": float(len(fitted.z))}
    record = Record(
        spec,
        "complete",
        started,
        time.perf_counter() - clock,
        measures=measures,
        facts=facts | (fitted.objective.facts() if fitted.objective else {}),
        steps=fitted.curves.steps,
        losses=fitted.curves.terms,
        environment=environment,
    )
    return Outcome(record, rows, model)


def _fit(spec: TrialSpec, pool: Pool, shape: tuple[int, ...], device: torch.device) -> _Fitted:
    values = spec.settings
    per_class = build(shared.SampleSettings, values).train_per_class
    sample = draw_sample(pool, per_class, seed_for(spec.seed, "sample"))
    classes, labels = _in_order_of_appearance(sample.labels)
    scaler = fit_scaler(sample.x, shape, build(shared.PreprocessSettings, values, "preprocess"))
    x = torch.tensor(scaler.transform(sample.x))

    settings = build(OBJECTIVES[spec.objective], values)
    if settings.implementation is None:
        architecture, dim, objective, curves = None, math.prod(shape), None, Curves([], {})
        network = build_network(None, shape, dim).to(device)
    else:
        architecture = build(shared.NetworkSettings, values, "network")
        dim = build(shared.EmbeddingSettings, values).dim
        network = build_network(architecture, shape, dim)
        objective = pkgutil.resolve_name(settings.implementation)(settings)
        training = build(shared.TrainingSettings, values, "training")
        curves = fit(
            network, objective, x, labels, training, seed_for(spec.seed, "batches"), device
        )
    distance = build(shared.EvaluateSettings, values, "evaluate").distance
    model = Model(spec.objective, shape, dim, distance, scaler, architecture, network)
    return _Fitted(model, objective, curves, network.embed(x), labels.to(device), classes)


@torch.no_grad()
def _score(
    spec: TrialSpec, fitted: _Fitted, held_out: dict[str, Pool]
) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """The measures of each pool, and the label predicted for each test row."""
    evaluate = build(shared.EvaluateSettings, spec.settings, "evaluate")
    measures, rows = {}, {}
    for name, pool in held_out.items():
        z = fitted.model.embed(pool.x)
        nearest = knn_predict(z, fitted.z, fitted.labels, evaluate.k, evaluate.distance)
        predicted = {"knn": fitted.classes[nearest.cpu().numpy()]}
        if fitted.objective and (head := fitted.objective.classify(z)) is not None:
            predicted["head"] = fitted.classes[head.cpu().numpy()]
        for classifier, labels in predicted.items():
            measures[f"{name}_{classifier}_accuracy"] = accuracy(labels, pool.labels)
            if name == "test":
                rows[f"{classifier}_predicted"] = labels.astype(np.int32)
        measures[f"{name}_balanced_accuracy"] = balanced_accuracy(predicted["knn"], pool.labels)
    return measures, rows


def _in_order_of_appearance(labels: np.ndarray) -> tuple[np.ndarray, torch.Tensor]:
    """Renumber the classes so that no result depends on their names, or on held-out labels."""
    classes, first, index = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return classes[order], torch.tensor(np.argsort(order)[index])


@contextmanager
def _isolated(seed: int, threads: int, device: str) -> Iterator[None]:
    """Set torch's global state for a trial, and give the caller's back afterwards."""
    threads_before = torch.get_num_threads()
    strict = torch.are_deterministic_algorithms_enabled()
    torch.set_num_threads(threads)
    if device == "cuda" and not strict:  # the CPU kernels used here are deterministic anyway
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads_before)
        if device == "cuda" and not strict:
            torch.use_deterministic_algorithms(False)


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
