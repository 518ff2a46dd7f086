"""Running a study, fitting a model, and choosing what to label, from Python."""

import dataclasses
import json
import logging
import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drtstudy.cli.console import messages_shown
from drtstudy.cli.progress import ProgressDisplay
from drtstudy.results import Results
from drtstudy.study.parse import StudySource
from drtstudy.workflows.request import ray_address, read_request
from drtstudy.workflows.run import run_study

if TYPE_CHECKING:
    import pandas as pd

    from drtstudy.models.fitted import Model


def run(
    study: StudySource,
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, object] | Iterable[str] = (),
    budget: str | float | timedelta | None = None,
    redo: Iterable[str] = (),
    address: str | None = None,
    tracking_uri: str | None = None,
    in_process: bool = False,
    progress: bool = True,
    report: bool = True,
) -> Results:
    """Run a study, or continue the one in `out`, and return its results.

    Each trial is saved as it ends. So the same call continues an interrupted study, and a call
    with more trials, replicates or methods runs only what is missing. If labels have been added
    or corrected, it puts the earlier results into `out/versions`, and begins a new version.

    Parameters
    ----------
    study : str, path or dict
        The path of a study file, or the same content as a dict. Relative paths in a file start
        from the file's folder, and those in a dict from the working folder. A dict may also hold
        its `data` in memory, as a DataFrame or a tuple (X, y).
    out : str or path, optional
        The study folder, which holds the trials, the models and the report. By default it is
        `runs/NAME`, after the study's name.
    overrides : dict or iterable of str, optional
        Changes to the study, as ``{"search.trials": 5}`` or ``["search.trials=5"]``. A value of
        None removes its key. They act as edits of the file, so repeat them when you continue.
    budget : str, float or timedelta, optional
        The time that this call may take, as in ``"2m"`` or in seconds. It ends with the last round
        that fits, though it always runs the first. Another call goes on from there.
    redo : iterable of str, optional
        Methods whose stored trials and models are deleted, so that they run afresh.
    address : str, optional
        The address of a Ray cluster. By default it is `RAY_ADDRESS`, and without that a private
        local Ray is started. A Ray session that is already open is used as it is.
    tracking_uri : str, optional
        The MLflow server or database that gets a copy of the results. By default it is the study's
        `tracking.uri`, then `MLFLOW_TRACKING_URI`, and then `mlflow.db` in the study folder.
    in_process : bool, default=False
        Whether to run the trials one by one in this process, without Ray. The results are the
        same, and a debugger can step into a trial. It cannot go with `address`.
    progress : bool, default=True
        Whether to show progress on standard error. Warnings are shown either way.
    report : bool, default=True
        Whether to write `report.html` in the study folder at the end, unless it is up to date.

    Returns
    -------
    Results
        The results of all the study's trials, including those of earlier calls.

    Raises
    ------
    InputError
        If the study, its data or an argument is wrong.
    DrtStudyError
        If the study has to stop early. The trials that had ended are kept.

    Examples
    --------
    Add a third replicate to the study in the package's docstring, whose other trials are kept:

    >>> more = drtstudy.run(
    ...     study,
    ...     "runs/wine",
    ...     overrides={"replicates": 3},
    ...     in_process=True,
    ...     progress=False,
    ...     report=False,
    ... )
    >>> len(results.trials), len(more.trials)
    (48, 62)
    """
    if isinstance(overrides, Mapping):
        written = {
            key: json.dumps(value, ensure_ascii=False, default=str)
            for key, value in overrides.items()
        }
        overrides = [f"{key}={'' if text == 'null' else text}" for key, text in written.items()]
    overrides = [overrides] if isinstance(overrides, str) else overrides
    redo = [redo] if isinstance(redo, str) else redo
    with messages_shown(logging.INFO if progress else logging.WARNING):
        folder = None if out is None else Path(out)
        address = ray_address(address, in_process)
        request = read_request(study, folder, overrides, redo, budget, address)
        ledger = run_study(request, ProgressDisplay(progress), tracking_uri, report)
    return Results(ledger)


