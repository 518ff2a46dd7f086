import dataclasses

import numpy as np
import pytest

from drtstudy.analysis.power import detectable
from drtstudy.workflows.estimate import estimate
from tests.own_data import call
from tests.studies import only, prepared, run, tiny, write


def test_it_counts_the_trials_that_are_left_and_writes_nothing(tmp_path, capsys):
    study = only("drt", "raw", search={"trials": 3, "repeats": 2})
    path, out = write(study, tmp_path), tmp_path / "out"

    def said(*flags):
        status, printed, errors = call(capsys, "run", path, "--out", out, "--estimate", *flags)
        assert status == 0, errors
        return printed

    def trials(printed):
        rows = map(str.split, printed.splitlines())
        return {row[0]: int(row[1]) for row in rows if row[:1] in (["drt"], ["raw"])}

    first = said()
    assert all(word in first for word in ("Time: about", "Disk: about", "detectable difference:"))
    assert not out.exists()
    assert trials(first) == run(study, out).trials.method.value_counts().to_dict()
    stored = (out / "study.json").read_bytes()
    assert trials(said("--set", "replicates=5")) == {"drt": 3, "raw": 3}
    assert "Every trial has run." in said()
    assert (out / "study.json").read_bytes() == stored


@pytest.mark.parametrize("replicates", [1, 10])
def test_the_detectable_difference_is_near_that_of_the_finished_study(replicates, tmp_path):
    study = only("drt", "raw", search={"trials": 0}, replicates=replicates)
    (found,) = run(study, tmp_path).view.comparisons()
    expected = detectable(found.difference.sources, found.level)
    assert 0.5 < estimate(prepared(study), True, False).detectable["digits"] / expected < 2


def test_no_test_row_enters_it():
    ready = prepared(only("drt", "raw", search={"trials": 0}, replicates=5))
    expected = estimate(ready, True, False).detectable
    split = ready.split_datasets["digits"]
    x = split.data.x.astype(float)
    x[split.splits[0].test] = np.nan
    ready.split_datasets["digits"] = dataclasses.replace(
        split, data=dataclasses.replace(split.data, x=x)
    )
    assert estimate(ready, True, False).detectable == pytest.approx(expected)


def test_a_method_that_fails_is_named():
    found = estimate(
        prepared(tiny(methods=["drt"], training={"steps": 12, "lr": 1e9})), True, False
    )
    assert found.methods["drt"].failure.startswith("diverged")
