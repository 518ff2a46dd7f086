"""Changes the examples that a model decides by, and leaves its network as it is."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from drtstudy.errors import InputError
from drtstudy.inputs.base import NewRows
from drtstudy.learning.confidence import fit_weights
from drtstudy.messages import listed
from drtstudy.models.answers import Decider
from drtstudy.models.blanks import least_content
from drtstudy.models.decisions import (
    NO_CLASS,
    Confidence,
    Gallery,
    Strangers,
    as_labels,
    class_codes,
    packed,
)
from drtstudy.models.forgetting import without_spare_names, without_support_vectors
from drtstudy.models.rules import fit_rule
from drtstudy.settings.shared import TOP_SCORE

if TYPE_CHECKING:
    from drtstudy.models.model import Model

log = logging.getLogger("drtstudy")

BLOCK_ROWS = 4096
REHEARSALS = 5  # of each held-out class
MOST_REHEARSALS = 100
SAME_ROW = 1e-4  # of the spread of the embeddings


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
    if model.description.rule == TOP_SCORE and names:
        raise InputError(
            f"This model is the classifier {model.description.objective}, which cannot learn from "
            "an example without being trained again. Export an embedding, as with --method raw."
        )
    trained_on = _present(model) - {*model.description.new_classes}
    z = model.embed_rows(examples.x)
    trained_on |= {names[row] for row in _training_rows_among(z, model, trained_on)}
    model = without(model, dropped) if dropped else model
    about = model.description
    old = _kept(model, np.zeros(0, int) if anew else slice(None))
    place = {name: number for number, name in enumerate(dict.fromkeys([*about.classes, *names]))}
    sources = examples.names or [f"enrolled {len(old.z) + row}" for row in range(len(z))]
    new = np.array([place[name] for name in names], dtype=np.int32)
    gallery = Gallery(
        np.concatenate([old.z, z]),
        np.concatenate([old.labels, new]),
        packed([*old.named, *sources]),
    )
    kinds = [kind] if anew else [about.intake.label_type, "str"]
    present = [*np.array([*place], dtype=object)[np.unique(gallery.labels)]]
    kind = next(each for each in [*kinds, "str"] if _spells(present, each))
    about = replace(
        about,
        classes=[*place],
        new_classes=[name for name in present if name not in trained_on],
        intake=replace(about.intake, label_type=kind),
        k=_voters(about.k, gallery, new),
    )
    if about.least_content:
        emptiest = least_content(examples.x, about.shape, model.preprocessor)
        about = replace(about, least_content=min(about.least_content, emptiest))
    others = model.strangers
    if strangers is not None:
        others = _given(model, strangers)
    elif others and names:
        others = _without_aliases(others, Decider(Gallery(z, new), 1, "euclidean", None))
    model = _recalibrated(replace(model, description=about), gallery, new)
    return _with_gallery(model, gallery, others and others.without(class_codes(present)))


def _training_rows_among(z: np.ndarray, model: "Model", trained_on: set[str]) -> np.ndarray:
    """A class with such an example was trained on, under whatever name."""
    if not (len(z) and trained_on):
        return np.zeros(0, int)
    trained = np.isin(model.description.classes, [*trained_on])[model.decider.gallery.labels]
    rows = _kept(model, trained)
    distances = distances_to(Decider(rows, 1, "euclidean", None), z)
    return np.flatnonzero(distances <= SAME_ROW * np.linalg.norm(rows.z.std(axis=0)))


def without(model: "Model", names: Sequence[str]) -> "Model":
    """A class that the model holds only among its strangers goes too."""
    known = np.array(model.description.classes, dtype=object)[model.decider.gallery.labels]
    present, gone, codes = {*known}, {*names}, class_codes(names)
    strangers = model.strangers
    held = np.isin(codes, strangers.labels if strangers else [])
    absent = [name for name, own in zip(names, held, strict=True) if not (own or name in present)]
    if absent:
        raise InputError(
            f"The model has no class {listed(absent)}. It has {listed(model.classes)}."
        )
    kept = np.array([name not in gone for name in known])
    if model.description.network["kind"] == "duels" and not kept.all():
        return without_spare_names(without_support_vectors(model, kept))
    return _with_gallery(model, _kept(model, kept), strangers and strangers.without(codes))


def folders_of(rows: NewRows) -> list[str]:
    return [PurePosixPath(name).parent.as_posix() for name in rows.names or ()]


def _given(model: "Model", rows: NewRows) -> Strangers | None:
    """Files that lie in several folders are of one class to a folder."""
    if not len(rows.x):
        return None
    folders = folders_of(rows)
    labels = np.full(len(rows.x), NO_CLASS)
    if len({*folders}) > 1:
        labels = np.where(np.array(folders) == ".", NO_CLASS, class_codes(folders))
    return Strangers(model.embed_rows(rows.x), labels, np.zeros(len(labels)), np.array([True]))


def _present(model: "Model") -> set[str]:
    places = np.unique(model.gallery.labels) if model.gallery else ()
    return {model.description.classes[place] for place in places}


def label_names(y: Any) -> tuple[list[str], str | None]:
    """As a model keeps them, and numpy's name for their type."""
    values = np.atleast_1d(np.asarray(y))
    if values.ndim != 1:
        raise InputError(f"y has shape {values.shape}, but must have one label for each sample.")
    if values.dtype == object and not any(isinstance(v, str | None) for v in values):
        values = np.array(values.tolist())
    names = [v.decode() if isinstance(v, bytes) else str(v) for v in values]
    for row in (r for r, v in enumerate(values) if v is None or names[r] in ("", "<NA>") or v != v):
        raise InputError(f"Label {row + 1} is missing. Every example needs a class.")
    if values.dtype.kind == "f":
        names = [name.removesuffix(".0") for name in names]
    return names, values.dtype.name if values.dtype.kind in "biuf" else "str"


