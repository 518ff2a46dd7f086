"""Runs a study: the Optuna search, the Ray session and the MLflow mirror."""

from drtstudy.environment import configure

configure()  # here, so that no module of this package can import Ray or MLflow before it
