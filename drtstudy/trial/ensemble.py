"""The trial of an ensemble, which fits its members on its own sample and folds, and weighs them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drtstudy.ledger.records import UNLABELLED_ROWS
from drtstudy.measures.evaluation import Evaluation
from drtstudy.models.description import Member
from drtstudy.models.fitting import fit_mixture
from drtstudy.models.mixing import greedy_weights, row_shares
from drtstudy.models.stages.chain import Chain
from drtstudy.models.stages.ensemble import Branches
from drtstudy.trial.fitting import model_of
from drtstudy.trial.trial import Pausing, Trial

MOST_PROBABILITIES = 2**22  # of one member, from which the weights are found


@dataclass(frozen=True)
class _Branch:
    stages: Chain
    z: np.ndarray  # what they make of the training rows
    start: int  # of its columns

    @cached_property
    def factor(self) -> float:
        """It brings their spread near 1. As a power of 2, it can be undone without rounding."""
        spread = float(np.linalg.norm(self.z.std(axis=0, dtype=np.float64)))
        return 2.0 ** -round(np.log2(spread)) if spread else 1.0


class EnsembleTrial(Trial):
    @cached_property
    def members(self) -> list[Trial]:
        return [
            Trial(spec, self.workspace, self.cache, str(self.device)).on(
                self.sample, self.folds, self.pool
            )
            for spec in self.spec.member_specs
        ]

    def _fit_each(self, samples: Sequence[np.ndarray]) -> Pausing[list[Evaluation]]:
        for member in self.members:
            yield from member.fits([train for train, _ in self.folds])
        weighed = [pair for pair in zip(self.members, self._weights(), strict=True) if pair[1]]
        for member, _ in weighed:
            yield from member.fits(samples)
        return [self._mixed(rows, weighed) for rows in samples]

    def _weights(self) -> list[float]:
        classes = np.arange(len(self.split_data.data.classes))
        labels = np.concatenate([on.pool.labels for on in self.members[0].out_of_fold()])
        step = 1 + len(labels) * len(classes) // MOST_PROBABILITIES

        def held_out(member: Trial) -> np.ndarray:
            confidence = _confidence(member)
            parts = [on.evidence[0].by_class(confidence, classes) for on in member.out_of_fold()]
            return np.concatenate(parts)[::step]

        probabilities = np.stack(list(map(held_out, self.members)))
        shares = row_shares(labels[::step], self.workspace.balanced)
        return greedy_weights(probabilities, labels[::step], shares).tolist()

    def _mixed(self, rows: np.ndarray, weighed: list[tuple[Trial, float]]) -> Evaluation:
        branches: dict[object, _Branch] = {}
        members = []
        for trial, weight in weighed:
            model = trial.fit(rows).model
            own = Chain(stage.cpu() for stage in model.stages.features if not stage.common)
            start = sum(branch.z.shape[1] for branch in branches.values())
            # Classifiers with the same preprocessing have the same features.
            key = trial if own.after_preprocessing else trial.config.preprocess
            branch = branches.setdefault(key, _Branch(own, model.gallery.z, start))
            members.append(
                Member(
                    trial.spec.method,
                    trial.spec.objective,
                    trial.spec.settings,
                    trial.facts,
                    weight,
                    confidence=_confidence(trial).tolist(),
                    columns=[branch.start, branch.start + branch.z.shape[1]],
                    factor=branch.factor,
                )
            )
        chains = [branch.stages for branch in branches.values()]
        factors = [branch.factor for branch in branches.values()]
        features = np.hstack([branch.z * branch.factor for branch in branches.values()])
        preprocessed = self.preprocessed(rows)
        classifiers = [trial.fit(rows).model.stages.classifier for trial, _ in weighed]
        mixture = fit_mixture(members, features, preprocessed.train.labels, classifiers)
        common = preprocessed.stages.where(lambda stage: stage.common)
        stages = Chain([*common, Branches(chains, factors), mixture])
        model = model_of(self.spec, stages, preprocessed, self.workspace, members)
        self.facts = {"embedding_dim": model.description.dim, "members": len(members)}
        used = [m.facts[UNLABELLED_ROWS] for m in members if UNLABELLED_ROWS in m.facts]
        self.facts |= {UNLABELLED_ROWS: max(used)} if used else {}
        return Evaluation(model, preprocessed.train, False, preprocessed, self.spec.seed)


def _confidence(member: Trial) -> np.ndarray:
    weights = member.out_of_fold()[0].confidence_weights
    assert weights is not None
    return weights
