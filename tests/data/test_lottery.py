import numpy as np
import pytest

from drtstudy.data.keys import keys_of
from drtstudy.data.lottery import were_drawn

RNG = np.random.default_rng(0)


def tickets(count):
    return np.sort(RNG.integers(2**64, size=count, dtype=np.uint64))


def test_stored_keys_keep_their_values():
    assert keys_of(np.array(["a text"], dtype=object)).tolist() == [16601307152997695859]
    assert keys_of(np.array([[1.5, 2, np.nan]])).tolist() == [12471419903179294997]


def test_a_key_survives_a_spreadsheets_rounding_but_not_a_changed_value():
    x = RNG.normal(size=(300, 4)) * [1, 1e3, 1e-3, 1e6]
    saved = np.vectorize(lambda value: float(f"{value:.15g}"))(x)
    assert (keys_of(x) == keys_of(saved)).all()
    assert (keys_of(x) != keys_of(x * [1, 1, 1.0001, 1])).all()
    assert len(set(keys_of(np.array([[10.0**9], [10.0**9 + 1]])))) == 2


@pytest.mark.parametrize("skipped", [[], [4, 11]])
def test_the_drawn_rows_are_found_among_the_chosen_ones(skipped):
    keys = tickets(3000)
    drawn = np.delete(np.arange(20), skipped)
    labelled = np.append(drawn, RNG.choice(np.arange(60, 3000), 80, replace=False))
    found = were_drawn(keys[labelled], np.delete(keys, labelled))
    assert labelled[found].tolist() == drawn.tolist()


def test_labels_that_lie_anywhere_are_hardly_ever_taken_for_a_draw():
    alarms = 0
    for _ in range(2000):
        keys = tickets(int(RNG.integers(50, 800)))
        known = RNG.random(len(keys)) < RNG.choice([0.03, 0.2, 0.5, 0.95])
        alarms += known.any() and were_drawn(keys[known], keys[~known]).any()
    assert alarms <= 5
