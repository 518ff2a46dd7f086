"""Fits one of `against_peers.py`'s rivals, and writes its classes for the test rows.

It runs in a venv of its own, with autogluon.tabular[lightgbm,catboost], xgboost-cpu and flaml.
"""

import sys
import tempfile
from typing import Any

import pandas as pd

LABEL = "target"


def autogluon(train: pd.DataFrame, test: pd.DataFrame, seconds: float) -> Any:
    """Its models but for the networks, each bagged over five folds, and their ensemble."""
    from autogluon.tabular import TabularPredictor

    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(
            LABEL,
            eval_metric="balanced_accuracy",
            path=folder,
            verbosity=0,
            learner_kwargs={"label_count_threshold": 2},
        )
        predictor.fit(
            train,
            time_limit=seconds,
            num_cpus=1,
            num_bag_folds=5,
            hyperparameters={name: {} for name in ("GBM", "CAT", "XGB", "RF", "XT", "KNN", "LR")},
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        return predictor.predict(test)


def flaml(train: pd.DataFrame, test: pd.DataFrame, seconds: float) -> Any:
    """Its tree learners. With its others too, it took ten times its budget on some tables."""
    from flaml import AutoML

    found = AutoML(estimator_list=["lgbm", "rf", "xgboost", "extra_tree", "xgb_limitdepth"])
    x = train.drop(columns=LABEL)
    found.fit(x, train[LABEL], task="classification", time_budget=seconds, n_jobs=1, verbose=0)
    return found.predict(test)


def extra_trees(train: pd.DataFrame, test: pd.DataFrame, seconds: float) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier

    x = pd.get_dummies(train.drop(columns=LABEL))
    fitted = ExtraTreesClassifier(500, random_state=0).fit(x, train[LABEL])
    return fitted.predict(pd.get_dummies(test).reindex(columns=x.columns, fill_value=False))


if __name__ == "__main__":
    name, train_file, test_file, limit, out = sys.argv[1:]
    fit = {"autogluon": autogluon, "flaml": flaml, "extra_trees": extra_trees}[name]
    classes = fit(pd.read_csv(train_file), pd.read_csv(test_file), float(limit))
    pd.DataFrame({"class": list(classes)}).to_csv(out, index=False)
