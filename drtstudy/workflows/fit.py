"""From data to a model in one go: the default study, and then a refit of its pick."""

import itertools
import logging
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import median_low

from drtstudy.aside import written_aside
from drtstudy.ledger.folder import Ledger
from drtstudy.models.fitted import Model
from drtstudy.models.saving import check_free, save_model
from drtstudy.signals import uninterrupted
from drtstudy.trial.refit import REFIT_FOLDS
from drtstudy.workflows.choosing import chooses_again
from drtstudy.workflows.export import exported_model
from drtstudy.workflows.fit_folders import in_its_folder
from drtstudy.workflows.origins import origin_of, version_of
from drtstudy.workflows.request import Request
from drtstudy.workflows.run import Observer, run_study

log = logging.getLogger("drtstudy")

FITTING_SHARE = 0.7  # of a replicate without stresses. The rest is scoring and saving


def fit_model(
    request: Request,
    observer: Observer,
    own_folder: bool,
    in_process: bool,
    report: bool,
    to: Path | None = None,
) -> tuple[Model, Ledger]:
    """Unless the request has its `own_folder`, the data names one. Saving counts in the budget."""
    prepared = None
    refit = _Refit(to)
    if not own_folder:
        request, prepared = in_its_folder(request)
    ledger = run_study(
        request, observer, in_process=in_process, report=report, fresh=prepared, sequel=refit
    )
    return refit.model, ledger


class _Refit:
    """A model of an earlier version makes way for the new one, and joins that version's folder."""

    model: Model

    def __init__(self, to: Path | None) -> None:
        self.to = to
        self.origin = origin_of(to) if to else {}
        self.shelf: Path | None = None
        if to and not self.origin:
            check_free(to)

    def begin(self, ledger: Ledger) -> None:
        folder = version_of(self.origin, ledger.home) if self.origin else None
        if folder and folder != ledger.home:
            names = (f"model-{n}" if n > 1 else "model" for n in itertools.count(1))
            self.shelf = next(folder / name for name in names if not (folder / name).exists())
        if self.to and not self.shelf:
            check_free(self.to)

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
        if self.to and self.shelf:
            with written_aside(self.to) as aside:
                save_model(self.model, aside / "new")
                with uninterrupted():
                    shutil.move(self.to.resolve(), self.shelf)
                    (aside / "new").replace(self.to.resolve())
            log.info("The model of the earlier labels is now in %s.", self.shelf)
        elif self.to:
            save_model(self.model, self.to)
