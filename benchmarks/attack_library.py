"""Foolbox, and an embedding as its classifier. It shares no code with drtstudy's own attack."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import foolbox


class NearestNeighbour(nn.Module):
    """A class's logit is minus the distance to its nearest training row, or to their mean."""

    def __init__(
        self, embed: Callable[[Tensor], Tensor], train: Tensor, labels: Tensor, means: bool = False
    ) -> None:
        super().__init__()
        with torch.no_grad():
            self.embed, self.z, self.labels = embed, embed(train), labels
        if means:
            self.labels = labels.unique()
            self.z = torch.stack([self.z[labels == label].mean(dim=0) for label in self.labels])
        self.sharpness = 10 / torch.pdist(self.z).mean()  # keeps the cross-entropy from saturating

    def forward(self, x: Tensor) -> Tensor:
        d = torch.cdist(self.embed(x), self.z)
        nearest = [d[:, self.labels == c].amin(dim=1) for c in range(int(self.labels.max()) + 1)]
        return -self.sharpness * torch.stack(nearest, dim=1)


def foolbox_survivors(
    classifier: nn.Module,
    x: Tensor,
    labels: Tensor,
    norm: float,
    radius: float,
    steps: int,
    kinds: tuple[str, ...] = ("PGD", "DDN"),
) -> Tensor:
    """The rows, of pixels from 0 to 1, that none of these attacks fools. DDN is for ℓ2 only."""
    model = foolbox.PyTorchModel(classifier.eval(), bounds=(0, 1), device="cpu")
    descent = foolbox.attacks.L2PGD if norm == 2 else foolbox.attacks.LinfPGD
    attacks = [descent(rel_stepsize=5 / steps, steps=steps)] * ("PGD" in kinds)
    attacks += [foolbox.attacks.DDNAttack(steps=steps)] * ("DDN" in kinds and norm == 2)
    with torch.no_grad():
        safe = classifier(x).argmax(dim=1) == labels
    torch.manual_seed(0)
    for attack in attacks:
        for block in safe.nonzero()[:, 0].split(256):
            safe[block] = ~attack(model, x[block], labels[block], epsilons=radius)[2]
    return safe
