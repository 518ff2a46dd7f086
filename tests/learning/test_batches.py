import itertools
from collections import Counter

import pytest
import torch

from drtstudy.learning import distances, neighbourhoods
from drtstudy.learning.batches import batches
from drtstudy.learning.neighbourhoods import nearest_classmates
from tests.learning import reference


def sample(class_sizes):
    """Rows whose first feature is their own index, in thousandths."""
    generator = torch.Generator().manual_seed(0)
    y = torch.arange(len(class_sizes)).repeat_interleave(torch.tensor(class_sizes))
    y = y[torch.randperm(len(y), generator=generator)]
    x = torch.randn(len(y), 4, generator=generator, dtype=torch.float64)
    x[:, 0] = torch.arange(len(y)) / 1000
    return x, y


def rows_of(batch):
    return (batch.x[:, 0] * 1000).round().long()


@pytest.mark.parametrize("block", [2**22, 20])
def test_neighbours_are_the_nearest_classmates(block, monkeypatch):
    monkeypatch.setattr(distances, "BLOCK_ELEMENTS", block)
    x, y = sample([9, 1, 3, 12])
    found = nearest_classmates(x, y, 4)
    pairs = list(zip(found.first.tolist(), found.second.tolist(), strict=True))
    assert pairs == reference.neighbour_pairs(x, y, 4)
    torch.testing.assert_close(found.distance, (x[found.first] - x[found.second]).norm(dim=1))


def test_a_large_class_costs_in_proportion_to_its_rows_and_keeps_most_neighbours(monkeypatch):
    x, y = sample([1600])
    exact, computed = nearest_classmates(x, y, 4), []

    def counted(a, b, kind):
        computed.append(len(a) * len(b))
        return distances.distance_blocks(a, b, kind)

    monkeypatch.setattr(neighbourhoods, "MOST_CLASSMATES", 400)
    monkeypatch.setattr(neighbourhoods, "distance_blocks", counted)
    found = nearest_classmates(x, y, 4)
    assert sum(computed) == 1600 * 400
    assert torch.equal(found.first, exact.first)
    shared = torch.isin(found.first * 1600 + found.second, exact.first * 1600 + exact.second)
    assert shared.float().mean() > 0.8


@pytest.mark.parametrize("class_sizes", [[200] * 3, [2] * 300, [1] * 20 + [7] * 50])
def test_every_minibatch_has_positives_and_true_neighbour_pairs(class_sizes):
    x, y = sample(class_sizes)
    neighbours = nearest_classmates(x, y, 3)
    allowed = set(zip(neighbours.first.tolist(), neighbours.second.tolist(), strict=True))
    for batch in itertools.islice(batches(x, y, neighbours, 16, seed=1), 100):
        rows, pairs = rows_of(batch), batch.neighbours
        assert len(set(rows[:16].tolist())) == 16
        assert torch.equal(batch.labels, y[rows[:16]])
        assert len(batch.labels.unique()) < 16
        drawn = set(zip(rows[pairs.first].tolist(), rows[pairs.second].tolist(), strict=True))
        assert len(drawn) == 8
        assert drawn <= allowed
        torch.testing.assert_close(
            pairs.distance, (batch.x[pairs.first] - batch.x[pairs.second]).norm(dim=1)
        )


def test_objectives_with_and_without_neighbours_get_the_same_labelled_rows():
    x, y = sample([30, 30, 30])
    plain = batches(x, y, None, 16, seed=1)
    extended = batches(x, y, nearest_classmates(x, y, 3), 16, seed=1)
    for first, second in itertools.islice(zip(plain, extended, strict=True), 30):
        assert torch.equal(first.x, second.x[:16])


def test_an_epoch_visits_every_row_once():
    x, y = sample([13, 1, 30, 4])
    epochs = itertools.islice(batches(x, y, None, 16, seed=1), 6)
    assert Counter(row for batch in epochs for row in rows_of(batch).tolist()) == dict.fromkeys(
        range(48), 2
    )
