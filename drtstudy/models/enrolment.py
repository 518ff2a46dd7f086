"""Changes a model's examples and fits its head again. The stages that give features stay."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import numpy as np
import torch

from drtstudy.errors import InputError
from drtstudy.inputs.base import NewRows
from drtstudy.messages import listed
from drtstudy.models.blanks import least_content
from drtstudy.models.calibration import NO_CLASS, Strangers, class_codes
from drtstudy.models.confidence import fit_weights
from drtstudy.models.description import Description
from drtstudy.models.fitting import refit_classifier
from drtstudy.models.gallery import Gallery, as_examples, as_queries, without_spare_names
from drtstudy.models.heads.fitting import embedded_examples, fit_head
from drtstudy.models.heads.linear import TopScore
from drtstudy.models.labels import can_spell
from drtstudy.models.stages.base import Stage
from drtstudy.models.stages.chain import Chain
from drtstudy.settings.shared import TOP_SCORE
from drtstudy.user_code import importable

if TYPE_CHECKING:
    from drtstudy.models.fitted import Model

log = logging.getLogger("drtstudy")

REHEARSALS = 5  # of each held-out class
MOST_REHEARSALS = 100
SAME_ROW = 1e-4  # of the spread of the features


def enrolled(
    model: "Model",
    examples: NewRows,
    labels: tuple[list[str], str | None],
    anew: bool,
    strangers: NewRows | None,
    dropped: Sequence[str] = (),
) -> "Model":
    """`labels` are what `label_names` gives. The `dropped` classes are removed first."""
    names, kind = labels
    if len(names) != len(examples.x):
        raise InputError(f"X holds {len(examples.x):,} samples, but y has {len(names):,} labels.")
    if names and model.description.rule == TOP_SCORE and not model.stages.classifier:
        raise InputError(
            "This model holds its classifier's scores, but not the rows on which to fit it again. "
            "Export it again with this release."
        )
    z = model.features_of(examples.x)
    trained_on = _trained_on(model, z, names)
    model = without(model, dropped) if dropped else model
    if names or anew:
        kept = model.gallery.take(slice(0 if anew else None))
        about = _with_classes(model.description, names, kind, anew)
        sources = examples.names or [f"enrolled {len(kept) + row}" for row in range(len(z))]
        place = {name: number for number, name in enumerate(about.classes)}
        places = np.array([place[name] for name in names], dtype=int)
        new = Gallery.from_outside(z, places, sources)
        gallery = kept.joined(new)
        untrained = [name for name in about.classes if name not in trained_on]
        about = replace(about, new_classes=untrained, k=_voters(about.k, gallery, places))
        model = _refitted(model, about, gallery)
        model = _recalibrated(model, examples.x, new)
        _warn_of_unlearned(model, z, names)
    if strangers is None:
        return _with_strangers(model, model.calibration.strangers)
    return _with_strangers(model, _given(model, strangers))


def without(model: "Model", names: Sequence[str]) -> "Model":
    """A class that the model holds only among its strangers goes too."""
    about = model.description
    strangers = model.calibration.strangers
    codes = class_codes(names)
    known = np.isin(names, about.classes) | np.isin(codes, strangers.labels if strangers else [])
    kept = ~np.isin(about.classes, names)[model.gallery.labels]
    if not known.all():
        absent = listed(np.array(names, dtype=object)[~known])
        raise InputError(f"The model has no class {absent}. It has {listed(model.classes)}.")
    if not kept.all():
        model = _refitted(model, about, model.gallery.take(kept))
    return _with_strangers(model, strangers and strangers.without(codes))


def what_stays(model: "Model") -> str:
    """For the user who has removed classes."""
    sentences = ["The names and examples of the dropped classes are gone."]
    if any(stage.holds_rows for stage in model.stages.features):
        sentences.append("But this model's weights include training rows, without their labels.")
    else:
        sentences.append("What the preprocessing and any network learned from them stays.")
    if unlabelled_held(model.stages.classifier):
        sentences.append("It still holds its unlabelled rows, whatever their classes are.")
    strangers = model.calibration.strangers
    if strangers:
        sentences.append(f"It holds {len(strangers.z):,} unnamed rows of other classes too.")
    return " ".join(sentences)


def unlabelled_held(stages: Iterable[Stage]) -> int:
    """The most unlabelled rows that one of them holds."""
    counts = [0]
    for stage in stages:
        rows = stage.unlabelled()
        counts.append(unlabelled_held(stage.inner) if rows is None else len(rows))
    return max(counts)


def folders_of(rows: NewRows) -> list[str]:
    return [PurePosixPath(name).parent.as_posix() for name in rows.names or ()]


def _trained_on(model: "Model", z: np.ndarray, names: list[str]) -> set[str]:
    """A class that comes with a training row was trained on too, under whatever name."""
    about = model.description
    trained = ~np.isin(about.classes, about.new_classes)
    found = {*about.classes} - {*about.new_classes}
    rows = model.gallery.take(trained[model.gallery.labels])
    if len(rows) and len(z):
        found |= {names[row] for row in np.flatnonzero(_copies(z, rows, rows.z))}
    return found


def _copies(z: np.ndarray, among: Gallery, usual: np.ndarray) -> np.ndarray:
    return among.distances(z, "euclidean") <= SAME_ROW * np.linalg.norm(usual.std(axis=0))


def _with_classes(
    about: Description, names: list[str], kind: str | None, anew: bool
) -> Description:
    """The labels keep their type where all of them fit it."""
    classes = list(dict.fromkeys(names if anew else [*about.classes, *names]))
    kind = kind if anew else about.intake.label_type
    intake = replace(about.intake, label_type=kind if can_spell(classes, kind) else "str")
    return replace(about, classes=classes, intake=intake)


def _voters(k: int, gallery: Gallery, new: np.ndarray) -> int:
    """Few enough that the smallest enrolled class can win a majority."""
    most = 2 * int(np.bincount(gallery.labels)[new].min(initial=k)) - 1
    if most < k:
        log.warning("k is lowered from %d to %d, so that a class of few examples can win.", k, most)
    return min(k, most)


def _refitted(model: "Model", about: Description, gallery: Gallery) -> "Model":
    if not len(gallery):
        raise InputError("That would leave the model without any class.")
    present = np.unique(gallery.labels)
    about, gallery = without_spare_names(about, gallery)
    stages = model.stages
    calibration = model.calibration
    if about.rule == TOP_SCORE and not stages.classifier:  # its scores are fixed
        assert isinstance(model.head, TopScore)
        return replace(model, description=about, head=model.head.among(present), gallery=gallery)
    if stages.classifier:
        stages = with_classifier_refitted(stages, about, gallery, model.description.classes)
        about = replace(about, dim=len(about.classes))
    examples = embedded_examples(stages, gallery)
    head = fit_head(about.rule, about.k, about.distance, examples, balanced=True)
    if stages.classifier:  # whose scores are no longer those that held-out rows got
        sure = calibration.confidence and replace(calibration.confidence, size=head.size(examples))
        calibration = replace(calibration, confidence=sure, pairs=None)
    return type(model)(about, stages, head, gallery, calibration)


def with_classifier_refitted(
    stages: Chain, about: Description, gallery: Gallery, former_classes: list[str]
) -> Chain:
    place_of = {name: place for place, name in enumerate(about.classes)}
    places = np.array([place_of.get(name, -1) for name in former_classes])
    (former,) = stages.classifier
    with importable(about.code):
        classifier = refit_classifier(about, former, gallery, places)
    return Chain([*stages.features, classifier])


def _warn_of_unlearned(model: "Model", z: np.ndarray, names: list[str]) -> None:
    """Its settings were chosen for other classes, and may smooth a small one away."""
    decided = model.head.decide(as_queries(model.stages.classifier.transform(torch.tensor(z))))
    missed = {*names} - {model.description.classes[place] for place in decided}
    if missed:
        log.warning("No new example is classed as %s. Enrol more of them.", listed(sorted(missed)))


def _given(model: "Model", rows: NewRows) -> Strangers | None:
    """Files that lie in several folders are of one class to a folder."""
    if not len(rows.x):
        return None
    folders = folders_of(rows)
    labels = np.full(len(rows.x), NO_CLASS)
    if len({*folders}) > 1:
        labels = np.where(np.array(folders) == ".", NO_CLASS, class_codes(folders))
    return Strangers(model.features_of(rows.x), labels, np.zeros(len(labels)), given=True)


def _with_strangers(model: "Model", strangers: Strangers | None) -> "Model":
    strangers = strangers and strangers.without(class_codes(model.description.classes))
    if strangers:
        strangers = replace(strangers, nearest=model.gallery.distances(strangers.z, model.distance))
    return replace(model, calibration=replace(model.calibration, strangers=strangers))


def _recalibrated(model: "Model", x: np.ndarray, new: Gallery) -> "Model":
    """For the `new` examples, whose rows are `x`."""
    calibration = model.calibration
    if calibration.least_content:
        emptiest = least_content(x, model.description.shape, model.stages)
        calibration = replace(calibration, least_content=min(calibration.least_content, emptiest))
    sure = calibration.confidence
    strangers = calibration.strangers
    if strangers and sure and not model.stages.classifier:
        weights = _rehearsed(model, strangers, sure.size)
        sure = sure if weights is None else replace(sure, weights=weights)
    strangers = strangers and _without_aliases(strangers, new)
    return replace(model, calibration=replace(calibration, confidence=sure, strangers=strangers))


def _without_aliases(strangers: Strangers, new: Gallery) -> Strangers | None:
    """A held-out class is enrolled too if one of its very rows is, under whatever name."""
    named = strangers.labels != NO_CLASS
    copies = _copies(strangers.z, new, strangers.z)
    unnamed = int((copies & ~named).sum())
    gone = np.unique(strangers.labels[copies & named])
    if unnamed:
        log.warning("%d strangers are copies of new examples, which tightens identify.", unnamed)
    if len(gone):
        log.warning("%d held-out classes have a row enrolled, so are no strangers now.", len(gone))
    return strangers.without(gone)


def _rehearsed(model: "Model", strangers: Strangers, size: float) -> np.ndarray | None:
    """The confidence's weights, from enrolling held-out classes with as many examples of each."""
    about = model.description
    shots = int(np.median(np.bincount(model.gallery.labels)))
    codes, labels = np.unique(strangers.labels, return_inverse=True)
    classes = [np.flatnonzero(labels == place) for place in np.flatnonzero(codes != NO_CLASS)]
    classes = [rows for rows in classes if len(rows) > 1]
    if len(classes) < 2:
        return None
    z = torch.tensor(strangers.z)
    rng = np.random.default_rng(0)
    ways = min(len(classes), max(2, len(about.classes)))
    parts = []
    for _ in range(min(REHEARSALS * len(classes) // ways, MOST_REHEARSALS)):
        drawn = [rng.permutation(classes[c]) for c in rng.permutation(len(classes))[:ways]]
        cut = [np.split(rows, [min(shots, len(rows) - 1)]) for rows in drawn]
        shown, asked = map(np.concatenate, zip(*cut, strict=True))
        examples = as_examples(z[shown], labels[shown])
        head = fit_head(about.rule, about.k, about.distance, examples, balanced=True)
        parts.append((head.evidence(as_queries(z[asked]), size), torch.tensor(labels[asked])))
    return fit_weights(parts)
