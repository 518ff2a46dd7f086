"""Ray Tune as its guides have it: a function that reports, OptunaSearch and an MLflow callback."""

import time
from typing import Any

from drtstudy.environment import variables
from drtstudy.study.cells import TrialSpec
from drtstudy.tracking.uris import sqlite_uri
from drtstudy.trial.workspace import Workspace


def run_recipe(
    workspace: Workspace, specs: list[TrialSpec], workers: int, reuse: bool, curves: bool
) -> tuple[float, list[dict[str, float]]]:
    """The seconds from the first trial's start, and each trial's measures.

    It is handed its trials, so it is spared the cost of TPE. With `curves` it reports the
    25 points of the loss that a study logs; without, only the last.
    """
    from mlflow import MlflowClient
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.search.optuna import OptunaSearch

    from drtstudy.ledger.searches import quiet
    from drtstudy.runners.ray_session import ray_session

    runners: list[Any] = []  # an actor that is reused keeps its preprocessing, as our workers do

    def train(config: dict[str, Any], data: Workspace) -> None:
        from drtstudy.trial.run import TrialRunner

        runners[:] = runners or [TrialRunner(data)]
        record = runners[0].run(specs[config["number"]]).record
        points = [
            dict(zip(record.losses, at, strict=True))
            for at in zip(*record.losses.values(), strict=True)
        ]
        points[-1] |= record.measures | {"began": record.started}
        for terms in points if curves else points[-1:]:
            tune.report(terms | {"loss": terms["hinge"] + terms["isometry"]})

    silent = {"RAY_AIR_NEW_OUTPUT": "0", "TUNE_DISABLE_SIGINT_HANDLER": "1"}
    with ray_session("local") as scratch, variables(silent), quiet():  # which stays on loopback
        uri = sqlite_uri(scratch / "mlflow.db")
        MlflowClient(uri).create_experiment("recipe", (scratch / "artifacts").as_uri())
        given = [{"number": number} for number in range(len(specs))]
        results = tune.Tuner(
            tune.with_parameters(train, data=workspace),
            param_space={"number": tune.randint(0, len(specs))},
            tune_config=tune.TuneConfig(
                search_alg=OptunaSearch(points_to_evaluate=given),
                metric="loss",
                mode="min",
                num_samples=len(specs),
                max_concurrent_trials=workers,
                reuse_actors=reuse,
            ),
            run_config=tune.RunConfig(
                storage_path=str(scratch / "tune"),
                verbose=0,
                callbacks=[MLflowLoggerCallback(uri, experiment_name="recipe")],
            ),
        ).fit()
        ended = time.time()
        last = [r.metrics for r in sorted(results, key=lambda r: r.config["number"])]
    measures = [{k: v for k, v in found.items() if k.startswith("val_")} for found in last]
    return ended - min(found["began"] for found in last), measures
