"""One trial's fits and scores: a model for each fold, and for a replicate the test pool."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self, TypeVar

import numpy as np
import torch

from drtstudy.data.label_noise import noisy_labels
from drtstudy.data.split_dataset import Fold
from drtstudy.learning.curves import Curves
from drtstudy.learning.packs.pack import Stop, train_together
from drtstudy.ledger.records import DRIFT, UNLABELLED_AT_HAND, UNLABELLED_ROWS
from drtstudy.measures import MEASURES
from drtstudy.measures.evaluation import Evaluation
from drtstudy.models.fitted import Model
from drtstudy.models.fitting import Fitting
from drtstudy.models.reading import from_files
from drtstudy.models.stages.chain import Chain
from drtstudy.models.stages.tuned import TunedBackbone
from drtstudy.seeds import seed_for
from drtstudy.study.cells import ScoringSpec, TrialSpec
from drtstudy.trial.calibration import calibrated, with_every_row
from drtstudy.trial.fitting import facts_of, model_of, start_fitting
from drtstudy.trial.picture import picture
from drtstudy.trial.preprocessed import Cache, Preprocessed
from drtstudy.trial.scoring import Scores, class_scores, mean_over_folds, score
from drtstudy.trial.workspace import Workspace

Result = TypeVar("Result")
Pausing = Generator[list[Stop], None, Result]
"""Work that pauses before its networks train, so that a pack can take their steps with others'.

