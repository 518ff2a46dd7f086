"""A support vector machine, one class against one, by scikit-learn."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Literal

from drtstudy.lazy import learning, np, torch
from drtstudy.methods.classifier import Fitted, WeightedClassifier
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Range

MAX_ROWS = 20_000
WHOLE_KERNEL_ROWS = 8000  # up to these, one matrix product is faster than LIBSVM's own kernel
KERNEL_ROWS = 256  # of that matrix, computed at once
MANY_CLASSES, FEW_FEATURES = 100, 128  # with both, the matrix saves too little time for its memory
MAX_ITERATIONS = 10**6  # for each two classes; a linear kernel with a large C can take hours


@dataclass(frozen=True)
class Svm(WeightedClassifier):
    c: float = setting(
        1.0,
        key="C",
        search=Range(0.1, 1e3, log=True),
        above=0,
        doc="The cost of a row on the wrong side of the margin.",
    )
    kernel: Literal["rbf", "linear"] = setting("rbf", doc="The kernel.")
    gamma_scale: float = setting(
        1.0,
        search=Range(0.03, 10.0, log=True),
        above=0,
        when=("kernel", "rbf"),
        doc="Multiplies γ in exp(−γ·d²), which is otherwise 1 / (features × variance).",
    )

    @property
    def linear(self) -> bool:
        return False  # its duels are not

    @property
    def max_rows(self) -> float:
        return MAX_ROWS

    def arrays(self, x: np.ndarray, labels: np.ndarray, seed: int) -> Fitted:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import SVC

        scale, given = float(x.shape[1] * x.var() or 1) / self.gamma_scale, x
        model = SVC(C=self.c, kernel=self.kernel, gamma=1 / scale, class_weight=self.weights)
        small_duels = labels.max() >= MANY_CLASSES and x.shape[1] <= FEW_FEATURES
        if len(x) <= WHOLE_KERNEL_ROWS and not small_duels:
            rows = torch.tensor(x)
            kernel = learning.KernelFeatures(self.kernel, scale, 1, rows)
            given = np.empty((len(x), len(x)))
            for start in range(0, len(x), KERNEL_ROWS):
                block = slice(start, start + KERNEL_ROWS)
                given[block] = kernel(rows[block]).numpy()
            model.set_params(kernel="precomputed")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # validation judges what it reached
            warnings.filterwarnings("ignore", "The number of unique classes")
            model.set_params(max_iter=MAX_ITERATIONS).fit(given, labels)
        del given
        # LIBSVM lists each vector's weights without its own class, and signs them for the earlier
        # class of a duel. With two classes, scikit-learn turns that sign round.
        owner, classes = labels[model.support_], len(model.classes_)
        sign = -1 if classes == 2 else 1
        weight, bias = np.zeros((len(owner), classes)), np.zeros((classes, classes))
        for own, vectors in enumerate(
            np.split(np.arange(len(owner)), model.n_support_.cumsum()[:-1])
        ):
            listed = sign * model.dual_coef_[:, vectors].T
            weight[vectors, :own] = -listed[:, :own]
            weight[vectors, own + 1 :] = listed[:, own:]
        bias[np.triu_indices(classes, 1)] = sign * model.intercept_
        architecture = {"kind": "duels", "kernel": self.kernel, "scale": scale, "rows": len(owner)}
        arrays = {"0.rows": x[model.support_], "1.owner": owner, "1.weight": weight}
        return architecture, arrays | {"1.bias": bias - bias.T}
