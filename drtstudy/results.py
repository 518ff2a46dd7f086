"""A study's results, and how they are read."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from drtstudy.analysis.frames import outcome_frame, prediction_frame
from drtstudy.analysis.fronts import front_points
from drtstudy.analysis.mistakes import mistake_frame
from drtstudy.analysis.picks import has_pick, pick
from drtstudy.analysis.searches import search_of
from drtstudy.analysis.view import BaseResults
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.reporting.frames import (
    comparison_frame,
    front_frame,
    leaderboard_frame,
    summary_frame,
    trial_frame,
)
from drtstudy.reporting.labelling import checked_forecasts, forecast_frame
from drtstudy.reporting.notes import study_notes
from drtstudy.reporting.paper import paper_table
from drtstudy.reporting.verdict import verdict
from drtstudy.study.family import checked_family

if TYPE_CHECKING:
    import optuna
    from sklearn.pipeline import Pipeline

    from drtstudy.data.dataset import Dataset
    from drtstudy.models.fitted import Model


class Results(BaseResults):
    """A study's results as tables and sentences, as its folder held them when it was read.

    Get one from `drtstudy.run` or `drtstudy.load`. The package's docstring explains the words
    cell, trial, replicate, split and sweep. In the tables, an accuracy is a fraction from 0 to 1.

    Parameters
    ----------
    ledger : Ledger
        The opened study folder, which `run` and `load` supply.

    Examples
    --------
    >>> results = drtstudy.load("runs/wine")
    >>> results.summary()[["cell", "state", "replicates"]].head(3)
                              cell state  replicates
    0        raw train_per_class=5  done           2
    1       raw train_per_class=10  done           2
    2  drt dim=2 train_per_class=5  done           2
    """

    def __repr__(self) -> str:
        return (
            f"<Results of {self.folder}: {len(self.view.cells)} cells, {len(self.trials)} trials>"
        )

    @property
    def folder(self) -> Path:
        """The study folder. For results from MLflow, it is a temporary copy.

        Examples
        --------
        >>> results.folder.as_posix()
        'runs/wine'
        """
        return self.view.ledger.folder

    @property
    def complete(self) -> bool:
        """Whether every cell that can run has run all its trials and has a result.

        A cell that was skipped as impossible does not count against it, but a failed cell does.

        Examples
        --------
        >>> results.complete
        True
        """
        return self.view.complete

    @property
    def notes(self) -> list[str]:
        """What a reader of the results should know, as a list of sentences.

        They are the notes that `drtstudy results` prints under its tables, for instance on
        failed trials or on a solver that did not converge.

        Examples
        --------
        >>> results.notes[-1].partition(",")[0]
        'Two replicates say little about how much replicates vary'
        """
        return study_notes(self.view)

    @property
    def verdict(self) -> str:
        """A few sentences on which method to use, how sure that is, and how it fares under stress.

        Validation scores pick the method. Test scores only say how well that pick did.

        Examples
        --------
        >>> results.verdict.startswith("Validation picks")
        True
        """
        return " ".join(verdict(self.view))

    def best_cell(self, dataset: str | None = None) -> str:
        """Name the cell with the best mean validation score at the largest training size.

        It is the cell that `verdict` names. A tie goes to `raw`, which learns nothing.

        Parameters
        ----------
        dataset : str, optional
            The name of one of the study's data sets. By default it is the first.

        Returns
        -------
        str
            The cell's name, as the column `cell` of `summary` has it.

        Raises
        ------
        InputError
            If the study has no such data set, or the best cell so far has not finished.

        Examples
        --------
        >>> best = results.summary().set_index("cell").loc[results.best_cell()]
        >>> int(best["train_per_class"])
        10
        """
        if not has_pick(self.view, dataset):  # and the verdict says why
            raise InputError(verdict(self.view, self.view.plan(dataset).name)[0])
        return pick(self.view, dataset).cell.name

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A DataFrame with one row for each trial that has ended and belongs to the study.

        `phase` is `search`, `replicate`, `sweep` or `front`, and `state` is `complete`, `failed`
        or `pruned`. The columns `param_*` hold the settings, and `val_*` and `test_*` the measures.
        Search trials have no test scores, and `chosen` marks the one that won its search.
        With `search.repeats`, `repeat` numbers the search that a trial is of or follows.

        Examples
        --------
        >>> results.trials.groupby("phase").size().to_dict()
        {'replicate': 12, 'search': 20, 'sweep': 16}
        """
        return trial_frame(self.view)

    def leaderboard(self, dataset: str | None = None) -> pd.DataFrame:
        """List the methods in a few columns, in the order in which validation ranks them.

        The first row, `pick`, scores the choosing itself. In each split it takes the method that
        this split's own validation prefers, so it is the score to expect on new data.

        Parameters
        ----------
        dataset : str, optional
            The name of the data set. By default it is the first.

        Returns
        -------
        pandas.DataFrame
            One row for each cell at the largest training size, indexed by its name. The columns
            are the test score with its 95% interval, any score under stress, the validation score,
            and in how many splits the cell was `picked`.

        Examples
        --------
        >>> board = results.leaderboard()
        >>> board.index[0], list(board.columns[:3])
        ('pick', ['accuracy', 'ci_low', 'ci_high'])
        """
        return leaderboard_frame(self.view, dataset)

    def summary(self, *, by_split: bool = False) -> pd.DataFrame:
        """Tabulate each cell's chosen settings and mean scores. Sweep points count as cells.

        Parameters
        ----------
        by_split : bool, default=False
            Whether to give a row for each split of each cell, rather than their mean.

        Returns
        -------
        pandas.DataFrame
            One row per cell. The columns `param_*` hold the settings on which all its splits
            agree, and `val_*` and `test_*` the means over its replicates and splits. Where a test
            measure has a 95% interval, its ends are in `test_*_ci_low` and `test_*_ci_high`.
            `chance` is what a model that ignores its input scores in the measure compared.

        Examples
        --------
        >>> cells = results.summary()
        >>> len(cells)
        14
        >>> list(cells.filter(like="test_knn_accuracy"))
        ['test_knn_accuracy', 'test_knn_accuracy_ci_low', 'test_knn_accuracy_ci_high']
        """
        return summary_frame(self.view, by_split)

    def compare(
        self,
        baseline: str | None = None,
        methods: Iterable[str] | None = None,
        metric: str | None = None,
    ) -> pd.DataFrame:
        """Test whether methods differ from a baseline on the test pool.

        Each cell is set against the baseline's cell at the same point of the grids. The test is
        paired, since replicates of one number share their training sample and test rows.

        Parameters
        ----------
        baseline : str, optional
            The method to compare against. By default it is the study's `compare.baseline`, or else
            its first method.
        methods : iterable of str, optional
            The methods to compare with it. By default they are the study's `compare.methods`, or
            else all the others.
        metric : str, optional
            The measure to compare. By default it is the study's `compare.metric`, or else the first
            that the search optimised.

        Returns
        -------
        pandas.DataFrame
            One row per comparison, and none for a study without replicates. `difference` is the
            method's score minus the baseline's, with its 95% interval from `ci_low` to `ci_high`.
            `p_adjusted` is `p_value` after Holm's correction for all the rows. `conclusion` is
            `better`, `worse`, `equal`, `equivalent`, `unclear` or `untested`. After one search it
            is about the chosen settings alone, which are `ahead`, `behind` or `level`. For an
            unclear one, `needs` says what would settle it, unless no practical study would.

        Raises
        ------
        InputError
            If a name is unknown, the baseline is among `methods`, or `metric` is not comparable.

        Examples
        --------
        >>> results.compare(baseline="raw")[["method", "baseline", "train_per_class", "dim"]]
          method baseline  train_per_class  dim
        0    drt      raw                5    2
        1    drt      raw                5    4
        2    drt      raw               10    2
        3    drt      raw               10    4
        """
        named = [methods] if isinstance(methods, str) else list(methods or [])
        family = checked_family(self.view.study, baseline, named, metric)
        return comparison_frame(self.view, self.view.comparisons(family))

    def table(
        self, measures: Iterable[str] = (), format: str = "markdown", caption: str | None = None
    ) -> str:
        """Write all data sets and several measures as one table for a paper.

        An entry is a test mean with its 95% interval. The best of each data set
        and measure is bold, and so are those that a paired test cannot tell from it.

        Parameters
        ----------
        measures : iterable of str, optional
            By default they are the measure that is compared, and the leading stress.
        format : {"markdown", "latex"}, default="markdown"
            LaTeX needs the packages booktabs and graphicx.
        caption : str, optional
            Plain text with which the caption starts. The rest says how to read the table.

        Returns
        -------
        str
            The table with its caption.

        Raises
        ------
        InputError
            If a measure or the format is unknown, or the study has no test scores.

        Examples
        --------
        >>> results.table(["knn_accuracy", "map_at_r"], "latex").splitlines()[0]
        '\\\\begin{table}[t]'
        """
        named = [measures] if isinstance(measures, str) else list(measures)
        return paper_table([self.view], named, caption).written(format)

    def compare_label_noise(self) -> pd.DataFrame:
        """Test what label noise costs each method, against its run on the true labels.

        Returns
        -------
        pandas.DataFrame
            The columns of `compare`, with one row for each cell whose `training.label_noise` is
            above 0. It has no rows unless that setting is a grid that includes 0.

        Examples
        --------
        >>> results.compare_label_noise().empty
        True
        """
        return comparison_frame(self.view, self.view.label_noise_costs())

    def fronts(self) -> pd.DataFrame:
        """Tabulate the points of each cell's validation front that were replicated and tested.

        Returns
        -------
        pandas.DataFrame
            One row per point, with the settings and scores that `summary` has for a cell. `point`
            counts from 0, which is the best in the first searched measure. `chosen` marks the
            point that `summary` shows. It has no rows unless several measures were searched.

        Examples
        --------
        >>> results.fronts().empty
        True
        """
        return front_frame(self.view)

    def outcomes(self, cell: str, measure: str | None = None, split: int = 0) -> pd.DataFrame:
        """List how each replicate fared on each test row, in any measure that is a mean over rows.

        Parameters
        ----------
        cell : str
            The name of a cell, or of a method for its best cell, as in `predictions`.
        measure : str, optional
            Such as ``"attack/0.25"``. By default it is the one that the study compares.
        split : int, default=0
            The number of the split, counted from 0.

        Returns
        -------
        pandas.DataFrame
            A column for each replicate and a row for each scored test row. For an accuracy, 1 is
            right and 0 is wrong. The index is the `row` of `predictions` or, for
            a shifted test set, counts the rows of it that were used.

        Raises
        ------
        InputError
            If there is no such cell or measure, or it has no outcomes by row.

        Examples
        --------
        >>> results.outcomes("drt", "noise/1").shape
        (36, 2)
        """
        return outcome_frame(self.view, self.view.named(cell), self.view.checked(measure), split)

    def predictions(self, cell: str, replicate: int = 0, split: int = 0) -> pd.DataFrame:
        """List what one replicate predicted for each test row.

        Parameters
        ----------
        cell : str
            The name of a cell, as `summary` has it. A method's name stands for its best cell on
            validation, at the largest training size of the first data set.
        replicate : int, default=0
            The number of the replicate, counted from 0.
        split : int, default=0
            The number of the split, counted from 0.

        Returns
        -------
        pandas.DataFrame
            One row per test row. `row` is its position from 0 in the table or array that it came
            from, or its index in a DataFrame. Other data goes by `drtstudy.load_data`. `label` is
            its true class, and `predicted` the prediction, which is missing where the row was not
            scored.

        Raises
        ------
        InputError
            If there is no such cell, or that replicate is not complete.

        Examples
        --------
        >>> found = results.predictions("drt", replicate=1)
        >>> list(found.columns), len(found)
        (['row', 'label', 'predicted'], 36)
        """
        return prediction_frame(self.view, self.view.named(cell), replicate, split)

    def mistakes(self, cell: str | None = None, dataset: str | None = None) -> pd.DataFrame:
        """List the test rows that the pick gets wrong, over all its replicates and splits.

        Parameters
        ----------
        cell : str, optional
            The name of a cell or a method, as in `predictions`, in place of the pick.
        dataset : str, optional
            The name of the data set whose pick is meant. By default it is the first.

        Returns
        -------
        pandas.DataFrame
            Indexed by the `row` of `predictions`, or by a folder's files. `predicted` is the
            commonest wrong answer, and `confidence` the mean with which it was given. `wrong` is
            the share of the answers that were wrong. The steadiest and surest errors come first.

        Raises
        ------
        InputError
            If there is no such cell, or no pick yet.

        Examples
        --------
        >>> list(results.mistakes())
        ['label', 'predicted', 'confidence', 'wrong']
        """
        return mistake_frame(self.view, self.view.named(cell or self.best_cell(dataset)))

    def suspects(
        self, dataset: str | None = None, *, data: object = None, trust_code: bool = False
    ) -> pd.DataFrame:
        """Rank every labelled row by how likely its label is wrong.

        The pick is trained again in three passes of five folds, so that each row is judged by
        models that never saw it or its copies. That needs the study's data.

        Parameters
        ----------
        dataset : str, optional
            The name of the data set, which is needed if the study has several.
        data : str, path, DataFrame, tuple (X, y) or dict, optional
            The study's data, if it has moved or was passed from Python.
        trust_code : bool, default=False
            Whether to run the Python code that the study stored for a plug-in.

        Returns
        -------
        pandas.DataFrame
            Indexed like the source, or by a folder's files, with the most suspect row first.
            `suggested` is the likeliest class, and `score` is 1 minus the probability of `label`.
            A row that has no classmate cannot be judged, and comes last without a score.

        Raises
        ------
        InputError
            If there is no pick yet, or the data cannot be found or has changed.

        Examples
        --------
        >>> found = results.suspects()
        >>> list(found), len(found)
        (['label', 'suggested', 'score'], 178)
        """
        from drtstudy.workflows.audit import suspects

        return suspects(self.view, dataset, data, trust_code)

    def forecast(self, accuracy: float | None = None, dataset: str | None = None) -> pd.DataFrame:
        """Estimate how many more labels would reach an accuracy, from a grid of training sizes.

        Parameters
        ----------
        accuracy : float, optional
            The target, as in 0.9. By default there are three, of which the last halves the error.
            It is the balanced accuracy if that is what the study shows.
        dataset : str, optional
            The name of the data set. By default it is the first.

        Returns
        -------
        pandas.DataFrame
            A row for each `sampling` and `target`. `labels` and `accuracy` are those of the largest
            size. `more` is the number of further labels, and its range is from `more_low` to
            `more_high`. A total of over ten times the present labels is given as infinite.

        Raises
        ------
        InputError
            If fewer than three values of `train_per_class` have a test score.

        Examples
        --------
        >>> sizes = {"methods": ["raw"], "train_per_class": {"grid": [2, 4, 8]}}
        >>> curve = {"data": "wine", "splits": 1, "stress": {}, "search": {"trials": 0}} | sizes
        >>> grown = drtstudy.run(curve, "runs/sizes", in_process=True, progress=False, report=False)
        >>> grown.forecast(0.95)[["sampling", "labels", "target"]]
            sampling  labels  target
        0  per_class      24    0.95
        """
        return forecast_frame(checked_forecasts(self.view, dataset, accuracy), accuracy)

    def optuna_study(self, cell: str, split: int = 0, repeat: int = 0) -> "optuna.Study":
        """Rebuild a cell's search as an Optuna study, for Optuna's own plots and analyses.

        Parameters
        ----------
        cell : str
            The name of a cell, as `summary` has it. A method's name stands for its best cell on
            validation, at the largest training size of the first data set.
        split : int, default=0
            The number of the split, counted from 0.
        repeat : int, default=0
            Which of the `search.repeats` searches, counted from 0.

        Returns
        -------
        optuna.Study
            The complete search trials, in memory. Their values are validation scores, negated for
            a measure in which less is better, so that more is always better.

        Raises
        ------
        InputError
            If there is no such cell, or it has no search in that split.

        Examples
        --------
        >>> search = results.optuna_study("drt")
        >>> len(search.trials), "lambda" in search.best_params
        (5, True)
        """
        return search_of(self.view, self.view.named(cell), split, repeat)

    def model(
        self,
        cell: str,
        replicate: int = 0,
        split: int = 0,
        *,
        point: int | None = None,
        data: object = None,
        trust_code: bool = False,
    ) -> "Model":
        """Load any replicate's model, ready to predict.

        Under the goal `identify` it has enrolled every row of the data, test rows included.
        A point of a sweep or a front keeps no model, and is fitted again from its seed. That needs
        the study's data, and so does a model that was saved without its training rows.

        Parameters
        ----------
        cell : str
            The name of a cell, as `summary` has it. A method's name stands for its best cell on
            validation, at the largest training size of the first data set.
        replicate : int, default=0
            The number of the replicate, counted from 0.
        split : int, default=0
            The number of the split, counted from 0.
        point : int, optional
            A point of the cell's front, as `fronts` numbers them, in place of its chosen settings.
        data : str, path, DataFrame, tuple (X, y) or dict, optional
            The study's data, if it has moved or was passed from Python.
        trust_code : bool, default=False
            Whether to run the Python code that the study stored for a plug-in.

        Returns
        -------
        Model
            It has `predict`, `transform` and `to_torch`. Its `training_rows` point into what
            `drtstudy.load_data` returns.

        Raises
        ------
        InputError
            If there is no such replicate, the data cannot be found, or the cell is a plug-in and
            `trust_code` is not set.

        Examples
        --------
        >>> model = results.model("drt", replicate=1)
        >>> rows = drtstudy.load_data(results).x[model.training_rows]
        >>> model.predict(rows).shape
        (30,)
        """
        from drtstudy.workflows.replicates import replicate_model

        found = self.view.named(cell)
        if point is not None:
            points = front_points(found)
            if not 0 <= point < len(points):
                raise InputError(f"{found.cell.name} has no point {point} on a replicated front.")
            found = points[point]
        spec = found.replicate(replicate, split).spec
        return replicate_model(self.view.ledger, found.cell, spec, data, trust_code)

    def model_folder(self, cell: str, replicate: int = 0, split: int = 0) -> Path:
        """Find the folder of one replicate's model, for `drtstudy.load_model`.

        Parameters
        ----------
        cell : str
            The full name of a cell, as `summary` has it. Sweep points keep no model.
        replicate : int, default=0
            The number of the replicate, counted from 0.
        split : int, default=0
            The number of the split, counted from 0.

        Returns
        -------
        pathlib.Path
            The model's folder. For results from MLflow, the model is downloaded into it first.

        Raises
        ------
        InputError
            If there is no such cell, or that replicate is not complete.

        Examples
        --------
        >>> folder = results.model_folder("drt dim=2 train_per_class=10", replicate=1)
        >>> sorted(path.name for path in folder.iterdir())
        ['examples.safetensors', 'model.json', 'weights.safetensors']
        """
        cells = {found.cell.name: found for found in self.view.cells if not found.cell.sweep}
        if cell not in cells:
            raise InputError(f"{cell!r} is not a cell with models. Use one of: {list(cells)}.")
        return self.view.ledger.model_folder(cells[cell].replicate(replicate, split).spec.key)

    def estimator(
        self, method: str | None = None, dataset: str | None = None, *, trust_code: bool = False
    ) -> "Pipeline":
        """Build an unfitted scikit-learn Pipeline with the settings that `drtstudy.export` takes.

        Parameters
        ----------
        method : str, optional
            A method whose best cell on validation is taken, or the name of one cell. By default
            all methods compete.
        dataset : str, optional
            The name of the data set, which is needed if the study has several.
        trust_code : bool, default=False
            Whether the Pipeline may run the Python code that the study stored for a plug-in.

        Returns
        -------
        sklearn.pipeline.Pipeline
            Its steps are `preprocess`, which takes raw data of the kind that the study read,
            `embed`, and `vote`, which decides. It has `transform`, `predict` and `predict_proba`.

        Raises
        ------
        InputError
            If no such cell is finished, or it is a plug-in and `trust_code` is not set.

        Examples
        --------
        >>> pipeline = results.estimator("drt")
        >>> list(pipeline.named_steps)
        ['preprocess', 'embed', 'vote']
        >>> wine = drtstudy.load_data(results)
        >>> pipeline.fit(wine.x, wine.labels).predict(wine.x[:5]).shape
        (5,)
        """
        from drtstudy.workflows.estimator import chosen_pipeline

        return chosen_pipeline(self.view, method, dataset, trust_code)


def load(
    folder: str | os.PathLike[str], experiment: str | None = None, *, folder_id: str | None = None
) -> Results:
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

        return Results(fetch_ledger(folder, experiment, folder_id))
    if experiment or folder_id:
        raise InputError(f"{folder} is a folder; an experiment goes with a tracking URI.")
    return Results(Ledger.open(folder))


def load_data(study: Results, dataset: str | None = None, data: object = None) -> "Dataset":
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
