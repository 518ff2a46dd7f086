"""A model from files of the present format."""

import json
import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn, cast

import numpy as np
import safetensors.numpy

from drtstudy.errors import InputError
from drtstudy.models.calibration import Calibration, HeldOutPairs, Strangers
from drtstudy.models.confidence import Confidence
from drtstudy.models.description import DESCRIPTION_FILE, EXAMPLES_FILE, WEIGHTS_FILE, Description
from drtstudy.models.enrolment import with_classifier_refitted
from drtstudy.models.fitted import Model
from drtstudy.models.gallery import Gallery
from drtstudy.models.heads.linear import TopScore
from drtstudy.models.heads.neighbours import NearestExamples
from drtstudy.models.stages.backbone import FrozenBackbone
from drtstudy.models.stages.base import Arrays, Stage, Withheld
from drtstudy.models.stages.chain import Chain
from drtstudy.models.stages.classifiers import (
    ClassScores,
    EstimatorScores,
    ForestScores,
    LinearScores,
    SvmScores,
    sklearn_release,
)
from drtstudy.models.stages.describe import Describe
from drtstudy.models.stages.encode import Encode
from drtstudy.models.stages.ensemble import Branches, Mixture, Probabilities
from drtstudy.models.stages.network import LearnedMap
from drtstudy.models.stages.pca import Components
from drtstudy.models.stages.prototypes import PrototypeScores
from drtstudy.models.stages.ramps import Ramps
from drtstudy.models.stages.scale import Scale
from drtstudy.models.stages.self_trained import SelfTrained
from drtstudy.models.stages.spread import SpreadScores
from drtstudy.models.stages.tfidf import Tfidf
from drtstudy.models.stages.tuned import TunedBackbone
from drtstudy.models.writing import Files

log = logging.getLogger("drtstudy")

_KINDS: list[type[Stage]] = [
    FrozenBackbone,
    TunedBackbone,
    Describe,
    Tfidf,
    Encode,
    Ramps,
    Scale,
    Components,
    LearnedMap,
    LinearScores,
    EstimatorScores,
    ForestScores,
    SvmScores,
    SpreadScores,
    PrototypeScores,
    SelfTrained,
    Branches,
    Mixture,
    Probabilities,
]
STAGES = {kind.kind: kind for kind in _KINDS}


class Lacking:
    """Takes the place of a gallery that a model was saved without, and of a vote among it."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __bool__(self) -> bool:
        return False

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):  # copy and pickle probe for these
            raise AttributeError(name)
        raise InputError(self.reason)


def from_files(files: Files, backbone: Path | None = None) -> Model:
    """`backbone` is the folder of the copy that came with it. It runs any plug-in's code."""
    stored = json.loads(files[DESCRIPTION_FILE])
    about = Description.from_json(stored)
    if backbone and about.intake.backbone:
        carried = replace(about.intake.backbone, name=str(backbone.resolve()), revision=None)
        about = replace(about, intake=replace(about.intake, backbone=carried))
    arrays = arrays_by_part(files[WEIGHTS_FILE], files[EXAMPLES_FILE])

    def part(name: str, kind: type) -> Any:
        return kind(**stored[name], **arrays[name]) if name in stored else None

    gallery = part("gallery", Gallery) or Lacking(about.lacks)
    if isinstance(gallery, Gallery):
        gallery = replace(gallery, names=np.array(json.loads(gallery.names.tobytes()), object))
    stale = bool(gallery) and any(map(_is_of_another_release, stored["stages"]))
    stages = Chain(
        restored_stage(entry, arrays[str(place)], about, stale)
        for place, entry in enumerate(stored["stages"])
    )
    if stale:
        log.warning(
            "Another release of scikit-learn fitted this model's classifier, so it is fitted "
            "again on the model's examples. Save the model anew to keep that."
        )
        stages = with_classifier_refitted(stages, about, cast(Gallery, gallery), about.classes)
    head = part("head", TopScore) or gallery
    if isinstance(gallery, Gallery) and about.rule == "knn":
        head = NearestExamples(gallery.points, about.k, about.distance)
    calibration = Calibration(
        part("confidence", Confidence),
        part("pairs", HeldOutPairs),
        part("strangers", Strangers),
        stored["least_content"],
    )
    return Model(about, stages, head, gallery, calibration)  # type: ignore[arg-type]


def _is_of_another_release(entry: dict[str, Any]) -> bool:
    fitted_by = entry["scores_classes"] and entry["options"].get("fitted_by")
    inner = any(map(_is_of_another_release, entry.get("inner", [])))
    return inner or (bool(fitted_by) and fitted_by != sklearn_release())


def arrays_by_part(*contents: bytes) -> dict[str, Arrays]:
    loaded = (item for content in contents for item in safetensors.numpy.load(content).items())
    return _by_prefix(dict(loaded))


def _by_prefix(arrays: Arrays) -> dict[str, Arrays]:
    parts: dict[str, Arrays] = defaultdict(dict)
    for name, array in arrays.items():
        part, _, key = name.partition(".")
        parts[part][key] = array
    return parts


def restored_stage(
    entry: dict[str, Any], arrays: Arrays, about: Description, stale: bool = False
) -> Stage:
    """If `stale`, a stand-in takes the place of each estimator, which is to be fitted again."""
    if entry["holds_rows"] and not arrays and about.lacks:
        return Withheld(about.lacks)
    options = entry["options"]
    if stale and entry["scores_classes"] and "fitted_by" in options:
        return ClassScores()
    if "inner" in entry:
        parts = _by_prefix(arrays)
        inner = [
            restored_stage(own, parts[str(n)], about, stale) for n, own in enumerate(entry["inner"])
        ]
        options = options | {"inner": inner}
    stage = STAGES[entry["kind"]].restored(options, arrays, about)
    stage.scores_classes = entry["scores_classes"]
    stage.holds_rows = entry["holds_rows"]
    return stage
