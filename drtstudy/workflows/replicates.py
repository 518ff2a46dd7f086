"""Takes up a finished trial again in this process, with the study's data."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager

from drtstudy.data.split_dataset import SplitDataset
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.models.saved import Model, load_model
from drtstudy.study.cells import Cell, TrialSpec
from drtstudy.trial.final import as_trained
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.trial import Trial
from drtstudy.trial.workspace import make_workspace
from drtstudy.workflows.stored_data import stored_split_dataset


def replicate_model(
    ledger: Ledger, cell: Cell, spec: TrialSpec, data: object, trust_code: bool
) -> Model:
    """Its saved model or, if it kept none, a new fit from its seed."""
    if cell.method.code and not trust_code:
        raise InputError(
            f"{cell.name} is a plug-in, whose Python code is stored with the study. "
            "Pass trust_code=True to run it."
        )
    split_data = stored_split_dataset(ledger, cell.dataset, data)
    with stored_trial(ledger, cell, spec, split_data) as trial:
        if spec.phase == "replicate":
            model = load_model(ledger.model_folder(spec.key), trust_code=trust_code)
        else:
            trial.fit(trial.sample)
            assert trial.model
            model = trial.model
        return dataclasses.replace(as_trained(trial, model), training_rows=trial.sample)


@contextmanager
def stored_trial(
    ledger: Ledger, cell: Cell, spec: TrialSpec, split_data: SplitDataset
) -> Iterator[Trial]:
    study = ledger.header.study
    plan = study.dataset(cell.dataset)
    sweeps = [sweep for sweep in plan.sweeps if sweep.label == cell.sweep]
    alone = dataclasses.replace(plan, methods=[cell.method], sweeps=sweeps, stresses=[])
    study = dataclasses.replace(study, datasets=[alone])
    runner = TrialRunner(make_workspace(study, {cell.dataset: split_data}))
    with runner.isolated(spec):
        yield runner.trial(spec)
