"""The contract that every objective keeps, as tests that pytest collects from a subclass."""

import torch
from torch import Tensor

from drtstudy.learning.batches import Batch, batches
from drtstudy.learning.networks import Network, build_network
from drtstudy.learning.objective import BaseObjective, Start
from drtstudy.learning.training import check_terms, descend, fit, own_weights
from drtstudy.settings.shared import TrainingSettings

_AWKWARD_LABELS = {
    "one class": [0, 0, 0, 0, 0],
    "no positive pair": [0, 1, 2, 3],
    "a class of one": [0, 0, 0, 1, 1, 1, 2],
}
_LABELS = [0, 1, 2] * 16


class ObjectiveContract:
    """The tests that every built-in objective passes, for you to run on your own.

    In a test file, write a subclass whose name starts with `Test`, and define `make`. pytest then
    runs the inherited tests, on small synthetic data and without a GPU. They check that:

    - the terms are named scalars that depend on the embedding;
    - the gradient matches finite differences;
    - loss and gradient are finite with one class, classes of one row, and duplicate rows;
    - the order of the rows does not matter;
    - training lowers the loss, and repeats exactly under one seed;
    - a step never reads a value from the device, which would stall a GPU.

    Examples
    --------
    >>> from drtstudy.plugins import Objective, pair_masks, squared_distances
    >>> from drtstudy.testing import ObjectiveContract
    >>> class Contrastive(Objective):
    ...     def terms(self, z, batch):
    ...         squared = squared_distances(z)
    ...         same, different = pair_masks(batch.labels)
    ...         return {"loss": (squared * same + (1 - squared).relu() * different).mean()}
    >>> class TestContrastive(ObjectiveContract):
    ...     def make(self):
    ...         return Contrastive(None)

    pytest would call each test like this. One that fails raises an error.

    >>> tests = [name for name in dir(TestContrastive) if name.startswith("test_")]
    >>> for name in tests:
    ...     getattr(TestContrastive(), name)()
    >>> len(tests)
    6
    """

    def make(self) -> BaseObjective:
        """Build the objective to test. Subclass once for each group of settings worth checking.

        Returns
        -------
        Objective
            A new objective at each call, on which `prepare` has not been called.

        Examples
        --------
        >>> from drtstudy.plugins import Objective
        >>> from drtstudy.testing import ObjectiveContract
        >>> class Shrink(Objective):
        ...     def terms(self, z, batch):
        ...         return {"size": z.square().mean()}
        >>> class TestShrink(ObjectiveContract):
        ...     def make(self):
        ...         return Shrink(None)
        >>> TestShrink().make()
        Shrink()
        """
        raise NotImplementedError

    def test_terms_are_named_scalars_that_reach_the_embedding(self) -> None:
        objective, z, batch = self._prepared(*_rows(_LABELS))
        check_terms(objective.terms(z, batch))
        assert _gradient(objective, z, batch).abs().sum() > 0, "the loss must depend on z"

    def test_the_gradient_matches_finite_differences(self) -> None:
        objective, z, batch = self._prepared(*_rows(_LABELS[:12]))
        own_weights(objective).double()
        # Moved a little, since a threshold may be one of the first distances, and so a kink.
        nudge = torch.randn(z.shape, generator=torch.Generator().manual_seed(0))
        z = (z + 0.01 * z.std() * nudge).detach().double().requires_grad_()
        assert torch.autograd.gradcheck(lambda z: _loss(objective, z, batch), z)

    def test_awkward_batches_give_a_finite_loss_and_gradient(self) -> None:
        cases = {name: _rows(labels) for name, labels in _AWKWARD_LABELS.items()}
        x, labels = cases["duplicate rows"] = _rows(_LABELS[:9])
        x[1], x[3] = x[0], x[0]  # one under another label, and one under the same
        for name, (x, labels) in cases.items():
            objective, z, batch = self._prepared(x, labels)
            assert _loss(objective, z, batch).isfinite(), f"the loss is not finite on {name}"
            assert _gradient(objective, z, batch).isfinite().all(), f"nor its gradient on {name}"

    def test_the_order_of_rows_does_not_matter(self) -> None:
        x, labels = _rows(_LABELS)
        order = torch.randperm(len(x), generator=torch.Generator().manual_seed(0))
        losses = [
            _loss(*self._prepared(*rows)) for rows in ((x, labels), (x[order], labels[order]))
        ]
        torch.testing.assert_close(*losses, rtol=1e-4, atol=1e-6)

    def test_training_lowers_the_loss_and_repeats_exactly(self) -> None:
        runs = []
        for _ in range(2):
            network, (x, labels) = _network(), _rows(_LABELS)
            settings = TrainingSettings(steps=60, lr=5e-3, weight_decay=0)
            runs.append(fit(network, self.make(), x, labels, settings, 0, torch.device("cpu")))
            assert torch.equal(x, _rows(_LABELS)[0]), "the inputs must be left as they are"
        assert runs[0] == runs[1], "all randomness must come from torch's global generator"
        first, last = (sum(values[end] for values in runs[0].terms.values()) for end in (0, -1))
        assert last < first, "training must lower the loss"

    def test_steps_stay_on_the_device_and_never_read_from_it(self) -> None:
        # Tensors on `meta` have no values, so this raises on `.item()`, on indexing by a mask,
        # and on a tensor made on the CPU. Each of them would stall or break a GPU.
        x, labels = _rows(_LABELS)
        for size in (len(x), 16):
            objective = self._prepared(x, labels)[0]
            own_weights(objective).to("meta")
            source = batches(x.to("meta"), labels, objective.neighbours, size, 0)
            steps = descend(
                _network().to("meta"), objective, source, TrainingSettings(steps=2), lambda x: x
            )
            assert all(term.is_meta for terms in steps for term in terms.values())

    def _prepared(self, x: Tensor, labels: Tensor) -> tuple[BaseObjective, Tensor, Batch]:
        z, objective = _network().embed(x), self.make()
        z = objective.multiplier(x, z) * z
        objective.prepare(Start(x, labels, torch.arange(len(x)), z))
        return objective, z.clone().requires_grad_(), Batch(x, labels, objective.neighbours)


def _rows(labels: list[int]) -> tuple[Tensor, Tensor]:
    y = torch.tensor(labels)
    return torch.randn(len(y), 12, generator=torch.Generator().manual_seed(0)) + y[:, None] / 2, y


def _network() -> Network:
    torch.manual_seed(0)
    return build_network({"kind": "mlp", "hidden": [16], "activation": "tanh"}, (12,), 4)


def _loss(objective: BaseObjective, z: Tensor, batch: Batch) -> Tensor:
    return torch.stack(list(objective.terms(z, batch).values())).sum()


def _gradient(objective: BaseObjective, z: Tensor, batch: Batch) -> Tensor:
    return torch.autograd.grad(_loss(objective, z, batch), z)[0]
