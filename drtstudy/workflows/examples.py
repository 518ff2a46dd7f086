"""Keeps the rows that the report shows of each pick, while the data is at hand."""

import logging

from drtstudy.analysis.mistakes import shown_replicate
from drtstudy.analysis.view import StudyView
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.ledger.examples import Examples, read_examples, save_examples
from drtstudy.ledger.folder import Ledger
from drtstudy.measures.stresses.attack import Attack
from drtstudy.measures.stresses.measure import StressMeasure
from drtstudy.seeds import digest
from drtstudy.study.plan import DatasetPlan

log = logging.getLogger("drtstudy")


def keep_examples(ledger: Ledger, split_datasets: dict[str, SplitDataset], wanted: bool) -> bool:
    """Says whether they have changed. Unless they are `wanted`, it only removes forbidden ones."""
    before = read_examples(ledger)
    names = [plan.name for plan in ledger.header.study.datasets if plan.data.in_report]
    now = {name: before[name] for name in names if name in before}
    if wanted:
        view = StudyView(ledger)
        for name in names:
            try:
                if found := _examples(view, view.plan(name), split_datasets[name], now.get(name)):
                    now[name] = found
            except Exception as error:  # the study is done, and its results must still be shown
                log.warning("The report cannot show the mistakes on %s: %r.", name, error)
    changed = now != before
    if changed:
        save_examples(ledger, now)
    return changed


def _examples(
    view: StudyView, plan: DatasetPlan, split_data: SplitDataset, stored: Examples | None
) -> Examples | None:
    shown = shown_replicate(view, plan.name)
    if shown is None:
        return None
    cell, record = shown
    data = split_data.data
    attack = _leading_attack(view, plan) if data.images else None
    names = [] if data.names is None else data.names[split_data.splits[0].test].tolist()
    made_from = digest(record.id, attack and attack.name, names)
    if stored and stored["made_from"] == made_from:
        return stored
    from drtstudy.trial.examples import attacked, mistakes  # which load torch
    from drtstudy.workflows.replicates import stored_trial

    stresses = [own for own in plan.stresses if attack and attack.name in own.measures()]
    with stored_trial(view.ledger, cell, record.spec, split_data, stresses) as trial:
        fit = trial.restored(view.ledger.model_files(record.spec.key), record.facts)
        test = fit.on_test(trial.split, None)
        outcomes = view.ledger.rows(record.spec)
        return Examples(
            made_from=made_from,
            trial=record.id,
            mistakes=mistakes(test, data, outcomes),
            attack=attack.name if attack else "",
            attacked=attacked(test, data, attack, outcomes) if attack else [],
        )


def _leading_attack(view: StudyView, plan: DatasetPlan) -> StressMeasure | None:
    """Of those that change pixels, and not a backbone's features."""
    pixels = len(view.header.data[plan.name].shape) > 1
    found = [
        measure
        for measure in plan.scored_by.values()
        if isinstance(measure, StressMeasure)
        and isinstance(measure.stress, Attack)
        and (pixels or measure.stress.needs == "pixels")
        and measure.level.size
        and not measure.level.certified
    ]
    return max(found, key=lambda own: own.name == view.robustness(plan.name), default=None)
