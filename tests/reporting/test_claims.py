"""A study claims no more than its design can show."""

import re

import numpy as np
import pytest

import drtstudy
from drtstudy.ledger.folder import Ledger
from drtstudy.reporting.answer import answer
from tests.studies import only, run

pytestmark = pytest.mark.xdist_group("claims")

FLAT = {"objective": "lda", "preprocess": {"pca": 2}}


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """By the number of searches. The learned method is far behind."""
    study = only(methods={"logistic": {}, "flat": FLAT}, dim="auto", stress={"noise": 1})
    return {
        repeats: run(
            study
            | {"search": {"trials": 2, "repeats": repeats}, "replicates": max(repeats, 2) * 2},
            tmp_path_factory.mktemp("searched"),
        )
        for repeats in (1, 2, 4)
    }


def test_one_search_compares_settings_and_repeated_searches_compare_methods(searched):
    one, several = searched[1], searched[4]
    for metric in (None, "noise/1"):
        assert one.compare(metric=metric).conclusion.tolist() == ["behind"]
        assert several.compare(metric=metric).conclusion.tolist() == ["worse"]
    assert "One search cannot tell whether metric learning is worth it" in one.verdict
    assert not re.search("reliably|better|worse|not worth", one.verdict)
    assert "Its chosen settings are ahead of flat. Another search" in answer(one.view)["How sure"]
    assert "It is reliably better than flat." in answer(several.view)["How sure"]
    assert "flat is worse than logistic" in several.verdict
    assert "Metric learning is not worth it here" in several.verdict
    assert "and not the methods" in one.table()
    assert "and not the methods" not in several.table()


def test_two_searches_give_an_interval_within_the_possible_range_and_no_conclusion(searched):
    ledger = Ledger.open(searched[2].folder)
    outcomes = ledger.rows

    def all_wrong_in_one_search(spec):
        rows = outcomes(spec)
        if spec.method == "flat" and spec.number % 2:
            rows["predicted"] = (ledger.pools("digits", 0)["test_labels"] + 1) % 10
        elif spec.method == "flat":
            rows["predicted"] = ledger.pools("digits", 0)["test_labels"]
        return rows

    ledger.rows = all_wrong_in_one_search
    results = drtstudy.Results(ledger)
    (found,) = results.compare().itertuples()
    assert (found.ci_low, found.ci_high, found.conclusion) == (-1, 1, "unclear")
    assert "The data cannot tell whether metric learning is worth it" in results.verdict


def test_the_last_sentence_names_the_stress(searched):
    assert searched[4].verdict.endswith("scores highest both without stress and under noise/1.")


def test_an_interrupted_study_picks_only_the_best_so_far_and_only_if_it_has_finished(searched):
    def without_the_replicates_of(method):
        ledger = Ledger.open(searched[1].folder)
        ledger.records = {
            key: record
            for key, record in ledger.records.items()
            if (record.spec.method, record.spec.phase) != (method, "replicate")
        }
        return drtstudy.Results(ledger)

    early = without_the_replicates_of("logistic")
    assert early.verdict.startswith("There is no pick yet: logistic has the best validation score")
    for ask in (early.best_cell, early.estimator):
        with pytest.raises(drtstudy.InputError, match="no pick yet"):
            ask()
    late = without_the_replicates_of("flat")
    assert late.best_cell() == "logistic"
    assert late.estimator() is not None


def test_the_verdict_scores_the_picking_itself_where_the_splits_disagree(tmp_path):
    rng = np.random.default_rng(0)
    methods = {f"pca{n}": {"objective": "raw", "preprocess": {"pca": n}} for n in (1, 2, 4, 8)}
    data = rng.normal(size=(120, 8)), np.arange(120) % 2
    results = run(only(methods=methods, data=data, splits=4, replicates=1), tmp_path)
    trials = results.trials
    own = trials.loc[trials.groupby("split").val_accuracy.idxmax()]
    assert own.method.nunique() > 1
    assert f"On new data, expect {own.test_accuracy.mean():.1%} (" in results.verdict
    alone = results.leaderboard().accuracy[results.best_cell()]
    short = answer(results.view)["Pick"]
    assert f"to expect on new data is {own.test_accuracy.mean():.1%} (" in short
    assert f"alone it is {alone:.1%}." in short
    assert "does not beat that" in short