Whatever is still untrained when it goes on, it trains alone.
"""


def completed(work: Pausing[Result]) -> Result:
    try:
        while True:
            train_together(next(work))
    except StopIteration as end:
        return end.value


class Started(NamedTuple):
    fitting: Fitting
    rows: Preprocessed
    unlabelled: int  # rows at hand


class Trial:
    """Its methods need the process's state that `TrialRunner.isolated` sets.

    A fit is handed on as the `Evaluation` of its model on its training sample.
    """

    def __init__(self, spec: TrialSpec, workspace: Workspace, cache: Cache, device: str) -> None:
        self.spec = spec
        self.config = spec.config
        self.workspace = workspace
        self.cache = cache
        self.device = torch.device(device)
        self.split_data = workspace.split_datasets[spec.dataset]
        self.split = self.split_data.splits[spec.split]
        self.pool = self.split.train  # no other labelled row may reach its training
        self.sample, self.folds = self.split_data.sample(
            spec.split, self.config.per_class, spec.seed, self.config.sampling
        )
        self.measures = workspace.measures(spec)
        self.model: Model | None = None  # of a replicate
        self.curves = Curves()  # of the last fit, as are the facts
        self.facts: dict[str, float] = {}
        self.checks: list[float | None] = []  # None where the rows cannot give the measure
        self.pruned_at: int | None = None  # the steps that it had taken
        self._fitted: dict[bytes, Evaluation] = {}  # by their training rows
        self._held_out: list[Evaluation] = []

    def on(self, sample: np.ndarray, folds: list[Fold], pool: np.ndarray) -> Self:
        """The same trial on other rows."""
        other = type(self)(self.spec, self.workspace, self.cache, str(self.device))
        other.sample = sample
        other.folds = folds
        other.pool = pool
        return other

    def run(self) -> Pausing[Scores]:
        spec = self.spec
        targets = self.workspace.targets
        samples = [train for train, _ in self.folds]
        if self.split_data.folds and spec.phase != "search":
            samples.append(self.sample)
        # Under cv, the first fold decides on pruning.
        fits = [(yield from self._judged(*self.folds[0]))] if spec.rungs else []
        if self.pruned_at is not None:
            assert self.checks[-1] is not None
            facts = self._facts(pruned_at_step=self.pruned_at)
            return Scores({f"val_{targets[0]}": self.checks[-1]}, facts=facts)
        fits += yield from self.fits(samples[len(fits) :])
        validations = self._on_folds(fits)
        scores = self._validated(validations) | Scores(rows=class_scores(validations))
        if spec.phase == "search":  # which is never handed the test pool
            absent = [name for name in targets if f"val_{name}" not in scores.measures]
            if absent:
                raise ValueError(f"{absent[0]} is searched, but the validation rows cannot give it")
        else:
            scores |= self._test(fits[-1], validations)
        threshold = None if self.split_data.folds else validations[0].pairs.threshold()
        return Scores(facts=self._facts(verification_threshold=threshold)) | scores

    def fit(self, rows: np.ndarray) -> Evaluation:
        return completed(self.fits([rows]))[0]

    def start(self, rows: np.ndarray) -> Started:
        preprocessed = self.preprocessed(rows)
        at_hand = self.unlabelled(rows) if self.config.unlabelled else rows[:0]
        rng = np.random.default_rng(seed_for(self.spec.seed, "unlabelled"))
        drawn = np.sort(at_hand[rng.permutation(len(at_hand))[: self.config.unlabelled]])
        fitting = start_fitting(self.spec, preprocessed, drawn, self.workspace, self.device)
        return Started(fitting, preprocessed, len(at_hand))

    def unlabelled(self, rows: np.ndarray) -> np.ndarray:
        """For a fit on `rows`: the rest of the training pool, and the rows that have no label.

        None is of a group or class that the fit is scored on, or a copy of such a row.
        """
        units = self.split_data.units.of_row
        held_out = [scored for train, scored in self.folds if np.array_equal(train, rows)]
        closed = np.concatenate([np.setdiff1d(self.sample, rows), *held_out])
        pool = self.pool[~np.isin(units[self.pool], units[closed])]
        hidden = np.setdiff1d(pool, np.union1d(self.sample, rows))
        return np.concatenate([hidden, self.split_data.unlabelled_rows(np.union1d(pool, rows))])

    def restored(self, files: dict[str, bytes], facts: dict[str, float]) -> Evaluation:
        """Its fit on the whole sample, from the stages that it saved or else from its seed."""
        if self.config.method.classifies and not self.config.unlabelled:
            files = {}  # since it is fitted about as fast as it is loaded
        saved = from_files(files).stages if files else None
        if saved is None or not saved.whole:
            return self.fit(self.sample)
        for stage in saved.after_preprocessing:
            if stage.trained:
                stage.to(self.device)
        fit = self._evaluation(saved, self.preprocessed(self.sample))
        return replace(fit, hinge=self.config.method.hinge(facts))

    def validations(self, fit: Evaluation) -> list[Evaluation]:
        """For the `fit` on the whole sample. Under cv, each fold needs a fit of its own."""
        if self.split_data.folds:
            return self.out_of_fold()
        return self._on_folds([fit])

    def out_of_fold(self) -> list[Evaluation]:
        if not self._held_out:
            self._held_out = self._on_folds(completed(self.fits([rows for rows, _ in self.folds])))
        return self._held_out

    def _on_folds(self, fits: list[Evaluation]) -> list[Evaluation]:
        validations = [fit.on(rows) for fit, (_, rows) in zip(fits, self.folds, strict=False)]
        for on in validations:
            on.folds = validations
        return validations

    def for_use(self, fit: Evaluation, calibrated_model: Model) -> Model:
        """Under the goal identify, it has enrolled every other row of the data."""
        if self.workspace.identifies:
            return with_every_row(fit, calibrated_model, self.split_data.data).standing_alone()
        return calibrated_model.standing_alone()

    def score_again(self) -> Scores:
        """The further scores of a finished trial. Under cv, only a searched one is validated."""
        spec = self.spec
        assert isinstance(spec, ScoringSpec)
        fit = self.restored(spec.model, spec.facts)
        by_folds = self.split_data.folds
        searched = self.measures.keys() & self.workspace.targets
        validations = self.validations(fit) if searched or not by_folds else []
        test = fit.on_test(self.split, None if by_folds else validations[0])
        scores = self._validated(validations) | self._tested(test)
        now = score(test, [MEASURES["knn_accuracy"]]).measures.get("knn_accuracy", 0)
        drift = abs(now - spec.measures.get("test_knn_accuracy", 0))
        if drift:  # on other hardware
            scores.facts |= {f"{name}/{DRIFT}": drift for name in spec.extras}
        return scores

    def preprocessed(self, rows: np.ndarray) -> Preprocessed:
        spec = self.spec
        data = self.split_data
        labels = None
        if self.config.label_noise:
            seed = seed_for(spec.seed, "label noise")
            labels = noisy_labels(data.data.labels, rows, self.config.label_noise, seed)
        settings = self.config.preprocess
        named = self.config.class_names
        return Preprocessed(
            self.cache, spec.dataset, data, rows, settings, spec.split, labels, named
        )

    def fits(self, samples: Sequence[np.ndarray]) -> Pausing[list[Evaluation]]:
        """Each is made only once."""
        new = {rows.tobytes(): rows for rows in samples if rows.tobytes() not in self._fitted}
        if new:
            self._fitted |= zip(new, (yield from self._fit_each(list(new.values()))), strict=True)
        return [self._fitted[rows.tobytes()] for rows in samples]

    def _fit_each(self, samples: Sequence[np.ndarray]) -> Pausing[list[Evaluation]]:
        all_started = []
        all_stops = []
        for rows in samples:
            started = self.start(rows)
            stops = started.fitting.fit.stops()
            if not stops:  # it draws from torch's global generator, which the next start seeds anew
                started.fitting.fit.finish()
            all_started.append(started)
            all_stops += stops
        if all_stops:
            yield all_stops
        return [self._finished(started) for started in all_started]

    def _judged(self, rows: np.ndarray, judged_on: np.ndarray) -> Pausing[Evaluation]:
        """A fit that ends at the first checkpoint where it scores below its cutoff."""
        started = self.start(rows)
        target = self.measures[self.workspace.targets[0]]
        stops = started.fitting.fit.stops(self.spec.rungs)
        checkpoints = started.fitting.fit.checkpoints(self.spec.rungs)
        for cutoff in (*self.spec.cutoffs, None):
            if stops:
                yield [stops.pop(0)]
            step = next(checkpoints, None)
            if step is None:
                break
            value = score(self._as_it_is(started).on(judged_on), [target]).measures.get(target.name)
            self.checks.append(value)
            if cutoff is not None and value is not None and target.sign * (value - cutoff) < 0:
                self.pruned_at = step
                break
        checkpoints.close()
        return self._finished(started)

    def _finished(self, started: Started) -> Evaluation:
        fit = started.fitting.fit.finish(early=self.pruned_at is not None)
        self.curves = fit.curves
        self.facts = {"embedding_dim": started.fitting.dim} | facts_of(self.spec, fit, self.facts)
        if self.config.unlabelled:
            self.facts[UNLABELLED_ROWS] = min(started.unlabelled, self.config.unlabelled)
        if started.unlabelled > self.config.unlabelled:
            self.facts[UNLABELLED_AT_HAND] = started.unlabelled
        return self._as_it_is(started)

    def _as_it_is(self, started: Started) -> Evaluation:
        objective = started.fitting.fit.objective
        fit = self._evaluation(started.fitting.stages, started.rows)
        return replace(fit, objective=objective, hinge=objective.hinge if objective else None)

    def _evaluation(self, stages: Chain, rows: Preprocessed) -> Evaluation:
        tuned = stages.find(TunedBackbone)
        if tuned:
            tuned.caches = True
        model = model_of(self.spec, stages, rows, self.workspace)
        return Evaluation(model, rows.train, self.split_data.unseen_classes, rows, self.spec.seed)

    def _validated(self, validations: list[Evaluation]) -> Scores:
        folds = [score(on, self.measures.values()) for on in validations]
        facts = {k.replace("/", "/val_"): v for fold in folds for k, v in fold.facts.items()}
        return Scores(mean_over_folds("val", folds, _sizes(validations)), {}, facts)

    def _tested(self, test: Evaluation) -> Scores:
        found = score(test, self.measures.values())
        measures = {f"test_{name}": value for name, value in found.measures.items()}
        return replace(found, measures=measures)

    def _test(self, fit: Evaluation, validations: list[Evaluation]) -> Scores:
        """Of the `fit` on the whole sample, which is calibrated first."""
        model = calibrated(fit, validations)
        by_folds = self.split_data.folds
        test = fit.on_test(self.split, None if by_folds else validations[0])
        found = self._tested(replace(test, model=model))
        if by_folds:
            # A threshold suits only the model that it was found for, so each fold uses its own.
            needy = [measure for measure in self.measures.values() if measure.needs_validation]
            folds = [score(on.train.on_test(self.split, on), needy) for on in validations]
            found.measures |= mean_over_folds("test", folds, _sizes(validations))
        if self.spec.number == self.spec.split == 0:
            found.rows |= picture(fit.points, test.points, fit.model.distance)
        if self.spec.phase == "replicate":
            self.model = self.for_use(fit, model)
        return found

    def _facts(self, **more: float | None) -> dict[str, float]:
        facts = {"train_rows": len(self.sample)} | self.facts | more
        return {name: float(value) for name, value in facts.items() if value is not None}


def _sizes(validations: list[Evaluation]) -> list[int]:
    return [len(on.pool.rows) for on in validations]