def _spells(names: list[str], kind: str | None) -> bool:
    """Whether labels of that type can hold these names."""
    try:
        spelled = [str(label) for label in as_labels(names, kind)]
    except (ValueError, OverflowError):
        return False
    return all(own in (name, f"{name}.0") for own, name in zip(spelled, names, strict=True))


def _kept(model: "Model", rows: Any) -> Gallery:
    none = Gallery(np.zeros((0, model.description.dim), np.float32), np.zeros(0, np.int32))
    gallery = model.gallery or none
    sources = packed(gallery.named[rows].tolist())
    return Gallery(gallery.z[rows], gallery.labels[rows], sources)


def _voters(k: int, gallery: Gallery, new: np.ndarray) -> int:
    """Few enough that the smallest enrolled class can win a majority."""
    most = 2 * int(np.bincount(gallery.labels)[new].min(initial=k)) - 1
    if most < k:
        log.warning("k is lowered from %d to %d, so that a class of few examples can win.", k, most)
    return min(k, most)


def _decider(model: "Model", gallery: Gallery) -> Decider:
    about, rule = model.description, model.rule
    if rule and about.rule == TOP_SCORE:
        kept = np.isin(rule.labels, gallery.labels)
        weight = np.ascontiguousarray(rule.weight[:, kept])
        rule = replace(rule, weight=weight, bias=rule.bias[kept], labels=rule.labels[kept])
    else:
        rule = fit_rule(about.rule, gallery.z, gallery.labels, about.distance, balanced=True)
    return Decider(gallery, about.k, about.distance, rule)


def _with_gallery(model: "Model", gallery: Gallery, strangers: Strangers | None) -> "Model":
    if not len(gallery.z):
        raise InputError("That would leave the model without any class.")
    old = model.gallery
    unchanged = old and np.array_equal(old.z, gallery.z) and (old.labels == gallery.labels).all()
    decider = model.decider if unchanged else _decider(model, gallery)
    if strangers:
        strangers = replace(strangers, nearest=distances_to(decider, strangers.z))
    changed = replace(model, gallery=gallery, rule=decider.rule, strangers=strangers)
    return without_spare_names(replace(changed, training_rows=None))


def distances_to(decider: Decider, z: np.ndarray) -> np.ndarray:
    """From each row to its nearest example."""
    blocks = np.split(z, range(BLOCK_ROWS, len(z), BLOCK_ROWS))
    return np.concatenate([decider.nearest(block)[1] for block in blocks])


def _without_aliases(strangers: Strangers, examples: Decider) -> Strangers | None:
    """A held-out class is enrolled too if one of its very rows is, under whatever name."""
    z, named = strangers.z, strangers.labels != NO_CLASS
    copies = distances_to(examples, z) <= SAME_ROW * np.linalg.norm(z.std(axis=0))
    if unnamed := int((copies & ~named).sum()):
        log.warning("%d strangers are copies of new examples, which tightens identify.", unnamed)
    if len(gone := np.unique(strangers.labels[copies & named])):
        log.warning("%d held-out classes have a row enrolled, so are no strangers now.", len(gone))
    return strangers.without(gone)


def _recalibrated(model: "Model", gallery: Gallery, new: np.ndarray) -> "Model":
    """Rehearses the enrolment on held-out classes, with as many examples of each."""
    sure, strangers = model.confidence, model.strangers
    if not (sure and strangers and len(new)) or len(np.unique(strangers.labels)) < 2:
        return model
    shots = int(np.median(np.bincount(gallery.labels)[np.unique(gallery.labels)]))
    codes, labels = np.unique(strangers.labels, return_inverse=True)
    classes = [np.flatnonzero(labels == place) for place in np.flatnonzero(codes != NO_CLASS)]
    classes, rng = [rows for rows in classes if len(rows) > 1], np.random.default_rng(0)
    ways, parts = min(len(classes), max(2, len(np.unique(gallery.labels)))), []
    for _ in range(min(REHEARSALS * len(classes) // ways, MOST_REHEARSALS) if classes[1:] else 0):
        drawn = [rng.permutation(classes[c]) for c in rng.permutation(len(classes))[:ways]]
        cut = [np.split(rows, [min(shots, len(rows) - 1)]) for rows in drawn]
        examples, queries = map(np.concatenate, zip(*cut, strict=True))
        decider = _decider(model, Gallery(strangers.z[examples], labels[examples]))
        z, size = strangers.z[queries], float(sure.size[0])
        evidence = decider.evidence(z, decider.nearest(z)[0], size)
        parts.append((evidence, torch.tensor(labels[queries]).long()))
    if not parts:
        return model
    return replace(model, confidence=Confidence(fit_weights(parts).numpy(), sure.size))
