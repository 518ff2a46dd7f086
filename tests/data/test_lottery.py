import numpy as np
import pytest

from drtstudy.data.keys import keys_of, rough_keys
from drtstudy.data.lottery import were_drawn

RNG = np.random.default_rng(0)


def tickets(count):
    return np.sort(RNG.integers(2**64, size=count, dtype=np.uint64))


def test_stored_keys_keep_their_values():
    assert keys_of(np.array(["a text"], dtype=object)).tolist() == [16601307152997695859]
    assert keys_of(np.array([[1.5, 2, np.nan]])).tolist() == [12471419903179294997]


def test_a_tables_keys_survive_a_spreadsheets_rounding_and_tell_its_rows_apart():
    x = RNG.normal(size=(1000, 30)) * 10.0 ** RNG.integers(-1, 6, 30)
    saved = np.vectorize(lambda value: float(f"{value:.9f}"))(x)
    assert (rough_keys(x) == rough_keys(saved)).all()
    assert len(set(rough_keys(np.array([[10.0**9], [10.0**9 + 1]])))) == 2
    assert len(set(rough_keys(51.5 + RNG.random((500, 2)) / 100))) == 500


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
