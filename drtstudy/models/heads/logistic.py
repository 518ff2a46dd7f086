"""Logistic regression for very many classes, which holds the scores of a few rows at a time."""

import numpy as np

from drtstudy.methods.logistic import MAX_ITERATIONS

TOLERANCE = 1e-4  # on the gradient
BLOCK_SCORES = 2**20


def logistic_weights_in_blocks(
    x: np.ndarray, labels: np.ndarray, c: float, class_weight: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """What scikit-learn gives, by its loss, solver and stopping rule."""
    from scipy.optimize import minimize
    from sklearn.utils.class_weight import compute_sample_weight

    shape = x.shape[1] + 1, int(labels.max()) + 1  # the last row is the bias
    row_weights = compute_sample_weight(class_weight, labels)
    total = row_weights.sum()
    size = max(1, BLOCK_SCORES // shape[1])

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weight = flat.reshape(shape)
        loss = np.square(weight[:-1]).sum() / (2 * c)
        gradient = weight / c
        gradient[-1] = 0
        for start in range(0, len(x), size):
            block = slice(start, start + size)
            rows = np.column_stack([x[block], np.ones(len(x[block]))])
            own = np.arange(len(rows)), labels[block]
            scores = rows @ weight
            scores -= scores.max(axis=1, keepdims=True)
            own_scores = scores[own]
            odds = np.exp(scores, out=scores)
            sums = odds.sum(axis=1)
            loss += row_weights[block] @ (np.log(sums) - own_scores)
            odds[own] -= sums
            gradient += (rows.T * (row_weights[block] / sums)) @ odds
        return loss / total, gradient.ravel() / total

    options = {"maxiter": MAX_ITERATIONS, "maxls": 50, "gtol": TOLERANCE, "ftol": 64 * 2.0**-52}
    start = np.zeros(shape).ravel()
    found = minimize(loss_and_gradient, start, method="L-BFGS-B", jac=True, options=options)
    weight = found.x.reshape(shape)
    return weight[:-1], weight[-1]
