"""The one rule for ties: distances within a tolerance are equal, and the earliest of equals wins.

An embedding's last bits depend on the rows that are sent with it, and on the library that computes
it. Without a tolerance, they would decide between references that are really equally near.
`earliest` and `deciding_voter` do not branch on their data, so that ONNX can hold them too.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

ROUNDING = 2**-18  # of an embedding's spread; several times what a network's rounding moves a row
LEAST_ROUNDING = 2**-22  # of its length: the last two bits of single precision
SAMPLED_ROWS = 256


def tolerance(references: Tensor, distance: str = "euclidean") -> float:
    """For the cosine distance, it applies to the Euclidean distances of unit rows."""
    z = references.detach()[:: len(references) // SAMPLED_ROWS + 1].cpu().double()
    z = normalize(z) if distance == "cosine" else z
    power = 1 if distance == "manhattan" else 2
    spread = float((z - z.mean(dim=0)).norm(power, dim=1).mean())
    length = float(z.norm(power, dim=1).quantile(0.5))
    # An offset inflates the length, and an outlier the spread. Neither may blur the other rows.
    return max(ROUNDING * min(spread, length or spread), LEAST_ROUNDING * length)


def earliest(d: Tensor, places: Tensor, tolerance: float) -> Tensor:
    """Of each row's least entries, the lowest of their `places`."""
    tied = d <= d.amin(dim=1, keepdim=True) + tolerance
    return torch.where(tied, places, places.max()).amin(dim=1)


def deciding_voter(
    d: Tensor, places: Tensor, labels: Tensor, classes: int, k: int, tolerance: float
) -> Tensor:
    """The place of the nearest voter among those whose class has most of the k votes.

    `d` is (queries, candidates), and infinite for one that cannot vote. `places` are the
    candidates' positions among the references, whose `labels` are below `classes`.
    """
    if k == 1:
        return earliest(d, places, tolerance)
    last = d.topk(k, largest=False).values[:, -1:]
    eligible = (d <= last + tolerance) & (d < torch.inf)
    turn = torch.where(eligible, places, len(labels))
    turn = torch.where(d < last - tolerance, -1, turn)
    voters = turn.topk(k, largest=False).indices
    lengths = d.gather(1, voters)
    voter_places = places.expand_as(d).gather(1, voters)
    choices = labels[voter_places]
    ballots = (lengths < torch.inf).long()
    tally = ballots.new_zeros(d.shape[0], classes).scatter_add(1, choices, ballots)
    votes = tally.gather(1, choices)
    winning = votes == votes.amax(dim=1, keepdim=True)
    return earliest(torch.where(winning, lengths, torch.inf), voter_places, tolerance)
