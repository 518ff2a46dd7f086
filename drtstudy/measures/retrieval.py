"""How well a row finds the R rows of its class among its R nearest."""

from __future__ import annotations

from drtstudy.lazy import Tensor, learning, torch
from drtstudy.measures.base import Measure, Score
from drtstudy.measures.evaluation import Evaluation


class _Retrieval(Measure):
    outcomes: str

    def score(self, on: Evaluation) -> Score:
        if not on.scored.any():
            return Score()
        by_query = on.once(_retrieved)[self.outcomes]
        value = float(by_query.nanmean()) if by_query.isfinite().any() else None
        return Score(value, {self.outcomes: by_query.float().cpu().numpy()})


class MapAtR(_Retrieval):
    title = "MAP@R"
    outcomes = "map_at_r"


class RPrecision(_Retrieval):
    title = "R-precision"
    outcomes = "r_precision"


def _retrieved(on: Evaluation) -> dict[str, Tensor]:
    found = retrieval(on.points, on.references, on.model.distance)
    asked = torch.tensor(on.scored, device=on.points.z.device)
    return {name: values.where(asked, torch.nan) for name, values in found.items()}


def retrieval(
    queries: learning.Points, references: learning.Points, distance: str = "euclidean"
) -> dict[str, Tensor]:
    """MAP@R and R-precision of each query; NaN where R is 0.

    Musgrave, Belongie and Lim, "A Metric Learning Reality Check".
    """
    r, average, precision = learning.matches(queries, references), [], []
    for block, found in learning.ranked_labels(queries, references, max(1, int(r.max())), distance):
        rank = torch.arange(1, found.shape[1] + 1, device=found.device)
        hit = ((found == queries.labels[block, None]) & (rank <= r[block, None])).double()
        precision.append(hit.sum(dim=1) / r[block])
        average.append(hit.cumsum(dim=1).mul_(hit).div_(rank.double()).sum(dim=1) / r[block])
    return {"map_at_r": torch.cat(average), "r_precision": torch.cat(precision)}
