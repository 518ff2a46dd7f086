"""One trial's fits and scores: a model for each fold, and for a replicate the test pool."""

from collections.abc import Iterable

import numpy as np
import torch

from drtstudy.learning import Curves
from drtstudy.measures import MEASURES
from drtstudy.measures.evaluation import Evaluation
from drtstudy.models.saved import Model
from drtstudy.study.cells import TrialSpec
from drtstudy.trial.fitting import facts_of, start_fit
from drtstudy.trial.picture import picture
from drtstudy.trial.preprocessed import Cache, Preprocessed
from drtstudy.trial.scoring import Evaluator, Scores, score
from drtstudy.trial.workspace import Workspace


class Trial:
    """Its methods need the process's state that `TrialRunner.isolated` sets."""

    def __init__(self, spec: TrialSpec, workspace: Workspace, cache: Cache, device: str) -> None:
        self.spec, self.config, self.workspace = spec, spec.config, workspace
        self.cache, self.device = cache, torch.device(device)
        self.split_data = workspace.split_datasets[spec.dataset]
        self.sample, self.folds = self.split_data.sample(
            spec.split, self.config.per_class, spec.seed
        )
        asked = workspace.targets if spec.phase == "search" else workspace.reported
        self.measures = [name for name, own in MEASURES.items() if own.always or name in asked]
        self.model: Model | None = None  # of the last fit, as are the next two
        self.curves = Curves()
        self.facts: dict[str, float] = {}
        self.checks: list[float | None] = []  # None where the rows cannot give the measure
        self.pruned_at: int | None = None  # the steps that it had taken

    def run(self) -> tuple[Scores, dict[str, float]]:
        """The measures of both pools with the test outcomes, and the facts."""
        spec, targets = self.spec, self.workspace.targets
        evaluators = [self.fit(*self.folds[0])]  # under cv, the first fold decides on pruning
        if self.pruned_at is not None:
            assert self.checks[-1] is not None
            reached = Scores({f"val_{targets[0]}": self.checks[-1]})
            return reached, self._facts(pruned_at_step=self.pruned_at)
        evaluators += [self.fit(train) for train, _ in self.folds[1:]]
        validations = [
            own.validation(rows) for own, (_, rows) in zip(evaluators, self.folds, strict=True)
        ]
        scores = Scores(_mean("val", [score(on, self.measures) for on in validations], validations))
        if spec.phase != "search":  # the only place where a trial is handed the test pool
            test = self._test(evaluators, validations)
            scores = Scores(scores.measures | test.measures, test.rows)
        for name in targets if spec.phase == "search" else ():
            if f"val_{name}" not in scores.measures:
                raise ValueError(f"{name} is searched, but there are too few pairs to measure it")
        threshold = None if self.split_data.folds else validations[0].pairs.threshold()
        return scores, self._facts(verification_threshold=threshold)

    def fit(self, rows: np.ndarray, judged_on: np.ndarray | None = None) -> Evaluator:
        """With `judged_on`, it ends at the first checkpoint where it scores below its bar there."""
        preprocessed, target = self.preprocessed(rows), self.workspace.targets[0]
        fit, model = start_fit(self.spec, preprocessed, self.workspace.code, self.device)

        def evaluator() -> Evaluator:
            hinge = fit.objective.hinge if fit.objective else None
            return Evaluator(model, preprocessed, self.config.k, hinge, fit.objective)

        if judged_on is not None:
            for step, bar in zip(fit.checkpoints(self.spec.rungs), self.spec.bars, strict=False):
                value = score(evaluator().validation(judged_on), [target]).measures.get(target)
                self.checks.append(value)
                if (
                    bar is not None
                    and value is not None
                    and MEASURES[target].sign * (value - bar) < 0
                ):
                    self.pruned_at = step
                    break
        fit.finish(early=self.pruned_at is not None)
        self.model, self.curves = model, fit.curves
        self.facts = facts_of(self.spec, fit, self.facts)
        return evaluator()

    def score_saved(self, model: Model, facts: dict[str, float], names: Iterable[str]) -> Scores:
        """Test scores of the model that this trial saved, given its record's facts.

        A saved model keeps no head and, under cv, none of the folds' models. Measures that need
        those are left out.
        """
        hinge = self.config.method.hinge(facts)
        evaluator = Evaluator(model, self.preprocessed(self.sample), self.config.k, hinge)
        validation = None if self.split_data.folds else evaluator.validation(self.folds[0][1])
        return score(evaluator.test(self.split_data.splits[self.spec.split], validation), names)

    def preprocessed(self, rows: np.ndarray) -> Preprocessed:
        return Preprocessed(
            self.cache, self.spec.dataset, self.split_data, rows, self.config.preprocess
        )

    def _test(self, evaluators: list[Evaluator], validations: list[Evaluation]) -> Scores:
        split, by_fold = self.split_data.splits[self.spec.split], {}
        tests = [own.test(split, on) for own, on in zip(evaluators, validations, strict=True)]
        if self.split_data.folds:
            # A threshold suits only the model that it was found for, so each fold uses its own.
            names = [name for name in self.measures if MEASURES[name].needs_validation]
            by_fold = _mean("test", [score(on, names) for on in tests], validations)
            tests = [self.fit(self.sample).test(split)]
        (test,) = tests
        found = score(test, self.measures)
        if self.spec.number == self.spec.split == 0:
            found.rows |= picture(test.train.points, test.points, test.model.distance)
        measures = {f"test_{name}": value for name, value in found.measures.items()}
        return Scores(measures | by_fold, found.rows)

    def _facts(self, **more: float | None) -> dict[str, float]:
        known = {name: float(value) for name, value in more.items() if value is not None}
        return {"train_rows": float(len(self.sample))} | self.facts | known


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
