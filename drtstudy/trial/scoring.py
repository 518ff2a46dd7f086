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
    threshold: float | None = None  # the best on this pool's pairs, for use on others


class Scorer:
    def __init__(self, fitted: Fitted, stage: Stage, k: int) -> None:
        self.fitted, self.train, self.k = fitted, stage.train, k
        self.options, self.unseen = stage.division.measures, stage.division.unseen_classes
        self.distance = fitted.model.description.distance
        self.hinge = fitted.objective.hinge if fitted.objective else None
        self.gallery = self._embed(stage.train.inputs)

    def validate(self, pool: Pool) -> Scores:
        scores, d, same = self._score(pool, pool.pairs)
        if has_both_kinds(same, each=2):
            scores.measures["verification_accuracy"] = verification.cross_fitted_accuracy(d, same)
            scores.threshold = Roc.of(d, same).best_threshold()
        return scores

    def test(self, pool: Pool, pairs: np.ndarray, threshold: float | None) -> Scores:
        """`threshold` comes from validation pairs."""
        scores, d, same = self._score(pool, pairs)
        if threshold is not None and has_both_kinds(same):
            accuracy = verification.verification_accuracy(d, same, threshold)
            scores.measures["verification_accuracy"] = accuracy
        return scores

    @torch.no_grad()
    def _score(self, pool: Pool, pairs: np.ndarray) -> tuple[Scores, np.ndarray, np.ndarray]:
        scores, embedded = Scores(), self._embed(pool.inputs)
        self._neighbours(scores, pool, embedded)
        z = embedded.z.cpu()
        d, same = self._pairs(z, pool, pairs)
        scores.rows["pair_distance"] = d
        if has_both_kinds(same):
            roc = Roc.of(d, same)
            found = {
                "roc_auc": roc.auc(),
                "eer": roc.eer(),
                "tar_at_far": roc.tar_at(self.options.far),
            }
            scores.measures |= found
            if self._training_auc is not None:
                scores.measures["generalization_gap"] = self._training_auc - found["roc_auc"]
        if (
            distortion := robustness.isometry_distortion(z[pool.subset], pool.neighbours)
        ) is not None:
            scores.measures["isometry_distortion"] = distortion
        if self.hinge:
            scores.measures |= self._paper(pool, z, self.hinge)
        return scores, d, same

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
        d, same = self._pairs(self.gallery.z.cpu(), self.train, self.train.pairs)
        return Roc.of(d, same).auc() if has_both_kinds(same) else None

    def _pairs(self, z: Tensor, pool: Pool, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, second = torch.tensor(pairs).T
        d = listed_distances(z, first, second, self.distance).numpy()
        return d, pool.labels[pairs[:, 0]] == pool.labels[pairs[:, 1]]

    def _embed(self, inputs: Points) -> Points:
        z = self.fitted.model.network.embed(inputs.z)
        if z.shape != (len(inputs), self.fitted.model.description.dim):
            raise ValueError(f"the network's output has shape {tuple(z.shape)}, not (rows, dim)")
        if not z.square().sum().isfinite():
            raise DivergedError("the embedding is not finite")
        return inputs.moved_to(z)
