"""A stress and a measure named as `module:Class`."""

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

import drtstudy
from drtstudy import plots
from tests.own_data import birds
from tests.studies import only, run, write

SOURCE = """
from dataclasses import dataclass
import numpy as np
from drtstudy.plugins import Measure, Stress

class TopRows(Stress):
    @dataclass(frozen=True)
    class Settings:
        value: float = 0.0

    def apply(self, x, size, rng):
        x[:, :, : int(size)] = self.settings.value
        return x

class Drift(Stress):
    def apply(self, x, size, rng):
        return x * (1 + size)

class Errors(Measure):
    higher_is_better, share = False, True

    def score(self, rows):
        return rows.predicted != rows.labels

class Short(Measure):
    def score(self, rows):
        return np.zeros(3)
"""
OWN = {
    "stress": {"top": {"kind": "mine:TopRows", "size": [1, 3], "value": 99}},
    "measures": {"errors": "mine:Errors"},
}


def run_own(folder, study):
    (folder / "mine.py").write_text(SOURCE)
    return run(write(study, folder), folder / "out")


def test_they_are_searched_compared_and_plotted(tmp_path):
    search = {"trials": 3, "metric": "errors"}
    results = run_own(tmp_path, only("mcml", "raw", search=search, **OWN))
    trials, cells = results.trials.query("phase == 'search'"), results.summary()
    assert (
        trials[trials.chosen].val_errors.item() == trials.val_errors.min() < trials.val_errors.max()
    )
    np.testing.assert_allclose(cells.test_errors, 1 - cells.test_knn_accuracy)
    errors, right = (results.compare(metric=name).iloc[0] for name in ("errors", "knn_accuracy"))
    assert (errors.difference, errors.p_value) == pytest.approx((-right.difference, right.p_value))
    assert errors.conclusion == right.conclusion

    outcomes, data = results.outcomes("mcml", "top/3"), drtstudy.load_data(results)
    x, model = data.x[outcomes.index].copy(), results.model("mcml")
    x[:, :24] = 16  # the brightest pixel, to which 99 is clipped
    truth = np.array(data.classes)[data.labels[outcomes.index]]
    np.testing.assert_array_equal(outcomes.iloc[:, 0], model.predict(x).astype(str) == truth)
    np.testing.assert_allclose(model.to_torch()(torch.tensor(x)), model.transform(x), atol=1e-4)
    ax = plots.trade_off(results, Figure().add_subplot(), cost="top/3", measure="errors")
    assert "the stress top at size 3" in ax.get_xlabel().replace("\n", " ")


def test_a_wrong_result_is_named(tmp_path):
    run_own(tmp_path, only("raw"))
    with pytest.raises(drtstudy.DrtStudyError, match=r"mine:Short must return one number, or one"):
        run_own(tmp_path, only("raw", measures={"short": "mine:Short"}))


def test_the_codes_of_categories_are_never_rounded_away_in_silence(tmp_path):
    birds().to_csv(tmp_path / "birds.csv", index=False)
    stress = {"drift": {"kind": "mine:Drift", "size": 1e-9}}
    results = run_own(tmp_path, only("raw", data="birds.csv", stress=stress))
    assert results.outcomes("raw", "drift/1e-09").equals(results.outcomes("raw"))
    model, x = results.model("raw"), drtstudy.load_data(results).x
    np.testing.assert_allclose(model.to_torch()(x), model.embed_rows(x), atol=1e-5)
    with pytest.raises(drtstudy.InputError, match=r"need torch\.float64"):
        model.to_torch()(torch.tensor(x).float())
