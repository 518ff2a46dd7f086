import itertools

import numpy as np
import pytest

from drtstudy.data.dataset import from_arrays
from drtstudy.data.splits import Split, count_duplicates, divide, draw_sample, make_folds, units_of
from drtstudy.errors import InputError
from drtstudy.settings.data import DataOptions
from tests.studies import prepared


def labelled(class_sizes, groups=None):
    y = np.repeat(np.arange(len(class_sizes)), class_sizes)
    return from_arrays(np.arange(len(y))[:, None], y, groups=groups)


def pools_of(data, seed=0, by_class=False, holdout=True, **fractions):
    return divide(units_of(data, by_class), DataOptions("a", **fractions), None, holdout, seed)


def counts(data, rows):
    return np.bincount(data.labels[rows], minlength=len(data.classes)).tolist()


def assert_apart(values, *pools):
    for first, second in itertools.combinations(pools, 2):
        assert not set(values[first]) & set(values[second])


@pytest.mark.parametrize("seed", range(10))
def test_pools_are_disjoint_cover_the_data_and_leave_every_class_a_training_row(seed):
    rng = np.random.default_rng(seed)
    data = labelled([5, *rng.integers(1, 40, size=6)])
    validation, test = rng.uniform(0.01, 0.49, size=2)
    pools = pools_of(data, seed, validation_fraction=validation, test_fraction=test)
    assert sorted(np.concatenate(pools)) == list(range(len(data.x)))
    assert min(counts(data, pools[0])) >= 1


def test_each_class_is_divided_alike_and_a_tiny_one_only_trains():
    data = labelled([100, 50, 3, 2, 1])
    found = [counts(data, rows) for rows in pools_of(data, test_fraction=0.3)]
    assert found == [[50, 25, 1, 2, 1], [20, 10, 1, 0, 0], [30, 15, 1, 0, 0]]
    found = [counts(data, rows) for rows in pools_of(data, holdout=False)]
    assert found == [[80, 40, 2, 1, 1], [0] * 5, [20, 10, 1, 1, 0]]


def test_the_seed_decides_the_split():
    first, again, other = (pools_of(labelled([50, 50]), seed)[2].tolist() for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("by_class", [False, True])
def test_no_group_and_no_unseen_class_straddles_pools_or_folds(seed, by_class):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 25, size=40)
    groups = np.arange(sizes.sum()) // 2 + 1000 * np.repeat(
        np.arange(40) // 2, sizes
    )  # some span two classes
    data = labelled(sizes, groups)
    pools = pools_of(data, seed, by_class)
    folds = make_folds(pools[0], units_of(data, by_class), 3, seed)
    assert all(len(rows) for rows in pools)
    for parts in (pools, *folds):
        assert_apart(groups, *parts)
        if by_class:
            assert_apart(data.labels, *parts)
    assert_apart(np.arange(len(groups)), *(held_out for _, held_out in folds))
    assert all(sorted([*train, *held_out]) == list(pools[0]) for train, held_out in folds)


def test_folds_are_stratified_and_a_lone_row_always_trains():
    data = labelled([8, 4, 1])
    folds = make_folds(np.arange(13), units_of(data, False), 4, seed=0)
    assert [counts(data, held_out) for _, held_out in folds] == [[2, 1, 0]] * 4


def test_smaller_samples_lie_in_larger_ones_and_small_classes_give_all():
    data = labelled([100, 100, 10])
    train = pools_of(data)[0]
    small, large, whole = (draw_sample(train, data.labels, size, 3) for size in (4, 20, "all"))
    assert (counts(data, small), counts(data, large)) == ([4, 4, 4], [20, 20, 6])
    assert set(small) < set(large) < set(whole) == set(train)
    assert set(small) != set(draw_sample(train, data.labels, 4, seed=4))


def split_data_of(folder, study=(), **arrays):
    np.savez(folder / "rows.npz", **arrays)
    return prepared(
        {"data": str(folder / "rows.npz"), "methods": ["raw"], **dict(study)}
    ).split_datasets["rows"]


def test_a_source_keeps_its_own_test_set_unless_splits_is_a_number(tmp_path):
    x, y = np.arange(100)[:, None], np.arange(100) % 2
    arrays = {"X": x[:70], "y": y[:70], "X_test": x[70:], "y_test": y[70:]}
    assert [s.test.tolist() for s in split_data_of(tmp_path, **arrays).splits] == [
        list(range(70, 100))
    ]
    assert (
        len({tuple(s.test) for s in split_data_of(tmp_path, {"splits": 3}, **arrays).splits}) == 3
    )
    by_class = {"data": {"source": str(tmp_path / "rows.npz"), "split_by": "class"}}
    with pytest.raises(InputError, match="its own test set shares classes"):
        split_data_of(tmp_path, by_class, **arrays)


@pytest.mark.parametrize(
    ("y", "cause"), [([7] * 9, "two classes"), (range(9), "no class has enough")]
)
def test_labels_that_allow_no_study_are_refused(tmp_path, y, cause):
    with pytest.raises(InputError, match=rf"rows\.npz: .*{cause}"):
        split_data_of(tmp_path, X=np.eye(9), y=np.array(y))


def test_duplicates_are_counted_across_pools():
    split = Split(*np.split(np.arange(6), 3), None)
    assert count_duplicates(np.array([[1], [1], [2], [2], [3], [4]]), split) == 0
    assert count_duplicates(np.array([[1], [1], [1], [2], [2], [4]]), split) == 2


@pytest.mark.parametrize(("classes", "expected"), [(7, [3, 2, 2]), (3, [])])
def test_a_fold_of_unseen_classes_has_at_least_two(classes, expected):
    data = labelled([4] * classes)
    folds = make_folds(np.arange(4 * classes), units_of(data, True), 5, seed=0)
    assert [len(set(data.labels[held_out])) for _, held_out in folds] == expected
