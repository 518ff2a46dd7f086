"""What is sent to each worker, once."""

import dataclasses
import logging
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version

import drtstudy
from drtstudy.data.cache import derived_array
from drtstudy.data.division import Division
from drtstudy.data.lbp import lbp_features
from drtstudy.study.cells import cells_of
from drtstudy.study.forms import listed_values
from drtstudy.study.plan import Study
from drtstudy.study.plugins import Sources
from drtstudy.study.seeds import digest

log = logging.getLogger("drtstudy")


@dataclass(frozen=True)
class Workspace:
    divisions: dict[str, Division]  # by data set
    code: dict[str, Sources]  # of each plug-in
    targets: list[str]  # the measures that a search trial must have


def make_workspace(study: Study, divisions: dict[str, Division]) -> Workspace:
    """Adds the image features that the cells need. Nothing is fitted, so splits share them."""
    divisions, cells = dict(divisions), cells_of(study)
    for name in {
        c.dataset for c in cells if "lbp" in listed_values(c.space["preprocess.features"])
    }:
        data = divisions[name].data
        log.info("Preparing the LBP features of %s.", name)
        key = f"lbp-{digest(data.fingerprint(), drtstudy.__version__, version('scikit-image'))}"
        features = {"lbp": derived_array(key, partial(lbp_features, data.x, data.shape))}
        divisions[name] = dataclasses.replace(divisions[name], features=features)
    return Workspace(
        divisions,
        {ref: s for cell in cells for ref, s in cell.method.code.items()},
        list(study.search.metric),
    )
