"""Reading a study from Python."""

import os
import re
from typing import TYPE_CHECKING

from drtstudy import results
from drtstudy.errors import InputError

if TYPE_CHECKING:
    from drtstudy.data.dataset import Dataset


def load(
    folder: str | os.PathLike[str], experiment: str | None = None, *, folder_id: str | None = None
) -> results.Results:
    """Read a study, finished or not, from its folder or from an MLflow tracking URI.

    It needs neither the study file nor the data, and it never runs a plug-in's code.

    Parameters
    ----------
    folder : str or path
        A study folder. A string may also be a tracking URI, such as ``"http://host:5000"``, or the
        address of an experiment's page. Models are then downloaded when they are asked for.
    experiment : str, optional
        The name of the MLflow experiment, where the tracking URI holds several studies.
    folder_id : str, optional
        The id of a study folder, or the start of it, where several share the experiment. The error
        that you get without it lists the ids.

    Returns
    -------
    Results
        The study as it stands now. Load it again to see trials that end later.

    Raises
    ------
    InputError
        If no study is found, if several match, or if `experiment` or `folder_id` comes with a
        folder rather than a tracking URI.

    Examples
    --------
    >>> drtstudy.load("runs/wine")
    <Results of runs/wine: 14 cells, 48 trials>
    """
    if isinstance(folder, str) and re.match(r"[\w+]+://|arn:|databricks$", folder):
        from drtstudy.tracking.fetching import fetch_ledger  # only this needs MLflow

        return results.Results(fetch_ledger(folder, experiment, folder_id))
    if experiment or folder_id:
        raise InputError(f"{folder} is a folder; an experiment goes with a tracking URI.")
    return results.load(folder)


def load_data(study: results.Results, dataset: str | None = None, data: object = None) -> "Dataset":
    """Read the rows that a study ran on, and check that they have not changed since.

    Parameters
    ----------
    study : Results
        The study, as `run` or `load` returns it.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.
    data : str, path, DataFrame, tuple (X, y) or dict, optional
        The study's data, if it has moved or was passed from Python. It takes the place of
        `data.source`, or is a dict with the keys `source` and `test`.

    Returns
    -------
    Dataset
        All the rows, before preprocessing. Its `x` is a (rows, features) array, and `shape` is
        that of one row before it was flattened. `classes` lists the names of the classes, and
        `labels` has each row's index in that list.

    Raises
    ------
    InputError
        If the data cannot be read, or no longer has the fingerprint that the study stored.

    Examples
    --------
    >>> wine = drtstudy.load_data(results)
    >>> wine.x.shape, wine.labels.shape, len(wine.classes)
    ((178, 13), (178,), 3)
    """
    from drtstudy.workflows.stored_data import stored_split_dataset

    return stored_split_dataset(study.view.ledger, study.view.plan(dataset).name, data).data
