"""No test person or group reaches training, preprocessing, the search or a threshold."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

import drtstudy
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.status import statuses
from drtstudy.measures.pairs import Roc
from tests.labelling import labelled_only, study_of, trees
from tests.own_data import face, faces, tiny_backbone
from tests.studies import essence, only, plain, prepared, run, run_in_memory

RNG = np.random.default_rng(0)
PEOPLE = np.repeat(np.arange(24), 24)
BURSTS = np.arange(len(PEOPLE)) // 2
X = (
    RNG.normal(size=(24, 10))[PEOPLE]
    + RNG.normal(size=(288, 10))[BURSTS] / 2
    + RNG.normal(size=(576, 10)) / 9
)
PAIRS = "2 4\n" + "".join(
    f"{person} 1 {3 + i}\n{person} 2 {person + 1} {1 + i}\n" for person in (0, 2) for i in range(4)
)
PROTOCOLS = {
    "people": ({"split_by": "class"}, PEOPLE),
    "groups": ({"group": "burst"}, BURSTS),
    "people in groups": ({"split_by": "class", "group": "burst"}, PEOPLE),
    "pairs file": ({"pairs": "pairs.txt"}, PEOPLE),
}


def study_on(folder, x, data, validation):
    np.savez(folder / "faces.npz", X=x, y=PEOPLE, burst=BURSTS)
    (folder / "pairs.txt").write_text(PAIRS)
    data = {key: str(folder / value) if key == "pairs" else value for key, value in data.items()}
    return only(
        *("drt", "softmax", "lda", {"mcml": {"form": "convex"}}, "raw"),
        data={"source": str(folder / "faces.npz"), **data},
        train_per_class="all",
        dim=5,
        preprocess={"pca": 6, "whiten": True},
        search={"trials": 2, "metric": "verification_accuracy"},
        replicates=1,
        splits=1,
        validation=validation,
        folds=2,
    )


def all_but_the_test_scores(ledger):
    chosen = [status.chosen for status in statuses(ledger.header, ledger.records)]
    return chosen, {
        key: (
            r.losses,
            r.facts,
            {name: v for name, v in r.measures.items() if name.startswith("val_")},
        )
        for key, r in ledger.records.items()
    }


@pytest.mark.parametrize("validation", ["holdout", "cv"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_replacing_every_row_of_the_test_people_or_groups_changes_only_test_scores(
    tmp_path, protocol, validation
):
    data, owner = PROTOCOLS[protocol]
    study = study_on(tmp_path, X, data, validation)
    before = run_in_memory(study)
    # Every row of each test owner, wherever it went: one that had strayed would show.
    theirs = np.isin(owner, owner[prepared(study).split_datasets["faces"].splits[0].test])
    scrambled = np.where(theirs[:, None], RNG.normal(40, 30, X.shape), X)
    after = run_in_memory(study_on(tmp_path, scrambled, data, validation))

    assert all_but_the_test_scores(after) == all_but_the_test_scores(before)
    replicates = [key for key, record in before.records.items() if record.spec.phase == "replicate"]
    assert len(replicates) == 5
    for key in replicates:
        scores = [ledger.records[key].measures["test_roc_auc"] for ledger in (before, after)]
        assert scores[0] != scores[1]
        # A threshold fitted to the scrambled pairs would beat chance.
        assert after.records[key].measures["test_verification_accuracy"] == pytest.approx(
            0.5,
            abs=0.13 if protocol == "pairs file" else 0.01,  # which has only eight pairs
        )


def test_test_pairs_are_decided_by_the_recorded_validation_threshold(tmp_path):
    results = run(study_on(tmp_path, X, {"split_by": "class"}, "holdout"), tmp_path / "out")
    ledger = Ledger.open(results.folder)
    pools = ledger.pools("faces", 0)
    first, second = pools["test_labels"][pools["test_pairs"]].T
    for trial in results.trials[results.trials.phase == "replicate"].itertuples():
        d = ledger.rows(ledger.records[trial.key].spec)["pair_distance"]
        expected = balanced_accuracy_score(first == second, d <= trial.verification_threshold)
        assert trial.test_verification_accuracy == pytest.approx(expected, abs=1e-12)
        assert expected < balanced_accuracy_score(
            first == second, d <= Roc.of(d, first == second).best_threshold()
        )


def test_a_validation_fold_is_scored_by_a_model_that_never_saw_it(tmp_path):
    np.savez(tmp_path / "noise.npz", X=RNG.normal(size=(200, 60)), y=np.arange(200) % 2)
    study = {"data": str(tmp_path / "noise.npz"), "methods": ["lda", "raw"], "validation": "cv"}
    ledger = run_in_memory(plain(study | {"replicates": 0, "search": {"trials": 0}}))
    assert [record.facts["train_rows"] for record in ledger.records.values()] == [160, 160]
    assert all(record.measures["val_knn_accuracy"] < 0.62 for record in ledger.records.values())


@pytest.mark.parametrize("validation", ["holdout", "cv"])
def test_test_rows_reach_no_stress_unit_attack_front_or_unlabelled_row(tmp_path, validation):
    def study(x):
        robust = {"isometry": "worst_case", "unlabelled": 500, "training": {"adversarial": 0.2}}
        return study_on(tmp_path, x, {"group": "burst"}, validation) | {
            "methods": {"drt": robust},
            "train_per_class": 4,
            "stress": {"attack": {"size": 0.3, "rows": 8}, "noise": 1},
            "search": {"trials": 2, "metric": ["noise/1", "attack/0.3"]},
        }

    before = run_in_memory(study(X))
    theirs = np.isin(BURSTS, BURSTS[prepared(study(X)).split_datasets["faces"].splits[0].test])
    after = run_in_memory(study(np.where(theirs[:, None], RNG.normal(40, 30, X.shape), X)))
    assert all_but_the_test_scores(after) == all_but_the_test_scores(before)
    assert essence(after.records) != essence(before.records)


@pytest.mark.parametrize("validation", ["holdout", "cv"])
def test_test_images_reach_no_search_for_robustness_through_a_backbone(tmp_path, validation):
    source = faces(tmp_path / "faces", shots=5)
    tuned = {"objective": "supcon", "network": {"kind": "backbone"}, "training": {"steps": 2}}
    study = {
        "data": {"source": str(source), "backbone": str(tiny_backbone(tmp_path / "backbone"))},
        "methods": {"raw": {}, "tuned": tuned},
        "stress": {"occlusion": 0.1, "attack": {"size": 0.5, "of": "pixels", "rows": 1}},
        "search": {"trials": 0, "metric": ["occlusion/0.1", "attack/0.5"]},
    }
    study = plain(study | {"replicates": 1, "validation": validation, "folds": 2})
    before = run_in_memory(study)
    split_data = prepared(study).split_datasets["faces"]
    for stranger, path in enumerate(split_data.data.items[split_data.splits[0].test], 10):
        face(stranger, 0).save(path)
    after = run_in_memory(study)
    assert all_but_the_test_scores(after) == all_but_the_test_scores(before)
    assert essence(after.records) != essence(before.records)


def test_test_people_reach_no_choice_under_the_goal_identify(tmp_path):
    def study(x):
        return study_on(tmp_path, x, {}, "holdout") | {
            "goal": "identify",
            "methods": ["drt", "lda"],
            "measures": {"episodes": 10},
            "stress": {"noise": 1},
            "search": {"trials": 2, "metric": ["open_set_rate", "noise/1/admitted"], "front": 1},
        }

    before = run_in_memory(study(X))
    theirs = np.isin(PEOPLE, PEOPLE[prepared(study(X)).split_datasets["faces"].splits[0].test])
    after = run_in_memory(study(np.where(theirs[:, None], RNG.normal(40, 30, X.shape), X)))
    assert all_but_the_test_scores(after) == all_but_the_test_scores(before)
    assert essence(after.records) != essence(before.records)


@pytest.mark.parametrize("validation", ["holdout", "cv"])
def test_test_rows_reach_no_encoding_ensemble_or_number_of_replicates(tmp_path, validation):
    def study(x):
        blind = {"objective": "raw", "preprocess": {"pca": 1}}
        return study_on(tmp_path, x, {"group": "burst"}, validation) | {
            "methods": {"lda": {}, "logistic": {}, "blind": blind, "ensemble": {}},
            "preprocess": {"scale": {"choices": ["quantile", "bins"]}},
            "search": {"trials": 2, "repeats": 1},
            "replicates": 2,
            "first_replicates": 1,
        }

    before = run_in_memory(study(X))
    theirs = np.isin(BURSTS, BURSTS[prepared(study(X)).split_datasets["faces"].splits[0].test])
    after = run_in_memory(study(np.where(theirs[:, None], RNG.normal(40, 30, X.shape), X)))
    assert all_but_the_test_scores(after) == all_but_the_test_scores(before)
    assert essence(after.records) != essence(before.records)
    assert sum(r.spec.phase == "replicate" for r in before.records.values()) == 7


def test_the_random_rows_labels_reach_no_choice_in_this_version_or_the_next(tmp_path):
    truth = trees()
    first = drtstudy.suggest(truth.drop(columns="kind"), 50, "kind")
    second = drtstudy.suggest(labelled_only(truth, first.index), 50, "kind")
    settings = {"methods": ["logistic", "spread"], "search": {"trials": 2, "startup": 2}}

    def versions(frame, folder):
        for rows in (first.index, [*first.index, *second.index]):
            study = study_of(labelled_only(frame, rows), validation="cv", folds=2, **settings)
            yield run(study, folder).view.ledger

    before = list(versions(truth, tmp_path / "true"))
    tested = before[1].source_rows("data", 0)
    scrambled = truth.copy()
    scrambled.loc[tested, "kind"] = "ash"
    after = list(versions(scrambled, tmp_path / "scrambled"))
    for old, new in zip(before, after, strict=True):
        assert all_but_the_test_scores(new) == all_but_the_test_scores(old)
        assert essence(new.records) != essence(old.records)
