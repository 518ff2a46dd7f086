"""Changes the examples that a model decides by, and leaves its network as it is."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from drtstudy.errors import InputError
from drtstudy.learning.confidence import fit_weights
from drtstudy.messages import listed
from drtstudy.models.answers import Decider
from drtstudy.models.decisions import Confidence, Gallery, Strangers, as_labels, packed
from drtstudy.models.rules import fit_rule
from drtstudy.settings.shared import TOP_SCORE

if TYPE_CHECKING:
    from drtstudy.models.model import Model

log = logging.getLogger("drtstudy")

REHEARSALS = 5  # of each held-out class
MOST_REHEARSALS = 100
SAME_ROW = 1e-4  # of the spread of the embeddings


def enrolled(
    model: "Model",
    z: np.ndarray,
    labels: tuple[list[str], str | None],
    files: Sequence[str] | None,
    anew: bool,
    strangers: np.ndarray | None,
) -> "Model":
    """`labels` are what `label_names` gives, and `strangers` are embedded."""
    about, (names, kind) = model.description, labels
    if len(names) != len(z):
        raise InputError(f"X holds {len(z):,} samples, but y has {len(names):,} labels.")
    if about.rule == TOP_SCORE and names:
        raise InputError(
            f"This model is the classifier {about.objective}, which cannot learn from an example "
            "without being trained again. Export an embedding, as with --method raw."
        )
    old = _kept(model, np.zeros(0, int) if anew else slice(None))
    place = {name: number for number, name in enumerate(dict.fromkeys([*about.classes, *names]))}
    sources = files or [f"enrolled {len(old.z) + row}" for row in range(len(z))]
    new = np.array([place[name] for name in names], dtype=np.int32)
    gallery = Gallery(
        np.concatenate([old.z, z]),
        np.concatenate([old.labels, new]),
        packed([*old.named, *sources]),
    )
    kinds = [kind] if anew else [about.intake.label_type, "str"]
    present = [*np.array([*place], dtype=object)[np.unique(gallery.labels)]]
    kind = next(each for each in [*kinds, "str"] if _spells(present, each))
    intake, k = replace(about.intake, label_type=kind), _voters(about.k, gallery, new)
    model = replace(model, description=replace(about, classes=[*place], intake=intake, k=k))
    given = model.strangers
    if strangers is not None:
        given = Strangers(strangers, np.full(len(strangers), -1, np.int32), np.zeros(0))
    elif given and names:
        given = _without_aliases(given, Decider(Gallery(z, new), 1, "euclidean", None))
    return _with_gallery(_recalibrated(model, gallery, new), gallery, given)


def without(model: "Model", names: list[str]) -> "Model":
    known = np.array(model.description.classes, dtype=object)[model.decider.gallery.labels]
    present, gone = {*known}, {*names}
    if absent := [name for name in names if name not in present]:
        raise InputError(
            f"The model has no class {listed(absent)}. It has {listed(model.classes)}."
        )
    gallery = _kept(model, np.array([name not in gone for name in known]))
    return _with_gallery(model, gallery, model.strangers)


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
    rule = decider.rule
    strangers = strangers and strangers_to(decider, strangers.z, strangers.labels)
    return replace(model, gallery=gallery, rule=rule, strangers=strangers, training_rows=None)


def strangers_to(decider: Decider, z: np.ndarray, labels: np.ndarray) -> Strangers | None:
    """Without the classes that are enrolled."""
    if not (kept := ~np.isin(labels, decider.gallery.labels)).any():
        return None
    return Strangers(z[kept], labels[kept], decider.nearest(z[kept])[1])


def _without_aliases(strangers: Strangers, examples: Decider) -> Strangers:
    """A held-out class is enrolled too if one of its very rows is, under whatever name."""
    z, labels = strangers.z, strangers.labels
    copies = examples.nearest(z)[1] <= SAME_ROW * np.linalg.norm(z.std(axis=0))
    if unnamed := int((copies & (labels < 0)).sum()):
        log.warning("%d strangers are copies of new examples, which tightens identify.", unnamed)
    if len(gone := np.unique(labels[copies & (labels >= 0)])):
        log.warning("%d held-out classes have a row enrolled, so are no strangers now.", len(gone))
    kept = ~np.isin(labels, gone)
    return Strangers(z[kept], labels[kept], np.zeros(0))


def _recalibrated(model: "Model", gallery: Gallery, new: np.ndarray) -> "Model":
    """Rehearses the enrolment on held-out classes, with as many examples of each."""
    sure, strangers = model.confidence, model.strangers
    if not (sure and strangers and len(new)) or len(np.unique(strangers.labels)) < 2:
        return model
    shots = int(np.median(np.bincount(gallery.labels)[np.unique(gallery.labels)]))
    classes = [np.flatnonzero(strangers.labels == c) for c in np.unique(strangers.labels)]
    classes, rng = [rows for rows in classes if len(rows) > 1], np.random.default_rng(0)
    ways, parts = min(len(classes), max(2, len(np.unique(gallery.labels)))), []
    for _ in range(min(REHEARSALS * len(classes) // ways, MOST_REHEARSALS) if classes[1:] else 0):
        drawn = [rng.permutation(classes[c]) for c in rng.permutation(len(classes))[:ways]]
        cut = [np.split(rows, [min(shots, len(rows) - 1)]) for rows in drawn]
        examples, queries = map(np.concatenate, zip(*cut, strict=True))
        decider = _decider(model, Gallery(strangers.z[examples], strangers.labels[examples]))
        z, size = strangers.z[queries], float(sure.size[0])
        evidence = decider.evidence(z, decider.nearest(z)[0], size)
        parts.append((evidence, torch.tensor(strangers.labels[queries]).long()))
    if not parts:
        return model
    return replace(model, confidence=Confidence(fit_weights(parts).numpy(), sure.size))
