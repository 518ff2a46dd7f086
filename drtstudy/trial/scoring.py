"""Every measure of one fitted model on one held-out pool. docs/measures.md defines them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from drtstudy.errors import DivergedError
from drtstudy.learning.distances import listed_distances
from drtstudy.learning.objectives.base import Hinge
from drtstudy.measures import robustness, verification
from drtstudy.measures.accuracy import accuracy, balanced_accuracy
from drtstudy.measures.neighbours import NOT_SCORED, Points, knn_predict, matches, retrieval
from drtstudy.measures.verification import Roc, has_both_kinds
from drtstudy.trial.fitting import Fitted
from drtstudy.trial.stage import Pool, Stage


@dataclass
class Scores:
    """A measure that the pool cannot support, for want of same-class pairs say, is left out."""

    measures: dict[str, float] = field(default_factory=dict)
    rows: dict[str, np.ndarray] = field(default_factory=dict)  # outcomes by row or pair


class Scorer:
    def __init__(self, fitted: Fitted, stage: Stage, k: int) -> None:
        self.fitted, self.stage, self.train, self.k = fitted, stage, stage.train, k
        self.options, self.unseen = stage.division.measures, stage.division.unseen_classes
        self.distance = fitted.model.description.distance
        self.hinge = fitted.objective.hinge if fitted.objective else None
        self.gallery = self._embed(stage.train.inputs)
        self.threshold: float | None = None  # only `validate` sets it
        self._embedded = {self.train: self.gallery}

    def validate(self, rows: np.ndarray) -> dict[str, float]:
        """The measures of these validation rows. Their pairs also set the threshold."""
        pool = self.stage.pool(rows)
        scores = self.score(rows, pool.pairs)
        measures, d, same = scores.measures, scores.rows["pair_distance"], pool.same(pool.pairs)
        if has_both_kinds(same, each=2):
            measures["verification_accuracy"] = verification.cross_fitted_accuracy(d, same)
            self.threshold = Roc.of(d, same).best_threshold()
        return measures

    def verify(self, rows: np.ndarray, pairs: np.ndarray) -> float | None:
        """The accuracy on these pairs at the threshold that the validation pairs set."""
        d, same = self._pairs(self.stage.pool(rows), pairs)
        if self.threshold is None or not has_both_kinds(same):
            return None
        return verification.verification_accuracy(d, same, self.threshold)

    @torch.no_grad()
    def score(self, rows: np.ndarray, pairs: np.ndarray) -> Scores:
        """Every measure that needs no threshold."""
        scores, pool = Scores(), self.stage.pool(rows)
        self._neighbours(scores, pool, self._points(pool))
        d, same = self._pairs(pool, pairs)
        scores.rows["pair_distance"] = d
        if has_both_kinds(same):
            roc, far = Roc.of(d, same), self.options.far
            scores.measures |= {
                "roc_auc": roc.auc(),
                "eer": roc.eer(),
                "tar_at_far": roc.tar_at(far),
            }
            if self._training_auc is not None:
                scores.measures["generalization_gap"] = self._training_auc - roc.auc()
        own = self.hinge if self.hinge and self.hinge.feature_distance == self.distance else None
        neighbours = pool.neighbours(own.input_distance if own else self.distance)
        z = self._points(pool).z.cpu()
        distortion = robustness.isometry_distortion(z[pool.subset], neighbours, self.distance)
        if distortion is not None:
            scores.measures["isometry_distortion"] = distortion
        if self.hinge:
            scores.measures |= self._paper(pool, z, self.hinge)
        return scores

    def embedded(self, rows: np.ndarray) -> Points:
        return self._points(self.stage.pool(rows))

    def _neighbours(self, scores: Scores, pool: Pool, embedded: Points) -> None:
        references, scored = self.gallery, np.ones(len(embedded), dtype=bool)
        if self.unseen:  # leave one out; a row with no classmate to find is not asked to
            references, scored = embedded, (matches(embedded, embedded) > 0).cpu().numpy()
        if not scored.any():
            return
        noisy = robustness.with_noise(
            pool.inputs.z, self.options.noise * self.train.spacing, pool.seed
        )
        queries = {"knn": embedded, "perturbed": self._embed(pool.inputs.moved_to(noisy))}
        predicted = {
            name: knn_predict(points, references, self.k, self.distance).cpu().numpy()
            for name, points in queries.items()
        }
        objective = None if self.unseen else self.fitted.objective
        if objective and (head := objective.classify(embedded.z)) is not None:
            if head.is_floating_point() or head.shape != (len(embedded),):
                raise TypeError("classify() must return one whole number per row, as argmax does")
            predicted["head"] = self.fitted.classes[head.cpu().numpy()]
        truth = pool.labels[scored]
        for name, labels in predicted.items():
            scores.measures[f"{name}_accuracy"] = accuracy(labels[scored], truth)
            scores.rows[f"{name}_predicted"] = np.where(scored, labels, NOT_SCORED).astype(np.int32)
        scores.measures["balanced_accuracy"] = balanced_accuracy(predicted["knn"][scored], truth)
        for name, by_query in retrieval(embedded, references, self.distance).items():
            scores.rows[name] = by_query.float().cpu().numpy()
            if by_query.isfinite().any():
                scores.measures[name] = float(by_query.nanmean())

    def _paper(self, pool: Pool, z: Tensor, hinge: Hinge) -> dict[str, float]:
        """R_emp, R, and the quantities of the DRT paper's theorem."""
        (empirical, training_delta), (expected, delta) = self._on_training, self._hinge_on(pool, z)
        found = {
            "empirical_loss": empirical,
            "expected_loss": expected,
            "generalization_error": expected - empirical,
        }
        if regions := self.train.regions(hinge.input_distance):
            gamma, delta = regions[0], max(delta, training_delta)
            found |= {
                "theorem_gamma": gamma,
                "theorem_delta": delta,
                "theorem_k": float(regions[1]),
            }
            found["theorem_epsilon"] = 2 * (gamma + delta)
        return found

    def _hinge_on(self, pool: Pool, z: Tensor) -> tuple[float, float]:
        """H and δ."""
        assert self.hinge
        inputs, z = pool.inputs.take(pool.subset), z[pool.subset]
        gamma, _ = self.train.regions(self.hinge.input_distance) or (0.0, 0)
        loss = robustness.hinge_loss(inputs.moved_to(z), self.hinge)
        return loss, robustness.largest_change(inputs, z, gamma, self.hinge)

    @cached_property
    def _on_training(self) -> tuple[float, float]:
        return self._hinge_on(self.train, self.gallery.z.cpu())

    @cached_property
    def _training_auc(self) -> float | None:
        d, same = self._pairs(self.train, self.train.pairs)
        return Roc.of(d, same).auc() if has_both_kinds(same) else None

    def _points(self, pool: Pool) -> Points:
        if pool not in self._embedded:
            self._embedded[pool] = self._embed(pool.inputs)
        return self._embedded[pool]

    def _pairs(self, pool: Pool, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance of each pair, and whether it is of one class."""
        first, second = torch.tensor(pairs).T
        d = listed_distances(self._points(pool).z.cpu(), first, second, self.distance).numpy()
        return d, pool.same(pairs)

    def _embed(self, inputs: Points) -> Points:
        z = self.fitted.model.network.embed(inputs.z)
        if z.shape != (len(inputs), self.fitted.model.description.dim):
            raise ValueError(f"the network's output has shape {tuple(z.shape)}, not (rows, dim)")
        if not z.square().sum().isfinite():
            raise DivergedError("the embedding is not finite")
        return inputs.moved_to(z)
