"""Nearest-neighbour classification, in blocks so that memory stays linear in the rows."""

import torch
from torch import Tensor

BLOCK_ELEMENTS = 2**22


@torch.no_grad()
def knn_predict(
    queries: Tensor, references: Tensor, labels: Tensor, k: int = 1, distance: str = "euclidean"
) -> Tensor:
    """The majority label of each query's k nearest references. A tie goes to the nearest."""
    if distance == "cosine":  # on the unit sphere, Euclidean distance ranks as cosine does
        queries, references = (torch.nn.functional.normalize(z) for z in (queries, references))
    centre = references.mean(dim=0)  # the expansion below cancels badly far from the origin
    references = references - centre
    norms = references.square().sum(dim=1)
    k, classes = min(k, len(references)), int(labels.max()) + 1
    predicted = []
    for block in queries.split(max(1, BLOCK_ELEMENTS // max(len(references), classes))):
        ranking = norms - 2 * (block - centre) @ references.T  # d², less a constant per query
        voters = labels[ranking.topk(k, largest=False).indices]  # (block, k), nearest first
        votes = voters.new_zeros(len(block), classes).scatter_add(
            1, voters, torch.ones_like(voters)
        )
        first_winner = votes.gather(1, voters).argmax(dim=1, keepdim=True)
        predicted.append(voters.gather(1, first_winner).squeeze(1))
    return torch.cat(predicted)
