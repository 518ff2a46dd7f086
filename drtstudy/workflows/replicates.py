"""The model of a finished trial: as it was saved or, if it kept no whole one, from the data."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from drtstudy.data.split_dataset import SplitDataset
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.models.fitted import Model
from drtstudy.saved_models import load_model
from drtstudy.study.cells import Cell, TrialSpec, cells_behind
from drtstudy.study.extras import StressPlan
from drtstudy.trial.calibration import calibrated
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.trial import Trial
from drtstudy.trial.workspace import make_workspace
from drtstudy.workflows.embedding import backbones_placed
from drtstudy.workflows.stored_data import stored_split_dataset


def check_trusted(cells: list[Cell], trust_code: bool) -> None:
    for cell in cells:
        if cell.method.code and not trust_code:
            raise InputError(
                f"{cell.name} is a plug-in, whose Python code is stored with the study. "
                "Pass trust_code=True (--trust-code) to run it."
            )


def replicate_model(
    ledger: Ledger, cell: Cell, spec: TrialSpec, data: object, trust_code: bool
) -> Model:
    check_trusted(cells_behind(ledger.header.study, cell, spec), trust_code)
    if spec.phase == "replicate":
        model = saved_model(ledger, spec, trust_code)
        if not model.description.lacks:
            return model
    return completed_model(ledger, cell, spec, stored_split_dataset(ledger, cell.dataset, data))


def saved_model(ledger: Ledger, spec: TrialSpec, trust_code: bool) -> Model:
    """Its examples go by the ids that their rows have now, since a frame's index may change."""
    model = load_model(ledger.model_folder(spec.key), trust_code=trust_code)
    intake = model.description.intake
    if model.description.lacks or intake.images or not intake.table:
        return model
    pools = ledger.pools(spec.dataset, spec.split)
    ids: dict[int, int | str] = {}
    for pool in ("train", "validation", "test"):
        own = ledger.source_rows(spec.dataset, spec.split, pool)
        ids.update(zip(pools[f"{pool}_rows"].tolist(), own, strict=True))
    gallery = model.gallery
    names = gallery.names.copy()
    for place, row in enumerate(gallery.rows.tolist()):
        if not str(names[place]).startswith("test:"):  # as the rows of a test file are called
            names[place] = ids.get(row, names[place])
    return dataclasses.replace(model, gallery=dataclasses.replace(gallery, names=names))


def completed_model(ledger: Ledger, cell: Cell, spec: TrialSpec, split_data: SplitDataset) -> Model:
    """It keeps any stages that the trial has saved."""
    with stored_trial(ledger, cell, spec, split_data) as trial:
        fit = trial.restored(ledger.model_files(spec.key) if spec.phase == "replicate" else {}, {})
        return trial.for_use(fit, calibrated(fit, trial.validations(fit)))


@contextmanager
def stored_trial(
    ledger: Ledger,
    cell: Cell,
    spec: TrialSpec,
    split_data: SplitDataset,
    stresses: Sequence[StressPlan] = (),
) -> Iterator[Trial]:
    runner = stored_runner(
        ledger, cells_behind(ledger.header.study, cell, spec), split_data, stresses
    )
    with runner.isolated(spec):
        yield runner.trial(spec)


def stored_runner(
    ledger: Ledger, cells: list[Cell], split_data: SplitDataset, stresses: Sequence[StressPlan] = ()
) -> TrialRunner:
    """For these cells and stresses alone, since nobody has trusted the code of the others."""
    study = ledger.header.study
    plan = study.dataset(cells[0].dataset)
    methods = list({cell.method.label: cell.method for cell in cells}.values())
    sweeps = [sweep for sweep in plan.sweeps if sweep.label == cells[0].sweep]
    alone = dataclasses.replace(
        plan, methods=methods, sweeps=sweeps, stresses=[*stresses], own_measures=[]
    )
    study = dataclasses.replace(study, datasets=[alone])
    with backbones_placed(study, None):
        return TrialRunner(make_workspace(study, {plan.name: split_data}))
