"""From an exported model back to the study that it came from."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from drtstudy.analysis.view import StudyView
from drtstudy.errors import InputError
from drtstudy.ledger.folder import VERSIONS, Ledger, holds_study
from drtstudy.ledger.winner import pick_winner
from drtstudy.models.description import DESCRIPTION_FILE
from drtstudy.models.fitted import Model
from drtstudy.saved_models import load_model
from drtstudy.workflows.replicates import replicate_model


def origin_of(model: Path) -> dict[str, Any]:
    """Empty if the folder holds no exported model."""
    try:
        return dict(json.loads((model / DESCRIPTION_FILE).read_bytes())["origin"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def version_of(origin: Mapping[str, Any], home: Path | None = None) -> Path | None:
    """The folder of the very version, in `home` or else where the study then was."""
    home = home or Path(origin.get("study_folder", ""))
    with suppress(InputError):
        for folder in filter(holds_study, [home, *home.glob(f"{VERSIONS}/*")]):
            if Ledger.open(folder, trials=False).header.id == origin.get("study_id"):
                return folder
    return None


def model_at(folder: Path, trust_code: bool = False) -> Model:
    """A saved model, or the first replicate of a study's pick."""
    if not holds_study(folder):
        return load_model(folder, trust_code=trust_code)
    view = StudyView(Ledger.open(folder))
    winner = pick_winner(view.header, view.cells, None, None)
    return replicate_model(view.ledger, winner.cell, winner.record.spec, None, trust_code)


def before_the_refit(model: Model, trust_code: bool = False) -> Model | None:
    """One that has not learned from its study's own test set. None if that study is not at hand."""
    origin = model.description.origin
    if not (origin and origin.get("refit")):
        return model
    folder = version_of(origin)
    if folder is None:
        return None
    with suppress(InputError):
        view = StudyView(Ledger.open(folder))
        if not view.header.data[origin["dataset"]].predefined:
            return model  # its splits test nothing that a later draw would
        spec = view.named(origin["cell"]).replicate(0, 0).spec
        return load_model(view.ledger.model_folder(spec.key), trust_code=trust_code)
    return None
