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
from drtstudy.study.measures import MEASURES
from drtstudy.trial.fitting import Fitted
from drtstudy.trial.preprocessed import Pool, Preprocessed


@dataclass
class Scores:
    """A measure that the pool cannot support, for want of same-class pairs say, is left out."""

    measures: dict[str, float] = field(default_factory=dict)
    rows: dict[str, np.ndarray] = field(default_factory=dict)  # outcomes by row or pair


class Scorer:
    def __init__(self, fitted: Fitted, preprocessed: Preprocessed, k: int) -> None:
        self.fitted, self.preprocessed, self.train, self.k = (
            fitted,
            preprocessed,
            preprocessed.train,
            k,
        )
        self.options, self.unseen = (
            preprocessed.split_data.measures,
            preprocessed.split_data.unseen_classes,
        )
        self.distance = fitted.model.description.distance
        self.hinge = fitted.objective.hinge if fitted.objective else None
        self.threshold: float | None = None  # only `validate` sets it
        self._embedded: dict[Pool, Points] = {}
        self._distances: dict[Pool, tuple[np.ndarray, np.ndarray]] = {}  # the last pairs, and d

    @property
    def gallery(self) -> Points:
        return self._points(self.train)

    def validate(self, rows: np.ndarray) -> dict[str, float]:
        """The measures of these validation rows. Their pairs also set the threshold."""
        pool = self.preprocessed.pool(rows)
        scores = self.score(rows, pool.pairs)
        self._cross_fitted(scores, pool, pool.pairs)
        if "verification_accuracy" in scores.measures:
            self.threshold = Roc.of(*self._pairs(pool, pool.pairs)).best_threshold()
        return scores.measures

    @torch.no_grad()
    def validate_one(self, rows: np.ndarray, name: str) -> float | None:
        """One of the measures that a search can start with, at the cost of that one alone."""
        scores, pool = Scores(), self.preprocessed.pool(rows)
        if MEASURES[name].on_pairs:
            part = self._cross_fitted if name == "verification_accuracy" else self._roc
            part(scores, pool, pool.pairs)
        elif name in ("map_at_r", "r_precision"):
            self._retrieval(scores, pool)
        else:
            (self._perturbed if name == "perturbed_accuracy" else self._knn)(scores, pool)
        return scores.measures.get(name)

    def verify(self, rows: np.ndarray, pairs: np.ndarray) -> float | None:
        """The accuracy on these pairs at the threshold that the validation pairs set."""
        d, same = self._pairs(self.preprocessed.pool(rows), pairs)
        if self.threshold is None or not has_both_kinds(same):
            return None
        return verification.verification_accuracy(d, same, self.threshold)

    @torch.no_grad()
    def score(self, rows: np.ndarray, pairs: np.ndarray) -> Scores:
        """Every measure that needs no threshold."""
        scores, pool = Scores(), self.preprocessed.pool(rows)
        for part in (self._knn, self._perturbed, self._head, self._retrieval):
            part(scores, pool)
        self._roc(scores, pool, pairs)
        if "roc_auc" in scores.measures and self._training_auc is not None:
            scores.measures["generalization_gap"] = self._training_auc - scores.measures["roc_auc"]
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
        return self._points(self.preprocessed.pool(rows))

    def _pairs(self, pool: Pool, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance of each pair, and whether it is of one class."""
        if pool not in self._distances or self._distances[pool][0] is not pairs:
            d = pair_distances(self._points(pool).z, pairs, self.distance)
            self._distances[pool] = pairs, d
        return self._distances[pool][1], pool.same(pairs)

    def _references(self, pool: Pool) -> Points:
        return self._points(pool) if self.unseen else self.gallery

    def _scored(self, pool: Pool) -> np.ndarray:
        """With unseen classes each row is left out, and one with no classmate is not asked."""
        if self.unseen:
            return (matches(pool.inputs, pool.inputs) > 0).numpy()
        return np.ones(len(pool.labels), dtype=bool)

    def _knn(self, scores: Scores, pool: Pool) -> None:
        if (scored := self._scored(pool)).any():
            predicted = self._vote(scores, pool, "knn", self._points(pool))[scored]
            scores.measures["balanced_accuracy"] = balanced_accuracy(predicted, pool.labels[scored])

    def _perturbed(self, scores: Scores, pool: Pool) -> None:
        if self._scored(pool).any():
            length = self.options.noise * self.train.spacing
            noisy = robustness.with_noise(pool.inputs.z, length, pool.seed)
            self._vote(scores, pool, "perturbed", self._embed(pool.inputs.moved_to(noisy)))

    def _head(self, scores: Scores, pool: Pool) -> None:
        objective = None if self.unseen else self.fitted.objective
        if objective and (head := objective.classify(self._points(pool).z)) is not None:
            if head.is_floating_point() or head.shape != pool.labels.shape:
                raise TypeError("classify() must return one whole number per row, as argmax does")
            self._note(scores, pool, "head", self.fitted.classes[head.cpu().numpy()])

    def _vote(self, scores: Scores, pool: Pool, name: str, queries: Points) -> np.ndarray:
        labels = knn_predict(queries, self._references(pool), self.k, self.distance).cpu().numpy()
        self._note(scores, pool, name, labels)
        return labels

    def _note(self, scores: Scores, pool: Pool, name: str, labels: np.ndarray) -> None:
        scored = self._scored(pool)
        scores.measures[f"{name}_accuracy"] = accuracy(labels[scored], pool.labels[scored])
        scores.rows[f"{name}_predicted"] = np.where(scored, labels, NOT_SCORED).astype(np.int32)

    def _retrieval(self, scores: Scores, pool: Pool) -> None:
        if not self._scored(pool).any():
            return
        found = retrieval(self._points(pool), self._references(pool), self.distance)
        for name, by_query in found.items():
            scores.rows[name] = by_query.float().cpu().numpy()
            if by_query.isfinite().any():
                scores.measures[name] = float(by_query.nanmean())

    def _roc(self, scores: Scores, pool: Pool, pairs: np.ndarray) -> None:
        d, same = self._pairs(pool, pairs)
        scores.rows["pair_distance"] = d
        if has_both_kinds(same):
            roc, far = Roc.of(d, same), self.options.far
            scores.measures |= {
                "roc_auc": roc.auc(),
                "eer": roc.eer(),
                "tar_at_far": roc.tar_at(far),
            }

    def _cross_fitted(self, scores: Scores, pool: Pool, pairs: np.ndarray) -> None:
        d, same = self._pairs(pool, pairs)
        if has_both_kinds(same, each=2):
            scores.measures["verification_accuracy"] = verification.cross_fitted_accuracy(d, same)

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

    def _embed(self, inputs: Points) -> Points:
        z = self.fitted.model.network.embed(inputs.z)
        if z.shape != (len(inputs), self.fitted.model.description.dim):
            raise ValueError(f"the network's output has shape {tuple(z.shape)}, not (rows, dim)")
        if not z.square().sum().isfinite():
            raise DivergedError("the embedding is not finite")
        return inputs.moved_to(z)


def pair_distances(z: Tensor, pairs: np.ndarray, distance: str) -> np.ndarray:
    first, second = torch.tensor(pairs).T
    return listed_distances(z.cpu(), first, second, distance).numpy()
