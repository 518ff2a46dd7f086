"""The exact attack on a linear map with 1-NN under Euclidean distance, and its certificate.

A change η puts stranger j nearer than classmate i when (gⱼ − gᵢ)·η ≥ (dⱼ² − dᵢ²) / 2, where gᵣ is
reference r's embedding pulled back through the map. A row falls if that holds for one j and
every i. See Wang, Liu, Yi, Jiang and Hsieh, "Provably Robust Metric Learning".

A tie goes to the earlier reference. So a proof allows j to be a tolerance behind a later classmate,
and an attack must put it a tolerance ahead of an earlier one.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from drtstudy.attacks.threat import BLOCK_ROWS, Ball, Targets, Victim

SCREENING_CLASSMATES = 4  # any of them give a valid bound, and the nearest give the best
WORKING_SET = 32  # constraints that a programme takes on at a time
RESTARTS = 4  # L-BFGS-B can stall at a kink that the bounds give the dual
SLACK = 1e-6  # of the radius. A row this near to the boundary is neither fooled nor certified.


class ExactAttack:
    def __init__(self, model: Victim) -> None:
        self.model, self.labels = model, model.vote.examples.labels.cpu().numpy()
        self.g = torch.cat([self._pulled(z) for z in model.gallery.split(BLOCK_ROWS)]).numpy()
        self.squares = np.einsum("rf,rf->r", self.g, self.g)
        # By norm, a bound on how far a change of length 1 moves the embedding.
        self.stretch: dict[float, float] = {2: 0.0, math.inf: 0.0}
        dim = model.gallery.shape[1]
        for axes in torch.arange(dim).split(BLOCK_ROWS):
            gradients = self._pulled(one_hot(axes, dim).to(model.gallery))
            self.stretch[2] = math.hypot(self.stretch[2], gradients.norm())
            widest = gradients.abs().sum(dim=1).norm()
            self.stretch[math.inf] = math.hypot(self.stretch[math.inf], widest)

    def _pulled(self, z: Tensor) -> Tensor:
        eta = z.new_zeros(len(z), len(self.model.scale), requires_grad=True)
        with torch.enable_grad():
            return torch.autograd.grad(self.model.embed(eta * self.model.scale), eta, z)[0].cpu()

    @torch.no_grad()
    def run(self, rows: Targets, ball: Ball) -> tuple[Tensor, Tensor, Tensor]:
        """Who is fooled, by what change, and who is proven safe."""
        eta, fooled = torch.zeros_like(rows.x), torch.zeros_like(rows.labels, dtype=torch.bool)
        proven = torch.ones_like(fooled)
        d = self.model.distances(self.model.moved(rows, eta), rows)
        parts = (part.cpu().numpy() for part in (d.square() / 2, rows.labels, rows.low, rows.high))
        for row, (half_squares, label, low, high) in enumerate(zip(*parts, strict=True)):
            voting, own = np.isfinite(half_squares), self.labels == label
            classmates = np.flatnonzero(voting & own)
            classmates = classmates[np.argsort(half_squares[classmates], kind="stable")]
            # What the tolerance is worth in half a squared distance, anywhere in the ball.
            farthest = np.sqrt(2 * half_squares) + self.stretch[ball.norm] * ball.radius
            leeway = self.model.vote.tolerance * np.where(voting, farthest, 0)
            g = self.g[classmates]
            bounds = self._bounds(half_squares, leeway, classmates, ball)
            near = np.flatnonzero(voting & ~own & (bounds <= ball.radius * (1 + SLACK)))
            for j in near[np.argsort(bounds[near], kind="stable")]:
                gains, needed = self.g[j] - g, half_squares[j] - half_squares[classmates]
                # Of two references at one point, the earlier always counts as nearer.
                tied = (needed == 0) & ~gains.any(axis=1)
                earlier = classmates < j
                if (tied & earlier).any():
                    continue
                least = needed - leeway[j] * ~earlier
                if _solve(gains[~tied], least[~tied], low, high, ball)[1]:
                    continue
                proven[row] = False
                enough = needed + leeway[classmates] * earlier
                found, _ = _solve(gains[~tied], enough[~tied], low, high, ball)
                if found is not None:
                    eta[row], fooled[row] = torch.from_numpy(found), True
                    break
        return fooled, eta, proven

    def _bounds(
        self, half_squares: np.ndarray, leeway: np.ndarray, classmates: np.ndarray, ball: Ball
    ) -> np.ndarray:
        """For each reference, a length below which no change puts it before every classmate."""
        some = classmates[:SCREENING_CLASSMATES]
        if ball.norm == 2:
            squares = self.squares[some, None] + self.squares
            gain = np.sqrt((squares * (1 + 1e-12) - 2 * self.g[some] @ self.g.T).clip(0))
        else:
            from scipy.spatial.distance import cdist

            gain = cdist(self.g[some], self.g, "cityblock")
        needed = (half_squares - leeway - half_squares[some, None]).clip(0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(needed > 0, needed / gain, 0).max(axis=0)


def _solve(
    c: np.ndarray, b: np.ndarray, low: np.ndarray, high: np.ndarray, ball: Ball
) -> tuple[np.ndarray | None, bool]:
    """An η within the ball and bounds for which c·η > b, or whether there provably is none."""
    if not len(c):
        return np.zeros(len(low)), False
    lengths = np.linalg.norm(c, axis=1)
    if (b[lengths == 0] > 0).any():
        return None, True
    # In units of the radius, and of each constraint's own length.
    c, b = (
        c / np.where(lengths, lengths, 1)[:, None],
        b / np.where(lengths, lengths, 1) / ball.radius,
    )
    low, high = (np.clip(end.astype(float) / ball.radius, -1, 1) for end in (low, high))
    if (c.clip(min=0) @ high + c.clip(max=0) @ low < b - SLACK).any():
        return None, True
    programme = _shortest if ball.norm == 2 else _deepest
    working = np.argsort(-b, kind="stable")[:WORKING_SET]
    while True:  # what is impossible under some of the constraints is so under all
        eta, impossible = programme(c[working], b[working], low, high)
        if impossible:
            return None, True
        excess = c @ eta - b
        broken = np.flatnonzero(excess <= 0)
        if not len(broken) and np.linalg.norm(eta, ball.norm) <= 1:
            return eta * ball.radius, False
        if not len(new := np.setdiff1d(broken, working)):
            return None, False
        working = np.concatenate([working, new[np.argsort(excess[new])[:WORKING_SET]]])


def _shortest(
    c: np.ndarray, b: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Least ½‖η‖², by its dual. Any value of the dual above ½ proves that ‖η‖ > 1."""
    from scipy import optimize  # only here, so that the attack on a network needs no scipy

    def negated_dual(weights: np.ndarray, b: np.ndarray) -> tuple[float, np.ndarray]:
        eta = np.clip(weights @ c, low, high)
        excess = c @ eta - b
        return weights @ excess - eta @ eta / 2, excess

    def stop_once_proven(intermediate_result: optimize.OptimizeResult) -> None:
        if negated_dual(intermediate_result.x, b)[0] < -0.5 - SLACK:
            raise StopIteration

    weights = np.zeros(len(b))
    for _ in range(RESTARTS):
        weights = optimize.minimize(
            negated_dual,
            weights,
            args=(b + SLACK,),
            method="L-BFGS-B",
            jac=True,
            bounds=optimize.Bounds(0, np.inf),
            callback=stop_once_proven,
            options={"ftol": 0, "gtol": SLACK / 2, "maxcor": 30},
        ).x
        eta = np.clip(weights @ c, low, high)
        value, excess = negated_dual(weights, b)
        if (impossible := value < -0.5 - SLACK) or ((excess > 0).all() and eta @ eta <= 1):
            break
    return eta, impossible


def _deepest(
    c: np.ndarray, b: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The η in a box that has most to spare in its tightest constraint: a linear programme."""
    from scipy import optimize

    corner = np.where(c[:4].sum(axis=0) > 0, high, low)
    if (c @ corner > b).all():
        return corner, False
    found = optimize.linprog(
        np.append(np.zeros(len(low)), -1),
        A_ub=np.column_stack([-c, np.ones(len(b))]),
        b_ub=-b,
        bounds=np.column_stack([np.append(low, -np.inf), np.append(high, np.inf)]),
    )
    if not found.success:
        return corner, False
    return np.clip(found.x[:-1], low, high), found.x[-1] < -SLACK
