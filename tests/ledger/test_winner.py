import dataclasses

import pytest

from drtstudy.errors import InputError
from drtstudy.ledger.status import by_cell, statuses
from drtstudy.ledger.winner import pick_winner
from tests.studies import only, run_in_memory

QUICK = {"train_per_class": "all", "search": {"trials": 0}, "replicates": 1, "evaluate": {"k": 3}}


def test_the_best_mean_wins_not_the_luckiest_split_nor_the_best_test_score():
    ledger = run_in_memory(only("pca", "lda", "raw", data="iris", splits=3, dim=2, **QUICK))

    def winner(table, method=None):
        records = {
            key: dataclasses.replace(
                r,
                measures={
                    "val_accuracy": (score := table[r.spec.method][r.spec.split]),
                    "test_accuracy": 1 - score,
                },
            )
            for key, r in ledger.records.items()
            if r.spec.split < len(table[r.spec.method])
        }
        cells = by_cell(ledger.header, statuses(ledger.header, records))
        return pick_winner(ledger.header, cells, method, None)

    table = {"pca": [0.6, 0.99, 0.6], "lda": [0.7, 0.8, 0.9], "raw": [0.7, 0.7, 0.7]}
    assert (winner(table).cell.name, winner(table).record.spec.split) == ("lda", 0)
    assert winner(table).scores == pytest.approx({"lda": 0.8, "pca": 0.73, "raw": 0.7})
    assert winner(table, "pca").cell.name == "pca"
    assert winner(table | {"raw": [0.9, 0.8, 0.7]}).cell.name == "raw"
    with pytest.raises(InputError, match="no pick yet: pca has the best validation score so far"):
        winner(table | {"pca": [1.0]})
    assert winner(table | {"pca": [1.0]}, "raw").cell.name == "raw"
    unfinished = winner(table | {"pca": [0.5]})
    assert (unfinished.cell.name, unfinished.passed_over) == ("lda", ["pca"])
