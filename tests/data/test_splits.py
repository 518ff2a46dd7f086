from pathlib import Path

import numpy as np
import pytest

from drtstudy.data.dataset import from_arrays
from drtstudy.data.preprocess import fit_scaler
from drtstudy.data.sources import load_source
from drtstudy.data.splits import count_duplicates, draw_sample, make_split
from drtstudy.errors import InputError
from drtstudy.study.plan import BUILT_IN_SOURCES, DataOptions
from drtstudy.study.settings import PreprocessSettings


def split_of(class_sizes, seed=0, test_rows=0, **fractions):
    y = np.random.default_rng(1).permutation(np.repeat(np.arange(len(class_sizes)), class_sizes))
    data = from_arrays(np.arange(len(y))[:, None], y, test_rows)
    return make_split(data, DataOptions("rows.npz", **fractions), seed)


def counts(pool, classes):
    return np.bincount(pool.labels, minlength=classes).tolist()


@pytest.mark.parametrize("seed", range(10))
def test_pools_are_disjoint_cover_the_data_and_leave_every_class_a_training_row(seed):
    rng = np.random.default_rng(seed)
    sizes = [5, *rng.integers(1, 40, size=6)]
    validation, test = rng.uniform(0.01, 0.49, size=2)
    split = split_of(sizes, seed, validation_fraction=validation, test_fraction=test)
    rows = np.concatenate([pool.rows for pool in split.pools().values()])
    assert sorted(rows) == list(range(sum(sizes)))
    assert min(counts(split.train, 7)) >= 1
    assert all(np.array_equal(pool.x[:, 0], pool.rows) for pool in split.pools().values())


def test_each_class_is_divided_alike_and_a_tiny_one_only_trains():
    split = split_of([100, 50, 3, 2, 1], test_fraction=0.3)
    assert counts(split.test, 5) == [30, 15, 1, 0, 0]
    assert counts(split.validation, 5) == [20, 10, 1, 0, 0]
    assert counts(split.train, 5) == [50, 25, 1, 2, 1]


def test_the_seed_decides_the_split():
    first, again, other = (split_of([50, 50], seed).test.rows.tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_a_source_keeps_its_own_test_set():
    assert split_of([50, 50], test_rows=30).test.rows.tolist() == list(range(70, 100))


def test_smaller_samples_lie_in_larger_ones_and_small_classes_give_all():
    train = split_of([100, 100, 10]).train
    small, large = (draw_sample(train, size, seed=3) for size in (4, 20))
    assert (counts(small, 3), counts(large, 3)) == ([4, 4, 4], [20, 20, 6])
    assert set(small.rows) < set(large.rows) < set(draw_sample(train, "all", seed=3).rows)
    assert set(small.rows) != set(draw_sample(train, 4, seed=4).rows)


@pytest.mark.parametrize(
    ("sizes", "cause"), [([9], "two classes"), ([1] * 9, "no class has 3 rows")]
)
def test_labels_that_allow_no_study_are_refused(sizes, cause):
    with pytest.raises(InputError, match=rf"rows\.npz: .*{cause}"):
        split_of(sizes)


def test_duplicates_are_counted_across_pools():
    assert count_duplicates(split_of([10, 10])) == 0
    y = np.arange(20) % 2
    assert count_duplicates(make_split(from_arrays(y[:, None], y), DataOptions("a"), 0)) == 8


@pytest.mark.parametrize("name", [name for name in BUILT_IN_SOURCES if name != "mnist"])
def test_bundled_sets_load_with_their_class_names(name):
    data = load_source(name, Path())
    rows, shape, first = {
        "digits": (1797, (1, 8, 8), "0"),
        "wine": (178, (13,), "class_0"),
        "iris": (150, (4,), "setosa"),
        "breast_cancer": (569, (30,), "malignant"),
    }[name]
    assert (len(data.x), data.shape, data.classes[data.labels[0]]) == (rows, shape, first)


@pytest.mark.parametrize(("shape", "axis"), [((4,), 0), ((1, 2, 2), None)])
def test_tables_are_scaled_by_column_and_images_as_a_whole(shape, axis):
    x = np.random.default_rng(0).normal(size=(50, 4)) * [1, 2, 3, 4] + 1e9
    scaled = fit_scaler(x, shape, PreprocessSettings()).transform(x)
    near = x - 1e9
    np.testing.assert_allclose(scaled, (near - near.mean(axis)) / near.std(axis), atol=1e-5)


def test_a_constant_column_is_harmless():
    x = np.column_stack([np.full(7, 0.1), np.arange(7)])
    scaler = fit_scaler(x, (2,), PreprocessSettings())
    np.testing.assert_allclose(scaler.transform(x + 1)[:, 0], 1)
