import numpy as np
import optuna

from drtstudy.ledger.records import Record
from drtstudy.search.history import BEST, LATEST, History
from drtstudy.search.proposals import Proposer
from drtstudy.search.searches import Search
from drtstudy.study.cells import cells_of
from drtstudy.study.parse import read_study
from tests.studies import last_round, only, run_in_memory


def study_of(settings, **search):
    return read_study({"data": "iris", "methods": {"drt": settings}, "search": search})


def searched(study, outcome):
    """`outcome` gives a trial's validation accuracy, or None for a failure."""
    records = {}
    search = Search(study, cells_of(study)[0], 0, 0, records)
    while not search.over:
        for spec in search.trials(Proposer(study).propose(search.inquiry())):
            score = outcome(spec.settings)
            state = "failed" if score is None else "complete"
            records[spec.key] = Record(spec, state, 0, 0, {"val_accuracy": score})
        search.advance()
    return list(records.values())


def test_the_search_moves_towards_good_settings_and_away_from_failures():
    def outcome(settings):
        return None if settings["lambda"] > 0.6 else 1 - abs(settings["lambda"] - 0.3)

    records = searched(study_of({"lambda": {"low": 0, "high": 1}}, trials=60), outcome)
    late = np.array([record.spec.settings["lambda"] for record in records[30:]])
    assert np.median(abs(late - 0.3)) < 0.13  # 0.25 for random proposals
    assert (late > 0.6).mean() < 0.2  # 0.4 for random proposals


def test_settings_that_only_some_trials_have_are_proposed_together(monkeypatch):
    alone = []
    sample = optuna.samplers.TPESampler.sample_independent

    def noted(sampler, study, trial, name, distribution):
        alone.append((trial.number, name))
        return sample(sampler, study, trial, name, distribution)

    monkeypatch.setattr(optuna.samplers.TPESampler, "sample_independent", noted)
    study = study_of({"isometry": {"choices": ["neighbours", "worst_case"]}}, trials=18, startup=9)
    records = searched(study, lambda settings: float(settings["isometry"] == "worst_case"))
    assert "worst_case_weight" in records[-1].spec.settings
    assert max(alone)[0] < 9


def test_a_long_search_remembers_its_latest_trials_and_the_best_of_the_others():
    study = study_of({})
    cell = cells_of(study)[0]
    scores = np.random.default_rng(0).permutation(600).astype(float).tolist()
    spec = cell.trial(0, "search", 0, cell.start(), 0)
    records = [Record(spec, "complete", 0, 0, {"val_accuracy": score}) for score in scores]
    history = History(study, cell)
    for first in range(0, len(records), 3):
        history.add(records[first : first + 3])
    kept = [trial.scores[0] for trial in history.remembered]
    assert kept[BEST:] == scores[-LATEST:]
    assert sorted(kept[:BEST]) == sorted(scores[:-LATEST])[-BEST:]


def test_the_random_opening_is_handed_out_at_once():
    def study(startup):
        return only("drt", search={"trials": 8, "startup": startup, "batch": 2})

    opening = [spec for pack in iter(last_round(study(5)).next_pack, None) for spec in pack.trials]
    assert [spec.number for spec in opening] == [*range(6)]
    records = run_in_memory(study(2)).records
    assert [records[spec.key].spec for spec in opening[:2]] == opening[:2]
