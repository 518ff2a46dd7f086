"""From data to a model in one go: the default study, and then a refit of its pick."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median_low

from drtstudy.ledger.folder import Ledger
from drtstudy.models.fitted import Model
from drtstudy.seeds import digest
from drtstudy.settings.data import CHECKED_BY_CONTENT
from drtstudy.trial.refit import REFIT_FOLDS
from drtstudy.workflows.choosing import chooses_again
from drtstudy.workflows.export import exported_model
from drtstudy.workflows.preparation import Prepared, prepare
from drtstudy.workflows.request import Request
from drtstudy.workflows.run import Observer, run_study

FITTING_SHARE = 0.7  # of a replicate without stresses. The rest is scoring and saving


def fit_model(
    request: Request,
    observer: Observer,
    own_folder: bool,
    in_process: bool,
    report: bool,
    keep: Callable[[Model], None] = lambda model: None,
) -> tuple[Model, Ledger]:
    """Unless the request has its `own_folder`, the data names one. `keep` counts in the budget."""
    prepared = None
    if not own_folder:
        request, prepared = _named_after_the_data(request)
    refit = _Refit(keep)
    ledger = run_study(
        request, observer, in_process=in_process, report=report, fresh=prepared, sequel=refit
    )
    return refit.model, ledger


def _named_after_the_data(request: Request) -> tuple[Request, Prepared]:
    """So the same data continues its study, and other data begins another."""
    stem = request.folder.name
    prepared = prepare(dataclasses.replace(request, folder=request.folder.with_name(f".{stem}")))
    header = prepared.ledger.header
    (plan,) = header.study.datasets
    options = vars(plan.data).items()
    read = {key: value for key, value in options if key not in ("source", *CHECKED_BY_CONTENT)}
    facts = header.data[plan.name]
    mark = digest(facts.fingerprint + facts.unlabelled_fingerprint, read, header.study.options.goal)
    prepared.ledger.folder = Path(request.folder.with_name(f"{stem}-{mark[:8]}"))
    return dataclasses.replace(request, folder=prepared.ledger.folder), prepared


class _Refit:
    model: Model

    def __init__(self, keep: Callable[[Model], None]) -> None:
        self.keep = keep

    def seconds(self, ledger: Ledger) -> float:
        """From what the trials without stresses have taken so far, on their fewer rows."""
        header = ledger.header
        (plan,) = header.study.datasets
        if header.study.identifies:
            return 0
        pools = header.data[plan.name].pools
        folds = plan.protocol.folds if plan.protocol.validation == "cv" else 0
        times = defaultdict(list)
        for record in ledger.records.values():
            spec = record.spec
            if record.state == "complete" and (spec.provisional or spec.phase == "search"):
                fits = folds + spec.provisional if folds else 1
                fitting = record.seconds * (FITTING_SHARE if spec.provisional else 1)
                growth = sum(pools[0].values()) / record.facts["train_rows"]
                times[spec.method].append(fitting * growth / fits)
        costs = {label: median_low(own) * (folds or REFIT_FOLDS) for label, own in times.items()}
        if not chooses_again(header, plan.name):
            return max(costs.values(), default=0)
        searched = any(record.spec.phase == "search" for record in ledger.records.values())
        starts = {m.label: min(len(m.portfolio), header.study.search.trials) for m in plan.methods}
        choices = len(pools) // 2 * searched  # the splits often agree
        return sum((max(starts[label], 1) + choices) * cost for label, cost in costs.items())

    def run(self, ledger: Ledger) -> None:
        # Under the goal identify, every model has enrolled all the rows already.
        self.model = exported_model(ledger, refit=not ledger.header.study.identifies)
        self.keep(self.model)
