"""From data to a model in one go: the default study, and then a refit of its pick."""

import itertools
import logging
import shutil
from pathlib import Path

from drtstudy.aside import written_aside
from drtstudy.ledger.folder import Ledger
from drtstudy.models.fitted import Model
from drtstudy.models.saving import check_free, save_model
from drtstudy.signals import uninterrupted
from drtstudy.workflows.choosing import refit_seconds
from drtstudy.workflows.export import exported_model
from drtstudy.workflows.fit_folders import in_its_folder
from drtstudy.workflows.origins import origin_of, version_of
from drtstudy.workflows.request import Request
from drtstudy.workflows.run import Observer, run_study

log = logging.getLogger("drtstudy")


def fit_model(
    request: Request,
    observer: Observer,
    own_folder: bool,
    report: bool,
    to: Path | None = None,
) -> tuple[Model, Ledger]:
    """Unless the request has its `own_folder`, the data names one. Saving counts in the budget."""
    prepared = None
    refit = _Refit(to, request.address)
    if not own_folder:
        request, prepared = in_its_folder(request)
    ledger = run_study(request, observer, report=report, fresh=prepared, sequel=refit)
    return refit.model, ledger


class _Refit:
    """A model of an earlier version makes way for the new one, and joins that version's folder."""

    model: Model

    def __init__(self, to: Path | None, address: str | None) -> None:
        self.to = to
        self.address = address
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
        return 0 if ledger.header.study.identifies else refit_seconds(ledger)

    def run(self, ledger: Ledger) -> None:
        # Under the goal identify, every model has enrolled all the rows already.
        refit = not ledger.header.study.identifies
        self.model = exported_model(ledger, refit=refit, address=self.address)
        if self.to and self.shelf:
            with written_aside(self.to) as aside:
                save_model(self.model, aside / "new")
                with uninterrupted():
                    shutil.move(self.to.resolve(), self.shelf)
                    (aside / "new").replace(self.to.resolve())
            log.info("The model of the earlier labels is now in %s.", self.shelf)
        elif self.to:
            save_model(self.model, self.to)
