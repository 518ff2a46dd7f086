"""One trial's fits and scores: a model for each fold, and for a replicate the test pool."""

from collections.abc import Generator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from drtstudy.data.label_noise import noisy_labels
from drtstudy.learning.curves import Curves
from drtstudy.learning.fit import Fit
from drtstudy.learning.packs.pack import Stop
from drtstudy.ledger.records import DRIFT
from drtstudy.measures import MEASURES
from drtstudy.measures.evaluation import Evaluation
from drtstudy.models.saved import Model, model_from_files
from drtstudy.seeds import seed_for
from drtstudy.study.cells import ScoringSpec, TrialSpec
from drtstudy.trial.fitting import facts_of, start_fit
from drtstudy.trial.picture import picture
from drtstudy.trial.preprocessed import Cache, Preprocessed
from drtstudy.trial.scoring import Evaluator, Scores, score
from drtstudy.trial.workspace import Workspace

Result = TypeVar("Result")
Stages = Generator[list[Stop], None, Result]
"""Work that pauses before its networks train, so that a pack can take their steps with others'.

Whatever is still untrained when it goes on, it trains alone.
"""


class Started(NamedTuple):
    fit: Fit
    model: Model
    rows: Preprocessed
    unlabelled: int


class Trial:
    """Its methods need the process's state that `TrialRunner.isolated` sets."""

    def __init__(self, spec: TrialSpec, workspace: Workspace, cache: Cache, device: str) -> None:
        self.spec, self.config, self.workspace = spec, spec.config, workspace
        self.cache, self.device = cache, torch.device(device)
        self.split_data = workspace.split_datasets[spec.dataset]
        self.sample, self.folds = self.split_data.sample(
            spec.split, self.config.per_class, spec.seed
        )
        self.measures = workspace.measures(spec)
        self.model: Model | None = None  # of the last fit, as are the next two
        self.curves = Curves()
        self.facts: dict[str, float] = {}
        self.checks: list[float | None] = []  # None where the rows cannot give the measure
        self.pruned_at: int | None = None  # the steps that it had taken

    def run(self) -> Stages[tuple[Scores, dict[str, float]]]:
        """The measures of both pools with the test outcomes, and the facts."""
        spec, targets = self.spec, self.workspace.targets
        samples = [train for train, _ in self.folds]
        samples += [self.sample] if self.split_data.folds and spec.phase != "search" else []
        # Under cv, the first fold decides on pruning.
        evaluators = [(yield from self._judged(*self.folds[0]))] if spec.rungs else []
        if self.pruned_at is not None:
            assert self.checks[-1] is not None
            reached = Scores({f"val_{targets[0]}": self.checks[-1]})
            return reached, self._facts(pruned_at_step=self.pruned_at)
        evaluators += yield from self._fits(samples[len(evaluators) :])
        validations = [
            own.validation(rows) for own, (_, rows) in zip(evaluators, self.folds, strict=False)
        ]
        scores = self._validated(validations)
        if spec.phase != "search":  # a search trial is never handed the test pool
            scores = _joined(scores, self._test(evaluators, validations))
        for name in targets if spec.phase == "search" else ():
            if f"val_{name}" not in scores.measures:
                raise ValueError(f"{name} is searched, but the validation rows cannot give it")
        threshold = None if self.split_data.folds else validations[0].pairs.threshold()
        return scores, self._facts(verification_threshold=threshold) | scores.facts

    def fit(self, rows: np.ndarray) -> Evaluator:
        return self._finished(self.start(rows))

    def _fits(self, samples: Sequence[np.ndarray]) -> Stages[list[Evaluator]]:
        started, stops = [], []
        for rows in samples:
            started.append(self.start(rows))
            stops += (own := started[-1].fit.stops())
            if not own:  # it draws from torch's global generator, which the next start seeds anew
                started[-1].fit.finish()
        if stops:
            yield stops
        return [self._finished(each) for each in started]

    def _judged(self, rows: np.ndarray, judged_on: np.ndarray) -> Stages[Evaluator]:
        """A fit that ends at the first checkpoint where it scores below its bar."""
        started, target = self.start(rows), self.measures[self.workspace.targets[0]]
        stops, checkpoints = (
            started.fit.stops(self.spec.rungs),
            started.fit.checkpoints(self.spec.rungs),
        )
        for bar in (*self.spec.cutoffs, None):
            if stops:
                yield [stops.pop(0)]
            if (step := next(checkpoints, None)) is None:
                break
            on = self._evaluator(started).validation(judged_on)
            self.checks.append(value := score(on, [target]).measures.get(target.name))
            if bar is not None and value is not None and target.sign * (value - bar) < 0:
                self.pruned_at = step
                break
        checkpoints.close()
        return self._finished(started)

    def start(self, rows: np.ndarray) -> Started:
        preprocessed, more = self.preprocessed(rows), self._unlabelled(rows)
        fit, model = start_fit(self.spec, preprocessed, more, self.workspace, self.device)
        return Started(fit, model, preprocessed, len(more))

    def _finished(self, started: Started) -> Evaluator:
        fit = started.fit.finish(early=self.pruned_at is not None)
        self.model, self.curves = started.model, fit.curves
        self.facts = facts_of(self.spec, fit, self.facts)
        if self.config.method.unlabelled_rows:
            self.facts["unlabelled_rows"] = float(started.unlabelled)
        return self._evaluator(started)

    def _evaluator(self, started: Started) -> Evaluator:
        objective, k, seed = started.fit.objective, self.config.k, self.spec.seed
        hinge = objective.hinge if objective else None
        return Evaluator(started.model, started.rows, k, seed, hinge, objective)

    def score_again(self) -> tuple[Scores, dict[str, float]]:
        """The further scores of a finished trial, from its saved model or else from a new fit.

        Under cv, validation scores need a fit for each fold, so only a searched measure gets them.
        """
        spec = self.spec
        assert isinstance(spec, ScoringSpec)
        if spec.model:
            model, hinge = model_from_files(spec.model), self.config.method.hinge(spec.facts)
            model.network.to(self.device)
            evaluator = Evaluator(
                model, self.preprocessed(self.sample), self.config.k, spec.seed, hinge
            )
        else:
            evaluator = self.fit(self.sample)
        validations = [] if self.split_data.folds else [evaluator.validation(self.folds[0][1])]
        test = evaluator.test(self.split_data.splits[spec.split], *validations)
        if not validations and self.measures.keys() & self.workspace.targets:
            validations = [self.fit(train).validation(rows) for train, rows in self.folds]
        scores = _joined(self._validated(validations), self._tested(test))
        now = score(test, [MEASURES["knn_accuracy"]]).measures.get("knn_accuracy", 0)
        if drift := abs(now - spec.measures.get("test_knn_accuracy", 0)):  # on other hardware
            scores.facts |= {f"{name}/{DRIFT}": drift for name in spec.extras}
        return scores, scores.facts

    def preprocessed(self, rows: np.ndarray) -> Preprocessed:
        spec, data, labels = self.spec, self.split_data, None
        if share := self.config.label_noise:
            labels = noisy_labels(data.data.labels, rows, share, seed_for(spec.seed, "label noise"))
        settings = self.config.preprocess
        return Preprocessed(self.cache, spec.dataset, data, rows, settings, spec.split, labels)

    def _unlabelled(self, rows: np.ndarray) -> np.ndarray:
        """Of the training pool, and never of a group or class that a fold holds out."""
        if not (wanted := self.config.method.unlabelled_rows):
            return rows[:0]
        units, pool = self.split_data.units.of_row, self.split_data.splits[self.spec.split].train
        pool = np.setdiff1d(pool, self.sample)
        pool = pool[~np.isin(units[pool], units[np.setdiff1d(self.sample, rows)])]
        rng = np.random.default_rng(seed_for(self.spec.seed, "unlabelled"))
        return np.sort(rng.permutation(pool)[:wanted])

    def _validated(self, validations: list[Evaluation]) -> Scores:
        folds = [score(on, self.measures.values()) for on in validations]
        facts = {k.replace("/", "/val_"): v for fold in folds for k, v in fold.facts.items()}
        return Scores(_mean("val", folds, validations), {}, facts)

    def _tested(self, test: Evaluation) -> Scores:
        found = score(test, self.measures.values())
        measures = {f"test_{name}": value for name, value in found.measures.items()}
        return Scores(measures, found.rows, found.facts)

    def _test(self, evaluators: list[Evaluator], validations: list[Evaluation]) -> Scores:
        """Under cv, the model of the whole sample follows those of the folds."""
        split, by_fold = self.split_data.splits[self.spec.split], {}
        tests = [own.test(split, on) for own, on in zip(evaluators, validations, strict=False)]
        if self.split_data.folds:
            # A threshold suits only the model that it was found for, so each fold uses its own.
            needy = [measure for measure in self.measures.values() if measure.needs_validation]
            by_fold = _mean("test", [score(on, needy) for on in tests], validations)
            tests = [evaluators[-1].test(split)]
        (test,) = tests
        test.held_out = validations
        found = self._tested(test)
        if self.spec.number == self.spec.split == 0:
            found.rows |= picture(test.train.points, test.points, test.model.distance)
        return _joined(found, Scores(by_fold))

    def _facts(self, **more: float | None) -> dict[str, float]:
        known = {name: float(value) for name, value in more.items() if value is not None}
        return {"train_rows": float(len(self.sample))} | self.facts | known


def _joined(first: Scores, second: Scores) -> Scores:
    parts = zip(vars(first).values(), vars(second).values(), strict=True)
    return Scores(*(ours | theirs for ours, theirs in parts))


def _mean(pool: str, folds: list[Scores], validations: list[Evaluation]) -> dict[str, float]:
    """Weighted by the folds' validation rows, over the folds that have the measure."""
    means, sizes = {}, [len(on.pool.labels) for on in validations]
    for name in dict.fromkeys(name for fold in folds for name in fold.measures):
        found = [
            (f.measures[name], n) for f, n in zip(folds, sizes, strict=True) if name in f.measures
        ]
        values, weights = zip(*found, strict=True)
        means[f"{pool}_{name}"] = (
            float(np.average(values, weights=weights)) if found[1:] else values[0]
        )
    return means
