"""Copies the ledger into MLflow: a parent run per cell, and a child run per trial.

Every step can be repeated, and a run is ended last. So whatever interrupts the copying, the next
`Mirror` on the folder completes it without a duplicate.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
from mlflow.entities import LoggedModelInput, Metric, Param, Run, RunTag, ViewType

from drtstudy.analysis.picks import has_pick, pick
from drtstudy.analysis.view import StudyView
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import CellStatus
from drtstudy.study.catalogue import short_names
from drtstudy.study.cells import Cell, cells_of
from drtstudy.tracking import attachments, contents, descriptions, search_tables
from drtstudy.tracking.cell_params import are_outdated, params_of_cells
from drtstudy.tracking.colours import cell_colours
from drtstudy.tracking.experiment import Experiment, paged
from drtstudy.tracking.logged_models import log_model
from drtstudy.tracking.refusals import remedy_for, status_of
from drtstudy.tracking.saved_views import save_views

REVISION_TAG = "drtstudy.revision"
_CELLS_MODEL = "first_model_uri"  # `model_uri` marks the runs of replicates
_NO_MODELS = "MLflow takes no models, so they are only in the study folder"
_NO_RESULTS = "MLflow does not take the report and results, so `drtstudy.load` cannot read it"
_NO_DELETING = "MLflow lets nothing be deleted, so outdated runs stay, tagged as superseded"
_UPGRADE = "Upgrade the server to MLflow 3."
_NEEDS_A_STORE = "Start the server with an artifact store."
_WITHDRAWN = {contents.VIEW_TAG: "", "picked": "false", "superseded": "true"}
_ENDINGS = {"done": "FINISHED", "failed": "FAILED"}


class _Seen(NamedTuple):
    """What is kept of a trial's run that MLflow already had. There may be very many."""

    progress: tuple[bool, bool, bool, int]
    id: str
    status: str
    deleted: bool
    superseded: bool
    revision: str  # of the record, as far as its metrics are logged
    has_model: bool


