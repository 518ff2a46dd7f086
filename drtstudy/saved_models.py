"""Loads a model from its folder."""

import json
import os
from pathlib import Path

from drtstudy.errors import InputError
from drtstudy.ledger.model_files import DAMAGE, damaged, read_model_files
from drtstudy.models.description import BACKBONE_FOLDER, DESCRIPTION_FILE
from drtstudy.models.fitted import Model
from drtstudy.models.reading import from_files


def load_model(folder: str | os.PathLike[str], *, trust_code: bool = False) -> Model:
    """Load a saved model onto the CPU. Nothing is unpickled.

    Parameters
    ----------
    folder : str or path
        A folder that `drtstudy.export` wrote, or one that `Results.model_folder` names.
    trust_code : bool, default=False
        Whether to run the Python source that a model holds or names, if its network is a plug-in
        or its classifier is not scikit-learn's own. Set it only if you trust its author.

    Returns
    -------
    Model
        The model, with the methods `transform`, `predict`, `identify` and others.

    Raises
    ------
    InputError
        If the folder holds no model or a damaged one, or holds code and `trust_code` is not set.

    Examples
    --------
    >>> model = drtstudy.load_model(results.model_folder("drt dim=2 train_per_class=10"))
    >>> model.transform(drtstudy.load_data(results).x).shape
    (178, 2)
    """
    folder = Path(folder)
    files = read_model_files(folder)
    if json.loads(files[DESCRIPTION_FILE]).get("code") and not trust_code:
        raise InputError(
            f"{folder} needs Python code for its network or classifier, which is under `code` in "
            f"{DESCRIPTION_FILE}. Pass trust_code=True (--trust-code) to run it."
        )
    backbone = folder / BACKBONE_FOLDER
    try:
        return from_files(files, backbone if backbone.is_dir() else None)
    except InputError:  # about its backbone
        raise
    except DAMAGE as error:
        raise damaged(folder, error) from error
