"""A class that the network was trained on is no stranger to the others, whatever it is called."""

import numpy as np

from tests.studies import only, run


def test_training_rows_under_new_names_do_not_count_as_unseen_classes(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(120) % 12
    x = 3 * rng.normal(size=(12, 8))[y] + rng.normal(size=(120, 8))
    results = run(only("lda", data=(x, y), dim="auto", search={"trials": 0}), tmp_path)
    model = results.model("lda", data=(x, y))
    rows = np.concatenate([x[model.training_rows[:2]], rng.normal(size=(1, 8))])
    enrolled = model.enrol(rows, ["ann", "bob", "new"], replace=True)
    assert enrolled.description.new_classes == ["new"]
