"""The two stages of an ensemble: its members' features side by side, and their weighted answers."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from drtstudy.learning.distances import BLOCK_ELEMENTS
from drtstudy.models.description import Description, Member
from drtstudy.models.gallery import as_examples
from drtstudy.models.heads.base import Head
from drtstudy.models.heads.linear import TopScore
from drtstudy.models.heads.neighbours import NearestExamples
from drtstudy.models.stages.base import Arrays, Stage
from drtstudy.models.stages.chain import Chain

LEAST_PROBABILITY = 1e-9  # under the logarithm


class _Parallel(Stage):
    """Chains that lie side by side. It declares what holds for all their stages."""

    trained = True

    def __init__(self, chains: Sequence[Chain]) -> None:
        super().__init__()
        self.chains: Any = nn.ModuleList(nn.Sequential(*chain) for chain in chains)
        self.inner = tuple(stage for chain in chains for stage in chain)
        every = Chain(self.inner)
        self.title = every.obstacle("in_onnx") or every.obstacle("differentiable") or ""
        self.differentiable = all(stage.differentiable for stage in every)
        self.in_onnx = all(stage.in_onnx for stage in every)
        self.learns = any(stage.learns for stage in every)
        self.holds_rows = any(stage.holds_rows for stage in every)
        self.libraries = tuple(dict.fromkeys(name for stage in every for name in stage.libraries))

    def options(self) -> dict[str, Any]:
        return {"lengths": [len(chain) for chain in self.chains]}

    def arrays(self) -> Arrays:
        return {}


def _chains(options: dict[str, Any]) -> list[Chain]:
    stages = iter(options["inner"])
    return [Chain(islice(stages, length)) for length in options["lengths"]]


class Branches(_Parallel):
    """Each chain's output is multiplied by its factor, so that none outweighs the others."""

    kind = "branches"
    preprocesses = True

    def __init__(self, chains: Sequence[Chain], factors: Sequence[float]) -> None:
        super().__init__(chains)
        self.factors = list(factors)

    def forward(self, x: Tensor) -> Tensor:
        outputs = (
            chain(x) * factor for chain, factor in zip(self.chains, self.factors, strict=True)
        )
        return torch.cat(list(outputs), dim=1)

    def transform(self, x: Any) -> Tensor:
        both = zip(self.chains, self.factors, strict=True)
        return torch.cat([Chain(chain).transform(x) * factor for chain, factor in both], dim=1)

    def options(self) -> dict[str, Any]:
        return super().options() | {"factors": self.factors}

    @classmethod
    def restored(cls, options: dict[str, Any], arrays: Arrays, about: Description) -> Self:
        return cls(_chains(options), options["factors"])


class Mixture(_Parallel):
    """The logarithm of the weighted mean of its members' probabilities.

    Each member's chain takes that member's own columns, and ends in `Probabilities`.
    """

    kind = "mixture"
    scores_classes = True

    def __init__(self, chains: Sequence[Chain], members: Sequence[Member]) -> None:
        super().__init__(chains)
        self.members = list(members)
        self.learns = True
        self.partly_differentiable = any(not chain.obstacle("differentiable") for chain in chains)

    def forward(self, x: Tensor) -> Tensor:
        shares = [
            member.weight * chain(member.own_features(x))
            for member, chain in zip(self.members, self.chains, strict=True)
        ]
        return (torch.stack(shares).sum(dim=0) + LEAST_PROBABILITY).log().to(self.precision.dtype)

    def transform(self, x: Tensor) -> Tensor:
        widest = max(stage.width for stage in self.inner if isinstance(stage, Probabilities))
        return torch.cat(list(map(super().transform, x.split(max(1, BLOCK_ELEMENTS // widest)))))

    @classmethod
    def restored(cls, options: dict[str, Any], arrays: Arrays, about: Description) -> Self:
        return cls(_chains(options), about.members)


class Probabilities(Stage):
    """A member's head with its calibration. The classes are 0, 1, 2 and so on."""

    kind = "probabilities"

    def __init__(self, head: Head, size: float, confidence: Sequence[float]) -> None:
        super().__init__()
        self.head = head
        self.size = size
        self.confidence = list(confidence)
        self.holds_rows = isinstance(head, NearestExamples)

    @property
    def width(self) -> int:
        """The distances or scores that it holds for each row."""
        head = self.head
        return len(head.examples if isinstance(head, NearestExamples) else head.classes)

    def forward(self, z: Tensor) -> Tensor:
        cues = self.head.graph(z, self.size)[1]
        return (cues * cues.new_tensor(self.confidence)).sum(dim=2).softmax(dim=1)

    def options(self) -> dict[str, Any]:
        head = self.head
        names = ("k", "distance") if isinstance(head, NearestExamples) else ("unit", "tolerance")
        own = {name: getattr(head, name) for name in names}
        return {"size": self.size, "confidence": self.confidence, "head": own}

    def arrays(self) -> Arrays:
        head = self.head
        if isinstance(head, NearestExamples):
            arrays = {"z": head.examples.z.numpy(), "labels": head.examples.labels.numpy()}
        else:
            arrays = {name: getattr(head, name) for name in ("weight", "bias", "labels")}
        return {name: np.ascontiguousarray(array) for name, array in arrays.items()}

    @classmethod
    def restored(cls, options: dict[str, Any], arrays: Arrays, about: Description) -> Self:
        head: Head
        if "z" in arrays:
            examples = as_examples(torch.tensor(arrays["z"]), arrays["labels"])
            head = NearestExamples(examples, **options["head"])
        else:
            head = TopScore(arrays["weight"], arrays["bias"], arrays["labels"], **options["head"])
        return cls(head, options["size"], options["confidence"])
