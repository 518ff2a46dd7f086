"""The study's own run in MLflow, which holds its report and a copy of its results."""

import tempfile
import time
import zipfile
from pathlib import Path

import safetensors.numpy
from mlflow.entities import Run, RunTag

from drtstudy.analysis.view import StudyView
from drtstudy.ledger.folder import REPORT_FILE, Ledger
from drtstudy.reporting.writing import report_for_a_frame, report_is_current
from drtstudy.tracking import descriptions
from drtstudy.tracking.contents import DESCRIPTION_TAG, VIEW_TAG
from drtstudy.tracking.experiment import Experiment

BUNDLE_FILE = "results.zip"
STAMP_TAG = "drtstudy.stamp"  # set last, so it says that the files are whole
UP_TO_DATE_TAG = "drtstudy.settled"  # the stamp at which every run of the study was complete too


def create_study_run(experiment: Experiment, ledger: Ledger) -> Run:
    tags = {"drtstudy.folder": ledger.header.id, "phase": "study"}
    return experiment.client.create_run(experiment.id, int(time.time() * 1000), tags, "report")


def attach(experiment: Experiment, ledger: Ledger, run_id: str) -> None:
    """Trials may finish meanwhile. Their files are never changed, so the copy is of one moment."""
    client = experiment.client
    reported = report_is_current(ledger)
    run = client.get_run(run_id)
    stamp = _stamp(ledger)
    whole = experiment.gets_examples(ledger.header.study)
    if run.data.tags.get(STAMP_TAG) != stamp:
        with tempfile.TemporaryDirectory(prefix="drtstudy-") as scratch:
            bundle = Path(scratch, BUNDLE_FILE)
            with zipfile.ZipFile(bundle, "w", zipfile.ZIP_DEFLATED) as archive:
                for path in ledger.files():
                    content = path.read_bytes()
                    if not whole and path.suffix == ".safetensors":
                        content = _without_picture(content)
                    archive.writestr(path.relative_to(ledger.folder).as_posix(), content)
            experiment.upload(run.info.artifact_uri, bundle)
            if reported:
                report = Path(scratch, REPORT_FILE)
                report.write_bytes(report_for_a_frame(ledger, whole))
                experiment.upload(run.info.artifact_uri, report)
        client.set_tag(run_id, STAMP_TAG, stamp)
    if run.info.status != "FINISHED":
        client.set_terminated(run_id)


def describe(experiment: Experiment, view: StudyView, run_id: str) -> None:
    """By the verdict, once no trial is running."""
    said = descriptions.of_study(view, experiment.id, run_id, report_is_current(view.ledger))
    tags = [RunTag(DESCRIPTION_TAG, said), RunTag(VIEW_TAG, "report")]
    experiment.client.log_batch(run_id, tags=tags)


def mark_up_to_date(experiment: Experiment, ledger: Ledger, run_id: str) -> None:
    experiment.client.set_tag(run_id, UP_TO_DATE_TAG, _stamp(ledger))


def is_up_to_date(experiment: Experiment, ledger: Ledger) -> bool:
    """Whether MLflow holds the study as it now is. Two requests tell, however large it is."""

    def has_run(condition: str) -> bool:
        ours = f"tags.`drtstudy.folder` = '{ledger.header.id}' AND {condition}"
        return bool(experiment.client.search_runs([experiment.id], ours, max_results=1))

    stamp = _stamp(ledger)
    marked = has_run(f"tags.`{UP_TO_DATE_TAG}` = '{stamp}' AND tags.`{STAMP_TAG}` = '{stamp}'")
    return marked and not has_run("attributes.status = 'RUNNING'")


def _without_picture(content: bytes) -> bytes:
    arrays = safetensors.numpy.load(content)
    return safetensors.numpy.save({k: a for k, a in arrays.items() if not k.startswith("picture_")})


def _stamp(ledger: Ledger) -> str:
    return f"{ledger.stamp}-{report_is_current(ledger)}"
