"""The peers of `suggest` and `audit`, and the learner that every strategy of labelling feeds.

As a program it runs in a venv of its own, with scikit-activeml and cleanlab, and prints JSON.
"""

import json
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

ROUNDS = 4
Predictor = Callable[[np.ndarray], np.ndarray]
Strategy = Callable[[np.ndarray, int, Predictor | None], np.ndarray]


def learner(x: np.ndarray, y: np.ndarray, classes: int, is_table: bool) -> Predictor:
    """Logistic regression, which for a table is averaged with extra trees."""
    present = np.unique(y)
    models = [LogisticRegression(C=1 if is_table else 0.1, max_iter=200)]
    models += [ExtraTreesClassifier(40, random_state=0)] if is_table else []
    models = [model.fit(x, y) for model in models if len(present) > 1]

    def probabilities(rows: np.ndarray) -> np.ndarray:
        found = np.zeros((len(rows), classes))
        found[:, present] = np.mean([m.predict_proba(rows) for m in models] or [1], axis=0)
        return found

    return probabilities


def accuracies(case: Any, strategy: Strategy, rounds: int = ROUNDS) -> list[float]:
    """After each round. A strategy gets the labelled rows, the batch's size and the last model."""
    x, y = case["x"], case["y"]
    labelled = np.empty(0, int)
    model = None
    found = []
    for _ in range(rounds):
        count = min(int(case["batch"]), len(x) - len(labelled))
        labelled = np.append(labelled, strategy(labelled, count, model) if count else [])
        labelled = labelled.astype(int)
        model = learner(x[labelled], y[labelled], int(case["classes"]), bool(case["is_table"]))
        found.append(float(np.mean(model(case["test_x"]).argmax(axis=1) == case["test_y"])))
    return found


def strategies(case: Any) -> dict[str, list[float]]:
    from skactiveml import pool
    from skactiveml.base import SkactivemlClassifier

    x = case["x"].astype(float)
    classes = int(case["classes"])

    class Fitted(SkactivemlClassifier):
        model: Predictor | None = None

        def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Fitted":
            self._validate_data(X, y, sample_weight)
            return self

        def predict_proba(self, X: Any) -> np.ndarray:
            return self.model(X) if self.model else np.full((len(X), classes), 1 / classes)

    def asking(peer: Any, name: str | None) -> Strategy:
        def strategy(labelled: np.ndarray, count: int, model: Predictor | None) -> np.ndarray:
            y = np.full(len(x), np.nan)
            y[labelled] = case["y"][labelled]
            fitted = Fitted(classes=np.arange(classes), random_state=0).fit(x, y)
            fitted.model = model
            own = {name: fitted, f"fit_{name}": False} if name else {}
            return peer.query(x, y, batch_size=count, **own)

        return strategy

    seeded = {"random_state": int(case["seed"])}
    peers = {
        "margin": (pool.UncertaintySampling("margin_sampling", **seeded), "clf"),
        "BADGE": (pool.Badge(**seeded), "clf"),
        "FALCUN": (pool.Falcun(**seeded), "clf"),
        "CLUE": (pool.Clue(**seeded), "estimator"),
        "DropQuery": (pool.DropQuery(**seeded), "clf"),
        "TypiClust": (pool.TypiClust(**seeded), None),
        "MaxHerding": (pool.MaxHerding(**seeded), None),
        "CoreSet": (pool.CoreSet(**seeded), None),
    }
    return {name: accuracies(case, asking(*peer)) for name, peer in peers.items()}


def suspicions(case: Any) -> dict[str, list[float]]:
    """cleanlab's ranking, from the five-fold probabilities of each of two models and of both."""
    from cleanlab.rank import get_label_quality_scores

    models = {
        "logistic": LogisticRegression(C=1 if case["is_table"] else 0.01, max_iter=500),
        "extra trees": ExtraTreesClassifier(200, random_state=0),
    }
    x, y = case["x"], case["y"]
    found = {name: cross_val_predict(m, x, y, method="predict_proba") for name, m in models.items()}
    found["both"] = np.mean(list(found.values()), axis=0)
    return {name: (-get_label_quality_scores(y, own)).tolist() for name, own in found.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    work = {"strategies": strategies, "suspicions": suspicions}
    print(json.dumps(work[sys.argv[1]](dict(np.load(sys.argv[2])))))