class Mirror:
    def __init__(
        self,
        experiment: Experiment,
        ledger: Ledger,
        refused: Callable[[str, Exception, str], None] = lambda what, error, remedy: None,
    ) -> None:
        """Reads the study's runs, and clears the up-to-date tag.

        `refused` hears of each part that MLflow declines and that the rest can do without.
        """
        self._refused, self._declined = refused, set[str]()
        self.experiment, self.client, self.ledger = experiment, experiment.client, ledger
        self.cells = {cell.id: cell for cell in cells_of(ledger.header.study)}
        self._colours = cell_colours(ledger.header.study)
        self._in_tables = search_tables.is_large(ledger.header)
        self.parents: dict[str, Run] = {}  # by cell id
        self.children: dict[str, _Seen] = {}  # by record id
        self.study_run: Run | None = None
        # Of two runs for one thing, the one that got further is kept.
        others = []
        for run in self._stored_runs():
            if "drtstudy.record" in run.data.tags:
                seen = _seen(run)
                self.children[_subject(run)] = max(seen, self.children.get(_subject(run), seen))
            else:
                others.append(run)
        # The id of each cell's and record's run.
        self.own = {record_id: seen.id for record_id, seen in self.children.items()}
        self._revisions = {  # of the records whose runs have ended
            record_id: seen.revision
            for record_id, seen in self.children.items()
            if seen.status in ("FINISHED", "FAILED")
        }
        for run in sorted(others, key=_progress):
            if "drtstudy.cell" in run.data.tags:
                self.parents[_subject(run)] = run
            elif run.info.lifecycle_stage == "active":
                self.study_run = run
            self.own[_subject(run)] = run.info.run_id
        if self.study_run and self.study_run.data.tags.get(attachments.UP_TO_DATE_TAG):
            self._clear_tag(self.study_run.info.run_id, attachments.UP_TO_DATE_TAG)
        with self._dispensable(_NO_MODELS, _UPGRADE):  # now, and not only after the search
            self.client.search_logged_models([experiment.id], max_results=1)

    def add(self, record: Record) -> None:
        seen = self.children.get(record.id)
        latest = self.ledger.records.get(record.spec.key)
        record = latest if latest and latest.id == record.id else record
        cell = self.cells[record.spec.cell_id]
        start = int(record.started * 1000)
        if self._in_tables and record.spec.phase == "search" and not seen:
            self._parent(cell, start)
            return
        if seen and seen.deleted:
            return
        if record.id in self._revisions:
            self._add_scores(record)
            if seen and not seen.has_model and self._has_to_log(record):  # it was refused then
                self._add_model(record, resumed=True)
                self.children[record.id] = seen._replace(has_model=True)
            return
        header = self.ledger.header
        if not seen:
            tags = self._cell_tags(cell) | contents.trial_tags(record)
            tags["mlflow.parentRunId"] = self._parent(cell, start).info.run_id
            name = contents.trial_name(header, cell, record)
            run = self.client.create_run(self.experiment.id, start, tags, name)
            self.own[record.id] = run.info.run_id
        run_id = self.own[record.id]
        with_model = self._has_to_log(record)
        named = contents.model_measures(header.study, cell.dataset) if with_model else ()
        metrics = [m for m in contents.trial_metrics(header.study, record) if m.key not in named]
        params = [Param(*item) for item in contents.params(cell, record.spec.settings).items()]
        self.client.log_batch(run_id, metrics, params, _revision_tags(record))
        if with_model:
            self._add_model(record, resumed=seen is not None)
        ending = "FAILED" if record.fault else "FINISHED"
        self.client.set_terminated(run_id, ending, contents.end_of(record))
        self._revisions[record.id] = record.revision

    def _has_to_log(self, record: Record) -> bool:
        """Whether MLflow is to get its model."""
        kept = record.spec.phase == "replicate" and record.state == "complete"
        if not kept or _NO_MODELS in self._declined:
            return False
        return (
            self.ledger.header.study.tracking.backbone_weights or not record.spec.config.fine_tunes
        )

    def _add_model(self, record: Record, resumed: bool) -> None:
        """The model's scores go to the run, and to the model too unless that is refused."""
        header = self.ledger.header
        cell = self.cells[record.spec.cell_id]
        name = contents.trial_name(header, cell, record)
        params = contents.params(cell, record.spec.settings)
        named = contents.model_measures(header.study, cell.dataset)
        scores = [m for m in contents.trial_metrics(header.study, record) if m.key in named]
        run_id = self.own[record.id]
        tags = []
        with self._dispensable(_NO_MODELS, _UPGRADE):
            if not (resumed and self._has_model(run_id)):
                model_id = log_model(self.experiment, run_id, name, self.ledger, record, params)
                scores = [_of_model(metric, model_id) for metric in scores]
                tags = [RunTag("model_uri", f"models:/{model_id}")]
        self.client.log_batch(run_id, scores, tags=tags)

    def _add_scores(self, record: Record) -> None:
        """To a run that has ended. Of a metric's values, MLflow shows the latest."""
        if self._revisions[record.id] == record.revision:
            return
        run_id = self.own[record.id]
        run = self.client.get_run(run_id)
        numbers = contents.named(record.measures | record.facts)
        before = record.without(record.scored)
        added = numbers.keys() - contents.named(before.measures | before.facts).keys()
        metrics = _new_points(run, {key: numbers[key] for key in added})
        named = contents.model_measures(self.ledger.header.study, record.spec.dataset)
        # MLflow writes a point to the run and then to its model, and ignores an exact repeat.
        for key in (added & named) - {metric.key for metric in metrics}:
            history = self.client.get_metric_history(run_id, key)
            metrics.append(max(history, key=lambda point: point.timestamp))
        model_id = _model_id(run)
        metrics = [_of_model(m, model_id) if m.key in named else m for m in metrics]
        self.client.log_batch(run_id, metrics)
        self.client.log_batch(run_id, tags=_revision_tags(record))
        self._revisions[record.id] = record.revision

    def _model_of(self, record: Record) -> str | None:
        """The id of its logged model."""
        if record.id not in self.own or record.spec.phase != "replicate":
            return None
        return _model_id(self.client.get_run(self.own[record.id]))

    def attach(self) -> None:
        """Log the report, and the results that `drtstudy.load` reads."""
        save_views(self.experiment, self.ledger.header)
        if self.study_run is None:
            self.study_run = attachments.create_study_run(self.experiment, self.ledger)
            self.own[_subject(self.study_run)] = self.study_run.info.run_id
        run_id = self.study_run.info.run_id
        with self._dispensable(_NO_RESULTS, _NEEDS_A_STORE):
            attachments.attach(self.experiment, self.ledger, run_id)
        if _NO_RESULTS in self._declined:
            self.client.set_terminated(run_id)

    def finalise(self) -> None:
        """End the cells' runs with their summaries, and mark trials that no longer count."""
        self._remove_twins()
        view, counted = StudyView(self.ledger), set()
        names = [plan.name for plan in view.study.datasets]
        picks = [pick(view, name).cell for name in names if has_pick(view, name)]
        params = params_of_cells(list(view.cells))
        for status in view.cells:
            counted |= {record.id for record in status.records}
            parent = self.parents.get(status.cell.id)
            if parent and parent.info.lifecycle_stage == "active":
                own = params[status.cell.id]
                self._summarise(parent, status, own, view.measures(status), status.cell in picks)
                if self._in_tables:
                    with self._dispensable(_NO_RESULTS, _NEEDS_A_STORE):
                        search_tables.attach(self.experiment, self.parents[status.cell.id], status)
        for cell_id, parent in self.parents.items():
            if cell_id not in self.cells and parent.info.lifecycle_stage == "active":
                self._withdraw(parent)
        recorded = {record.id for record in list(self.ledger.records.values())}
        forgotten = set(self.ledger.header.forgotten)
        for record_id, (_, run_id, state, deleted, superseded, *_) in self.children.items():
            # A run that this ledger never knew may belong to a copy of the folder.
            if deleted or not (record_id in recorded or record_id in forgotten):
                continue
            if record_id not in counted and state == "RUNNING":
                self.client.set_terminated(run_id, "KILLED")
            if record_id in forgotten:
                self._delete_run(run_id)
            elif record_id not in counted and not superseded:
                self.client.set_tag(run_id, "superseded", "true")
            elif record_id in counted and superseded:
                self._clear_tag(run_id, "superseded")
        self.attach()  # last, since a server may refuse so large a file
        assert self.study_run
        attachments.describe(self.experiment, view, self.study_run.info.run_id)
        self._remove_twins()

    def mark_up_to_date(self) -> None:
        """After `finalise`, if no trial was left out. A rerun then need not read the runs."""
        assert self.study_run
        if self._declined <= {_NO_DELETING}:
            attachments.mark_up_to_date(self.experiment, self.ledger, self.study_run.info.run_id)

    @contextmanager
    def _dispensable(self, what: str, if_unknown: str = "") -> Iterator[None]:
        """`if_unknown` is the remedy for a server that does not know the request."""
        try:
            yield
        except Exception as error:
            unknown = status_of(error) in (404, 405) and "RESOURCE_DOES" not in str(error)
            remedy = if_unknown if unknown else remedy_for(error)
            if remedy is None or status_of(error) == 401:
                raise
            self._declined.add(what)
            self._refused(what, error, "Ask for that right." if what == _NO_DELETING else remedy)

    def _delete_run(self, run_id: str) -> None:
        self.client.set_tag(run_id, "superseded", "true")
        with self._dispensable(_NO_DELETING):
            self.client.delete_run(run_id)

    def _clear_tag(self, run_id: str, name: str) -> None:
        with self._dispensable(_NO_DELETING):
            return self.client.delete_tag(run_id, name)
        return self.client.set_tag(run_id, name, "")

    def _remove_twins(self) -> None:
        """MLflow's client repeats a request whose answer was lost, which can create a run twice."""
        for run in list(self._stored_runs(" AND attributes.status = 'RUNNING'")):
            if self.own.get(_subject(run), run.info.run_id) == run.info.run_id:
                continue
            if run.info.lifecycle_stage == "active":
                self.client.set_terminated(run.info.run_id, "KILLED")
                self._delete_run(run.info.run_id)

    def _stored_runs(self, condition: str = "") -> Iterator[Run]:
        ours = f"tags.`drtstudy.folder` = '{self.ledger.header.id}'{condition}"
        return paged(partial(self.client.search_runs, [self.experiment.id], ours, ViewType.ALL))

    def _cell_tags(self, cell: Cell) -> dict[str, str]:
        return contents.cell_tags(self.ledger.header, cell, self._colours[cell.id])

    def _parent(self, cell: Cell, start: int) -> Run:
        if cell.id not in self.parents:
            tags = self._cell_tags(cell) | {"phase": "cell"}
            tags |= {} if cell.sweep else {contents.VIEW_TAG: "cells"}
            self.parents[cell.id] = self.client.create_run(
                self.experiment.id, start, tags, cell.name
            )
            self.own[cell.id] = self.parents[cell.id].info.run_id
        return self.parents[cell.id]

    def _withdraw(self, parent: Run) -> None:
        """Of a cell that the study no longer has."""
        tags = _WITHDRAWN.items() - parent.data.tags.items()
        if tags:
            self.client.log_batch(parent.info.run_id, tags=[RunTag(*item) for item in tags])
        if parent.info.status == "RUNNING":
            self.client.set_terminated(parent.info.run_id, "KILLED")

    def _renewed(self, parent: Run, cell: Cell) -> Run:
        """A param cannot change, so a cell that has chosen anew moves its trials to a new run."""
        del self.parents[cell.id]
        new, old = self._parent(cell, parent.info.start_time), parent.info.run_id
        for run in list(self._stored_runs(f" AND tags.`drtstudy.cell` = '{cell.id}'")):
            if "drtstudy.record" in run.data.tags and run.info.lifecycle_stage == "active":
                self.client.set_tag(run.info.run_id, "mlflow.parentRunId", new.info.run_id)
        outdated = _WITHDRAWN | {"phase": "outdated cell"}
        self.client.log_batch(old, tags=[RunTag(*item) for item in outdated.items()])
        self._delete_run(old)
        return new

    def _summarise(
        self,
        parent: Run,
        status: CellStatus,
        params: dict[str, str],
        measures: dict[str, float],
        picked: bool,
    ) -> None:
        cell = status.cell
        if are_outdated(parent.data.params, params, status):
            parent = self._renewed(parent, cell)
        # The settings on which all its searches agree.
        chosen = {n: v for n, v in status.chosen.items() if n not in cell.fixed}
        tags = {f"chosen.{name}": value for name, value in contents.shown(chosen).items()}
        tags |= self._cell_tags(cell) | {"mlflow.runName": cell.name}
        tags |= {} if cell.sweep else {contents.VIEW_TAG: "cells", "picked": str(picked).lower()}
        first = next((r for split in status.splits for r in split.complete_replicates), None)
        if model_id := first and self._model_of(first):
            tags[_CELLS_MODEL] = f"models:/{model_id}"
            changed = {key for key, value in tags.items() if parent.data.tags.get(key) != value}
            if changed & {_CELLS_MODEL, "picked"}:
                tags[contents.DESCRIPTION_TAG] = descriptions.of_cell(model_id, picked)
            if _CELLS_MODEL in changed:
                self.client.log_inputs(parent.info.run_id, models=[LoggedModelInput(model_id)])
        # Compare opens on the first metric that the server lists, which SQLite does as logged.
        headline = contents.headline(self.ledger.header.study)
        leading = {headline: measures[headline]} if headline in measures else {}
        measures = contents.named(leading | measures) | {
            f"chosen.{short}": float(value)
            for name, short in short_names(chosen).items()
            if isinstance(value := chosen[name], int | float)
        }
        run_id, stored = parent.info.run_id, parent.data
        for name in stored.tags.keys() - tags.keys():
            if name.startswith("chosen.") or name == "superseded":
                self._clear_tag(run_id, name)
        # A measure that the cell no longer has is overwritten, as MLflow cannot remove one.
        stale = {name: float("nan") for name in stored.metrics.keys() - measures.keys()}
        self.client.log_batch(
            run_id,
            _new_points(parent, measures | stale),
            [Param(*item) for item in sorted(params.items() - stored.params.items())],
            [RunTag(*item) for item in tags.items() - stored.tags.items()],
        )
        if parent.info.status != (ending := _ENDINGS.get(status.state, "KILLED")):
            self.client.set_terminated(run_id, ending)

    def _has_model(self, run_id: str) -> bool:
        """Whether an interrupted copy got the whole model logged. A partial one is removed."""
        if "model_uri" in self.client.get_run(run_id).data.tags:
            return True
        for model in self.client.search_logged_models(
            [self.experiment.id], f"source_run_id = '{run_id}'"
        ):
            with self._dispensable(_NO_DELETING):
                self.client.delete_logged_model(model.model_id)
        return False


