"""What a stage declares about itself. Whatever a model refuses follows from these."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from drtstudy.errors import InputError
from drtstudy.models.description import Description

Arrays = dict[str, np.ndarray]


class Stage(nn.Module):
    """One fitted step. `forward` is its mathematics, for predictions, attacks and ONNX alike."""

    kind: ClassVar[str]  # in a saved model
    title = ""  # completes "because of its"
    takes_items = False  # texts or images, in place of the numbers that they become in a study
    trained = False  # by the method, so that trials cannot share its output
    common = False  # no setting changes it, so the members of an ensemble share it
    preprocesses = False  # in ways of its own, so it cannot take a study's preprocessed rows
    scores_classes = False  # it gives a score for each class, so enrolment must fit it again
    learns = False  # it suits the training classes better than new ones
    differentiable = True
    partly_differentiable = False  # if not wholly, its gradient still helps an attack
    linear = False  # which a certificate rests on
    in_onnx = True
    holds_rows = False  # its arrays give training rows away
    libraries: tuple[str, ...] = ()  # that it needs besides torch and numpy
    inner: tuple["Stage", ...] = ()  # that it holds. `restored` finds them among its options

    precision: Tensor  # its type is that of the output, so `double()` changes both

    def __init__(self, **arrays: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("precision", torch.zeros(()), persistent=False)
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(np.ascontiguousarray(array)))

    @torch.no_grad()
    def transform(self, x: Any) -> Any:
        """Of one block of rows, which is an array or a tensor."""
        return self(x if isinstance(x, Tensor) else torch.from_numpy(x.astype(np.float64)))

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.state_dict().values())

    def module(self) -> nn.Module:
        """For gradients and for ONNX."""
        return self

    def stretch(self, gain: np.ndarray) -> np.ndarray | None:
        """A proven bound on steps of its output, from the same for its input, if it has one.

        No step is longer than 1 once each column is divided by its `gain`.
        """
        return None

    def unlabelled(self) -> Tensor | None:
        """The rows without labels that a classifier was fitted on, as it takes them."""
        return None

    def options(self) -> dict[str, Any]:
        """What `restored` needs besides the arrays, as JSON."""
        return {}

    def arrays(self) -> Arrays:
        return {name: part.cpu().contiguous().numpy() for name, part in self.state_dict().items()}

    @classmethod
    def restored(cls, options: dict[str, Any], arrays: Arrays, about: Description) -> Self:
        return cls(**options, **arrays)


class Withheld(Stage):
    """Stands for a stage that holds training rows, in a copy that was sent without them."""

    kind = "withheld"
    title = "missing training rows"
    trained = True
    differentiable = False
    in_onnx = False

    def __init__(self, reason: str) -> None:
        super().__init__()
        self.reason = reason

    def transform(self, x: Any) -> Any:
        raise InputError(self.reason)

    def arrays(self) -> Arrays:
        raise InputError(self.reason)
