"""Brings the files of a model of formats 1 to 3 up to date.

Those held a preprocessor and one network, which for a classifier gave its scores. Only an export
had a gallery, and that holds the scores too. So a classifier becomes a stage that gives features,
and cannot be fitted again.
"""

import json
import math
from typing import Any

import numpy as np

from drtstudy.data.schema import InputSchema
from drtstudy.ledger.migrations.classifiers import classifier_of
from drtstudy.measures.pairs import Roc
from drtstudy.models.calibration import NO_CLASS, class_codes
from drtstudy.models.description import DESCRIPTION_FILE, WEIGHTS_FILE, Description
from drtstudy.models.fitting import fixed_stages
from drtstudy.models.gallery import Gallery, without_spare_names
from drtstudy.models.heads.linear import TopScore
from drtstudy.models.reading import arrays_by_part
from drtstudy.models.stages.base import Arrays, Stage
from drtstudy.models.stages.encode import Encode
from drtstudy.models.stages.pca import Components
from drtstudy.models.stages.scale import Scale
from drtstudy.models.stages.tfidf import Tfidf
from drtstudy.models.writing import Files, Part, files_of_parts, part_of, stage_part

CLASSIFIERS = ("affine", "duels", "trees")
_NO_GALLERY = (
    "This model only embeds, since an earlier release saved it without its training rows. Write it "
    "with `drtstudy export`, while the study's data is at hand."
)


def upgraded(files: Files) -> Files:
    return of_parts(json.loads(files[DESCRIPTION_FILE]), arrays_by_part(files[WEIGHTS_FILE]))


def of_parts(stored: dict[str, Any], arrays: dict[str, Arrays]) -> Files:
    origin = stored.get("origin", {})
    about = Description(
        objective=stored["objective"],
        settings=origin.get("settings", {}),
        seed=0,
        shape=stored["shape"],
        channels_last=stored["channels_last"],
        intake=InputSchema.from_json(stored.get("intake", {})),
        code=stored["code"],
        classes=stored.get("classes", []),
        dim=stored["dim"],
        distance=stored["distance"],
        rule=stored.get("rule", "knn"),
        k=stored.get("k", 1),
        origin=origin,
        lacks="" if arrays["gallery"] else _NO_GALLERY,
    )
    stages = _stages(stored, about, arrays)
    parts = _calibration(about, arrays)
    if arrays["gallery"]:
        about, gallery = without_spare_names(about, _gallery(arrays["gallery"]))
        parts["gallery"] = part_of(gallery)
        if arrays["rule"]:
            parts["head"] = part_of(head_of(arrays["rule"]))
    return files_of_parts(about, stages, parts, least_content=0.0)


def preprocessing_of(arrays: dict[str, Any]) -> list[Stage]:
    stages: list[Stage] = []
    if arrays.get("terms") is not None:
        stages.append(Tfidf(terms=arrays["terms"], idf=arrays["idf"]))
    if arrays.get("levels") is not None:
        stages.append(Encode(levels=arrays["levels"]))
    stages.append(Scale(**{name: arrays[name] for name in ("fill", "offset", "divisor")}))
    if arrays.get("components") is not None:
        stages.append(Components(components=arrays["components"]))
    return stages


def head_of(rule: Arrays) -> TopScore:
    """Its columns are those of the gallery's classes, and the first of tied ones won."""
    labels = np.arange(len(rule["bias"]))
    return TopScore(rule["weight"], rule["bias"], labels, bool(rule["unit"].any()), tolerance=0.0)


def _stages(stored: dict[str, Any], about: Description, arrays: dict[str, Arrays]) -> list[Part]:
    """No network is built, which would run a plug-in's code or need the backbone."""
    fixed = fixed_stages(about.intake, about.shape, stored["features"])
    stages = [stage_part(stage) for stage in (*fixed, *preprocessing_of(arrays["preprocess"]))]
    architecture = stored["network"]
    weights = arrays["network"]
    if architecture["kind"] in CLASSIFIERS:
        classifier = classifier_of(architecture, weights, about.dim)
        classifier.scores_classes = False
        return [*stages, stage_part(classifier)]
    if architecture["kind"] == "identity":
        return stages
    blocks = {name: weights.pop(name) for name in [*weights] if name.startswith("blocks.")}
    if blocks:
        tuned = {"kind": "tuned_backbone", "options": {"layers": architecture["layers"]}}
        stages[0] = stages[0][0] | tuned, blocks
    entry = {
        "kind": "network",
        "options": {
            "architecture": architecture,
            "shape": stored["network_shape"],
            "dim": about.dim,
        },
        "scores_classes": False,
        "holds_rows": architecture["kind"] == "kernel",
        "libraries": [],
    }
    return [*stages, (entry, {f"network.{name}": array for name, array in weights.items()})]


def _gallery(arrays: Arrays) -> Gallery:
    """Format 2 has no names, and none says which rows of the data its examples are."""
    count = len(arrays["z"])
    names = json.loads(arrays["sources"].tobytes()) if "sources" in arrays else [None] * count
    return Gallery.from_outside(arrays["z"], arrays["labels"], names)


def _calibration(about: Description, arrays: dict[str, Arrays]) -> dict[str, Part]:
    parts: dict[str, Part] = {}
    held_out = 0
    sure = arrays["confidence"]
    if sure:
        parts["confidence"] = {"size": float(sure["size"][0])}, {"weights": sure["weights"]}
    strangers = arrays["strangers"]
    if strangers:  # whose labels were places among the classes
        places = strangers["labels"]
        held_out = len(np.unique(places[places != NO_CLASS]))
        codes = np.append(class_codes(about.classes), NO_CLASS)[places]
        parts["strangers"] = {"given": not held_out}, strangers | {"labels": codes}
    pairs = arrays["pairs"]
    if pairs:
        distances = np.concatenate([pairs["same"], pairs["different"]])
        roc = Roc.of(distances, np.arange(len(distances)) < len(pairs["same"]))
        fewest_rows = math.isqrt(2 * len(pairs["different"]))
        sources = held_out if held_out > 1 else fewest_rows
        entry = {"threshold": roc.best_threshold(), "unseen": held_out > 1, "sources": sources}
        # A rate was the plain share. Allowing for one more pair now, it needs one fewer for that.
        different = pairs["different"] if entry["unseen"] else pairs["different"][1:]
        parts["pairs"] = entry, {"different": different}
    return parts