def _subject(run: Run) -> str:
    return run.data.tags.get("drtstudy.record") or run.data.tags.get("drtstudy.cell", "study")


def _progress(run: Run) -> tuple[bool, bool, bool, int]:
    info, current = run.info, run.data.tags.get("phase") != "outdated cell"
    return current, info.lifecycle_stage == "active", info.status != "RUNNING", len(run.data.params)


def _seen(run: Run) -> _Seen:
    info, tags = run.info, run.data.tags
    return _Seen(
        _progress(run),
        info.run_id,
        info.status,
        deleted=info.lifecycle_stage == "deleted",
        superseded=bool(tags.get("superseded")),
        revision=tags.get(REVISION_TAG) or _subject(run),
        has_model="model_uri" in tags,
    )


def _new_points(run: Run, numbers: dict[str, float]) -> list[Metric]:
    """For the numbers that the run does not show yet. A point with a new time is never a repeat."""
    now, shown = int(time.time() * 1000), run.data.metrics
    return [
        Metric(key, value, now, 0)
        for key, value in numbers.items()
        if key not in shown or not np.array_equal(shown[key], value, equal_nan=True)
    ]


def _model_id(run: Run) -> str | None:
    uri = run.data.tags.get("model_uri")
    return uri and uri.removeprefix("models:/")


def _revision_tags(record: Record) -> list[RunTag]:
    return [RunTag(REVISION_TAG, record.revision)] if record.scored else []


def _of_model(metric: Metric, model_id: str | None) -> Metric:
    return Metric(metric.key, metric.value, metric.timestamp, metric.step, model_id=model_id)
