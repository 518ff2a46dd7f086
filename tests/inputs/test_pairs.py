import numpy as np
import pytest

from drtstudy.data.dataset import from_arrays
from drtstudy.data.pairs import sample_pairs
from drtstudy.errors import InputError
from drtstudy.inputs.pairs import read_pairs

DATA = from_arrays(np.zeros((9, 1)), np.array(["Zoë", "b", "Zoë", "b", "c", "d", "c", "d", "Zoë"]))
TEXT = "2\t1\nZoë\t1\t3\nZoë\t2\tb\t1\nc\t1\t2\nc\t2\td\t2\n"


def read(folder, content):
    (folder / "pairs.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    return [fold.tolist() for fold in read_pairs(folder / "pairs.txt", DATA)]


@pytest.mark.parametrize(
    "saved",
    [
        TEXT,
        TEXT.replace("\t", "  ").replace("\n", " \r\n\r\n").encode("utf-8-sig"),
        TEXT.replace("\t", ";").replace("\n", ";\n").encode("cp1252"),
        ("# folds\n" + TEXT.replace("\t", ",").replace("Zoë", '"Zoë"').strip()).encode("utf-16"),
    ],
)
def test_a_pairs_file_gives_row_numbers_however_it_was_saved(tmp_path, saved):
    assert read(tmp_path, saved) == [[[0, 8], [2, 1]], [[4, 6], [6, 7]]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2\t1\n", "", ":1: a pairs file starts with"),
        ("2\t1\n", "2\t2\n", ":1: announces 8 pairs .* but 4 follow"),
        ("1\t3", "1\t4", ':2: "Zoë" has rows 1 to 3, not 4'),
        ("1\t3", "1\t1", ":2: this pairs a row with itself"),
        ("1\t3", "1", ":2: a pair is"),
        ("\td\t", "\te\t", ':5: the data has no class "e"'),
        ("\td\t", "\tb\t", ':5: "b" is also in fold 1'),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"pairs\.txt{message}"):
        read(tmp_path, TEXT.replace(old, new, 1))


def test_sampled_pairs_are_distinct_balanced_between_kinds_and_never_within_a_group():
    labels = np.repeat(np.arange(21), [400] + [20] * 20)
    groups = np.arange(800) // 4
    first, second = sample_pairs(labels, groups, 1000, seed=0).T
    same = labels[first] == labels[second]
    assert (same.sum(), len({*zip(first, second, strict=True)})) == (500, 1000)
    assert (groups[first] != groups[second]).all()
    assert (labels[first[same]] == 0).mean() < 0.12  # the large class has 95% of all such pairs


def test_a_small_pool_gives_all_its_pairs():
    pairs = sample_pairs(np.array([0, 1, 0, 2]), np.arange(4), 6000, seed=0)
    assert sorted(pairs.tolist()) == [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]]