def fit(
    data: Any,
    label: Any = None,
    *,
    budget: str | float | timedelta | None = None,
    goal: str = "classify",
    out: str | os.PathLike[str] | None = None,
    in_process: bool = False,
    progress: bool = True,
    report: bool = True,
    **data_settings: Any,
) -> "Model":
    """Compare the default methods on some data, and fit the best of them on all its labels.

    It runs the study that `drtstudy init` would write, and then does what
    ``export(refit=True)`` does. The same call again continues that study, if it is unfinished.
    If labels have been added or corrected since, it goes on with a new version of the study.

    Parameters
    ----------
    data : DataFrame, tuple (X, y), str or path
        The labelled data, in any form that `data.source` takes.
    label : str, int or array-like, optional
        The column of a table that holds the classes, by its name or its number from 1, or else
        the labels themselves.
    budget : str, float or timedelta, optional
        The time that this call may take, as in ``"2m"`` or in seconds. By default the whole study
        runs. The first round runs under any budget.
    goal : {"classify", "identify"}, default="classify"
        With `identify`, the model enrols new classes and rejects strangers. It has enrolled all
        the rows, but was trained on the first split's.
    out : str or path, optional
        The study folder. By default it lies in `runs/`, and is named after the data's content.
    in_process : bool, default=False
        Whether to run all trials in this process, without Ray.
    progress : bool, default=True
        Whether to show the progress and the leaders so far on standard error.
    report : bool, default=True
        Whether to write `report.html` in the study folder.
    **data_settings
        Any other keys of a study's section `data`, such as `group`, `text` or `backbone`.

    Returns
    -------
    Model
        The model, which `Model.save` writes to a folder. Its `results` are those of the study.

    Raises
    ------
    InputError
        If the data or an argument is wrong.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> frame = load_iris(as_frame=True).frame
    >>> model = drtstudy.fit(frame, label="target", budget="1s", progress=False, report=False)
    >>> model.predict(frame.head(2))
    array([0, 0])
    >>> model.results.leaderboard().index[0]
    'pick'
    """
    source = os.fspath(data) if isinstance(data, os.PathLike) else data
    if not isinstance(label, str | Integral | None):
        source, label = (source, label), None
    study = {"goal": goal, "data": {"source": source, "label": label, **data_settings}}
    with messages_shown(logging.INFO if progress else logging.WARNING):
        folder = None if out is None else Path(out)
        request = read_request(study, folder, [], [], budget, ray_address(None, in_process))
        from drtstudy.workflows.fit import fit_model  # which loads torch

        model, ledger = fit_model(request, ProgressDisplay(progress), out is not None, report)
    return dataclasses.replace(model, results=Results(ledger))


def suggest(
    data: Any,
    count: int,
    label: str | int | None = None,
    *,
    model: "Model | str | os.PathLike[str] | None" = None,
    random: int | None = None,
    **data_settings: Any,
) -> "pd.DataFrame":
    """Choose the rows to label next, among those whose label is empty.

    They are the rows that best cover the data beside the labelled ones, and no two are copies.
    Some are drawn at random instead. A study finds those again by itself, and tests on them.

    Parameters
    ----------
    data : DataFrame, array, tuple (X, y), str or path
        All the rows, with any labels so far. There need be none.
    count : int
        How many rows to suggest, at most 5,000.
    label : str or int, optional
        The column of a table that holds the classes. It need not exist yet.
    model : Model, str or path, optional
        A model of the labels so far, or its folder or that of a study. Rows then count for more
        where it is in doubt.
    random : int, optional
        How many of them are drawn at random. By default it is a fifth, and at first at least ten.
        It is 0 for data that has a test set of its own.
    **data_settings
        Any other keys of a study's section `data`, such as `text`, `backbone` or `group`.

    Returns
    -------
    pandas.DataFrame
        For a pandas DataFrame, those of its rows, with their index. Otherwise it is the table that
        `drtstudy suggest` writes, indexed by each row's position from 0. ``attrs["random"]`` lists
        the index of the random rows. If you label only some rows, take them from the top.

    Raises
    ------
    InputError
        If the data or an argument is wrong, or if no row lacks a label.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> frame = load_wine(as_frame=True).data
    >>> rows = drtstudy.suggest(frame, 20, label="cultivar")
    >>> rows.shape, len(rows.attrs["random"])
    ((20, 13), 10)
    """
    import numpy as np
    import pandas as pd

    from drtstudy.workflows.origins import model_at
    from drtstudy.workflows.suggest import suggestions

    source = os.fspath(data) if isinstance(data, os.PathLike) else data
    if isinstance(source, np.ndarray):
        source = source, np.full(len(source), np.nan)
    request = read_request({"data": {"source": source, "label": label, **data_settings}}, None, [])
    loaded = model_at(Path(model)) if isinstance(model, str | os.PathLike) else model
    with messages_shown(logging.WARNING):
        found = suggestions(request.study.datasets[0].data, count, loaded, random, request.objects)
    offsets = found.listing.offsets[found.places]
    if isinstance(data, pd.DataFrame):
        rows = data.iloc[offsets].copy()
    else:
        rows = found.sheet().set_axis(offsets)
    rows.attrs["random"] = rows.index[found.drawn].tolist()
    return rows
