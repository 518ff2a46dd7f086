"""No learning: nearest neighbours on the preprocessed input."""

from __future__ import annotations

import math
from dataclasses import dataclass

from drtstudy.lazy import learning
from drtstudy.methods.base import Method, Task


@dataclass(frozen=True)
class Raw(Method):
    learns = False

    def fit(self, task: Task) -> learning.Fit:
        identity, width = {"kind": "identity"}, math.prod(task.sample.shape)
        return learning.Fit(learning.build_network(identity, (width,), width), identity, width)
