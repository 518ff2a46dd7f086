"""Copies the ledger into MLflow: a parent run per cell, and a child run per trial.

Every step can be repeated, and a run is ended last. So whatever interrupts the copying, the next
`Mirror` on the folder completes it without a duplicate.
"""

import time
from collections.abc import Iterable, Iterator

from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from drtstudy.analysis.results import cell_measures
from drtstudy.execution.experiment import Experiment
from drtstudy.execution.logged_models import log_model
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import Record
from drtstudy.ledger.standing import Standing
from drtstudy.study.cells import Cell, cells_of
from drtstudy.study.forms import Fixed, Values, show
from drtstudy.study.objectives import short_name

_ENDINGS = {"done": "FINISHED", "failed": "FAILED", "partial": "KILLED", "pending": "KILLED"}


class Mirror:
    def __init__(self, experiment: Experiment, ledger: Ledger) -> None:
        self.experiment, self.client, self.ledger = experiment, experiment.client, ledger
        self.cells = {cell.id: cell for cell in cells_of(ledger.header.study)}
        self.parents: dict[str, Run] = {}  # by cell id
        self.children: dict[str, Run] = {}  # by record id; only those of earlier runs
        for run in self._stored_runs():
            tags = run.data.tags
            if "drtstudy.record" in tags:
                self.children[tags["drtstudy.record"]] = run
            else:
                self.parents[tags["drtstudy.cell"]] = run

    def add(self, record: Record) -> None:
        run = self.children.get(record.id)
        if run and (run.info.status != "RUNNING" or run.info.lifecycle_stage == "deleted"):
            return
        spec, cell, resumed = record.spec, self.cells[record.spec.cell_id], run is not None
        start, end = int(record.started * 1000), int((record.started + record.seconds) * 1000)
        if run is None:
            tags = self._tags(cell) | {
                "mlflow.parentRunId": self._parent(cell, start).info.run_id,
                "drtstudy.record": record.id,
                "drtstudy.trial": spec.key,
                "phase": spec.phase,
                "seed": str(spec.seed),
                **_provenance(record),
            }
            name = f"{cell.name} {spec.phase} {spec.number}"
            run = self.client.create_run(self.experiment.id, start, tags, name)
        run_id, params = run.info.run_id, _params(spec.settings) | {"objective": spec.objective}
        numbers = record.measures | record.facts | {"seconds": record.seconds}
        metrics = [Metric(name, value, end, 0) for name, value in numbers.items()]
        for name, values in _curves(record).items():
            steps = zip(record.steps, values, strict=True)
            metrics += [Metric(name, value, end, step) for step, value in steps]
        self.client.log_batch(run_id, metrics, [Param(*item) for item in params.items()])
        saved_model = spec.phase == "replicate" and record.state == "complete"
        if saved_model and not (resumed and self._has_model(run_id)):
            folder = self.ledger.model_folder(spec.key)
            model_id = log_model(self.experiment, run_id, folder, record, params)
            self.client.set_tag(run_id, "model_uri", f"models:/{model_id}")
        self.client.set_terminated(run_id, "FAILED" if record.fault else "FINISHED", end)

    def settle(self, standings: Iterable[Standing]) -> None:
        """End the cells' runs with their summaries, and mark trials that no longer count."""
        counted = set()
        for standing in standings:
            counted |= {record.id for record in standing.records}
            parent = self.parents.get(standing.cell.id)
            if parent and parent.info.lifecycle_stage == "active":
                self._summarise(parent, standing)
        for cell_id, parent in self.parents.items():
            if cell_id not in self.cells and parent.info.status == "RUNNING":
                self.client.set_terminated(parent.info.run_id, "KILLED")
        recorded = {record.id for record in self.ledger.records.values()}
        for record_id, run in self.children.items():
            run_id, superseded = run.info.run_id, "superseded" in run.data.tags
            if run.info.lifecycle_stage == "deleted":
                continue
            if record_id not in counted and run.info.status == "RUNNING":
                self.client.set_terminated(run_id, "KILLED")
            if record_id not in recorded:  # a spoiled trial, since run again
                self.client.delete_run(run_id)
            elif record_id not in counted and not superseded:
                self.client.set_tag(run_id, "superseded", "true")
            elif record_id in counted and superseded:
                self.client.delete_tag(run_id, "superseded")

    def _stored_runs(self) -> Iterator[Run]:
        ours, page = f"tags.`drtstudy.folder` = '{self.ledger.header.id}'", None
        while True:
            runs = self.client.search_runs(
                [self.experiment.id], ours, ViewType.ALL, page_token=page
            )
            yield from runs
            if not (page := runs.token):
                return

    def _tags(self, cell: Cell) -> dict[str, str]:
        return {
            "drtstudy.folder": self.ledger.header.id,
            "drtstudy.cell": cell.id,
            "dataset": cell.dataset,
            "data_fingerprint": self.ledger.header.data.fingerprint,
            "study_seed": str(self.ledger.header.study.options.seed),
            "method": cell.method.label,
            "cell": cell.name,
        }

    def _parent(self, cell: Cell, start: int) -> Run:
        if cell.id not in self.parents:
            tags = self._tags(cell) | {"phase": "cell"}
            self.parents[cell.id] = self.client.create_run(
                self.experiment.id, start, tags, cell.name
            )
        return self.parents[cell.id]

    def _summarise(self, parent: Run, standing: Standing) -> None:
        cell, now = standing.cell, int(time.time() * 1000)
        fixed = {name: form.value for name, form in cell.space.items() if isinstance(form, Fixed)}
        params = _params(fixed) | {"objective": cell.method.objective}
        # Tags, since a param cannot change and a longer search may choose otherwise.
        chosen = {n: v for n, v in (standing.chosen or {}).items() if n not in fixed}
        tags = {f"chosen.{name}": value for name, value in _params(chosen).items()}
        tags |= {"cell": cell.name, "mlflow.runName": cell.name}
        measures = cell_measures(self.ledger, standing)
        run_id, stored = parent.info.run_id, parent.data
        for name in stored.tags.keys() - tags.keys():
            if name.startswith("chosen."):
                self.client.delete_tag(run_id, name)
        # A measure that the cell no longer has is overwritten, as MLflow cannot remove one.
        stale = {name: float("nan") for name in stored.metrics.keys() - measures.keys()}
        self.client.log_batch(
            run_id,
            [
                Metric(k, v, now, 0)
                for k, v in (measures | stale).items()
                if stored.metrics.get(k) != v
            ],
            [Param(*item) for item in params.items() - stored.params.items()],
            [RunTag(*item) for item in tags.items() - stored.tags.items()],
        )
        if parent.info.status != _ENDINGS[standing.state]:
            self.client.set_terminated(run_id, _ENDINGS[standing.state])

    def _has_model(self, run_id: str) -> bool:
        """Whether an interrupted copy got the whole model logged. A partial one is removed."""
        if "model_uri" in self.client.get_run(run_id).data.tags:
            return True
        for model in self.client.search_logged_models(
            [self.experiment.id], f"source_run_id = '{run_id}'"
        ):
            self.client.delete_logged_model(model.model_id)
        return False


def _params(settings: Values) -> dict[str, str]:
    return {short_name(name): show(value) for name, value in settings.items()}


def _curves(record: Record) -> dict[str, list[float]]:
    terms = {f"loss_{name}": values for name, values in record.losses.items()}
    total = [sum(values) for values in zip(*terms.values(), strict=True)]
    return terms | {"loss": total} if terms else {}


def _provenance(record: Record) -> dict[str, str]:
    tags = {
        name if name in ("device", "threads", "host", "process") else f"version.{name}": value
        for name, value in record.environment.items()
    }
    return tags | ({"cause": record.cause[:5000]} if record.cause else {})
