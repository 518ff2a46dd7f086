"""Small classifiers to attack, and the smallest change that fools a linear one, found slowly."""

import numpy as np
import torch
from scipy import optimize

from drtstudy.attacks import Targets, Victim
from drtstudy.learning.knn import Points
from drtstudy.models.heads.neighbours import NearestExamples


def victim(embed, x, labels, **more):
    x, labels = torch.as_tensor(x).double(), torch.as_tensor(labels)
    with torch.no_grad():
        references = Points(embed(x), labels, torch.arange(len(x)))
    scale = torch.ones(x.shape[1], dtype=torch.float64)
    return Victim(embed, NearestExamples(references), references, x, scale, **more)


def rows_of(x, labels, low=-np.inf, high=np.inf):
    x, labels = torch.as_tensor(x).double(), torch.as_tensor(labels)
    return Targets(x, labels, torch.full_like(labels, -1), (low - x).float(), (high - x).float())


def right(model, rows):
    return ~model.fooled_by(rows, torch.zeros_like(rows.low))


def smallest_change(w, train, labels, x, label, norm, low, high):
    """The primal programme for every stranger, with no screening. The map is x @ w."""
    m, n, least = w @ w.T, len(x), np.inf
    bounds = [(low - value, high - value) for value in x]
    own = train[labels == label]
    for stranger in train[labels != label]:
        # |x + η − stranger|² ≤ |x + η − classmate|² in the metric m, written as a·η ≤ b.
        a = 2 * (own - stranger) @ m
        b = np.array([(x - c) @ m @ (x - c) for c in own]) - (x - stranger) @ m @ (x - stranger)
        within = np.block([[np.eye(n), -np.ones((n, 1))], [-np.eye(n), -np.ones((n, 1))]])
        found = optimize.linprog(
            np.append(np.zeros(n), 1),
            np.vstack([np.column_stack([a, np.zeros(len(a))]), within]),
            np.append(b, np.zeros(2 * n)),
            bounds=[*bounds, (0, None)],
        )
        if not found.success:
            continue
        if norm == 2:
            found = optimize.minimize(
                lambda eta: (eta @ eta, 2 * eta),
                found.x[:-1],
                jac=True,
                method="SLSQP",
                bounds=bounds,
                constraints=optimize.LinearConstraint(a, ub=b),
                options={"ftol": 1e-12},
            )
        least = min(least, np.sqrt(found.fun) if norm == 2 else found.fun)
    return least
