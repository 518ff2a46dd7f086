"""The copy of a study in MLflow, its saved views and its web interface."""

from drtstudy.environment import configure

configure()  # here, so that no module of this package can import MLflow before it
