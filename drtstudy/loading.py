"""Reading a study from Python."""

import os
import re
from typing import TYPE_CHECKING

from drtstudy.analysis import results
from drtstudy.errors import InputError

if TYPE_CHECKING:
    from drtstudy.data.dataset import Dataset


def load(
    folder: str | os.PathLike[str], experiment: str | None = None, *, folder_id: str | None = None
) -> results.Results:
    """Read a study, finished or not, from its folder or from an MLflow tracking URI.

    `experiment` and `folder_id` say which, where MLflow holds several. No plug-in is run.
    """
    if isinstance(folder, str) and re.match(r"[\w+]+://|databricks$", folder):
        from drtstudy.tracking.fetching import fetch_ledger  # only this needs MLflow

        return results.Results(fetch_ledger(folder, experiment, folder_id))
    if experiment or folder_id:
        raise InputError(f"{folder} is a folder; an experiment goes with a tracking URI.")
    return results.load(folder)


def load_data(study: results.Results, dataset: str | None = None, data: object = None) -> "Dataset":
    """The rows that a study ran on, read again and checked against its fingerprint.

    `data` is the study's data, if it has moved or was passed from Python.
    """
    from drtstudy.workflows.stored_data import stored_split_dataset

    return stored_split_dataset(study.view.ledger, study.view.plan(dataset).name, data).data
