"""Accuracy when the held-out inputs get random noise."""

from __future__ import annotations

from drtstudy.lazy import Tensor, learning, np, torch
from drtstudy.measures.base import Accuracy
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.pool import Pool


class PerturbedAccuracy(Accuracy):
    title = "accuracy under noise"
    heading = "noisy"
    explanation = "`noisy` is accuracy when the held-out inputs get noise."
    outcomes = "perturbed_predicted"

    def predict(self, on: Evaluation) -> np.ndarray | None:
        if on.model.embed_items:  # which has no preprocessed inputs
            return None
        length = on.pool.options.noise * on.train.pool.once(_spacing)
        return on.decide(on.embedded(with_noise(on.pool.inputs.z, length, on.pool.seed)))


def _spacing(pool: Pool) -> float:
    return learning.neighbour_spacing(pool.inputs.take(pool.subset), pool.inputs)


def with_noise(x: Tensor, length: float, seed: int) -> Tensor:
    """Move each row by `length` in a random direction. The seed alone fixes the directions."""
    noise = torch.randn(x.shape, generator=torch.Generator().manual_seed(seed), dtype=x.dtype)
    return x + length * torch.nn.functional.normalize(noise)
