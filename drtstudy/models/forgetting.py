"""Takes out of a model what it still holds of classes that have left its gallery."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch

from drtstudy.errors import InputError
from drtstudy.learning.distances import distance_blocks
from drtstudy.learning.networks import build_network
from drtstudy.models.decisions import Gallery, packed
from drtstudy.models.rules import fit_rule

if TYPE_CHECKING:
    from drtstudy.models.model import Model

log = logging.getLogger("drtstudy")


def without_spare_names(model: "Model") -> "Model":
    """The classes that remain keep their order, and so decide ties as before."""
    about, gallery, rule = model.description, model.decider.gallery, model.rule
    present, labels = np.unique(gallery.labels, return_inverse=True)
    classes = [about.classes[place] for place in present]
    new = sorted({*about.new_classes} & {*classes})
    return replace(
        model,
        description=replace(about, classes=classes, new_classes=new),
        gallery=replace(gallery, labels=labels.astype(np.int32)),
        rule=rule and replace(rule, labels=np.searchsorted(present, rule.labels)),
    )


def without_support_vectors(model: "Model", kept: np.ndarray) -> "Model":
    """An SVM with only the classes of the `kept` examples, whose duels stay as they were.

    Its scores change, and it can compute them anew only for its support vectors. So those become
    its examples, and the distances that were measured in the old scores go.
    """
    about, gallery = model.description, model.decider.gallery
    assert model.rule
    columns = model.rule.weight.argmax(axis=0)  # of the scores, for each class of the rule
    staying = np.isin(model.rule.labels, gallery.labels[kept])
    if staying.sum() < 2:
        raise InputError("That would leave the SVM with fewer than the two classes that it needs.")
    columns, labels = torch.tensor(columns[staying]), model.rule.labels[staying]
    state = model.network.state_dict()
    vectors = torch.isin(state["layers.1.owner"], columns)
    rows = state["layers.0.rows"][vectors]
    owner = torch.searchsorted(columns, state["layers.1.owner"][vectors])
    state["layers.0.rows"], state["layers.1.owner"] = rows, owner
    state["layers.1.weight"] = state["layers.1.weight"][vectors][:, columns]
    state["layers.1.bias"] = state["layers.1.bias"][columns][:, columns]
    about = replace(about, network=about.network | {"rows": len(rows)}, dim=len(columns))
    network = build_network(about.network, about.network_shape, about.dim)
    network.load_state_dict(state)

    # Rows on a margin have nearly the same scores, so each is sought in double precision.
    scores, examples = model.network.embed(rows).double(), torch.tensor(gallery.z[kept]).double()
    places = torch.cat([d.argmin(dim=1) for _, d in distance_blocks(scores, examples)]).numpy()
    sources = packed(gallery.named[kept][places].tolist())
    gallery = Gallery(network.embed(rows).numpy(), labels[owner.numpy()].astype(np.int32), sources)
    log.warning("An SVM's scores change with its classes, so it loses its thresholds.")
    return replace(
        model,
        description=about,
        network=network,
        gallery=gallery,
        rule=fit_rule(about.rule, gallery.z, gallery.labels, about.distance),
        calibration=None,
        strangers=None,
        training_rows=None,
    )


def what_stays(model: "Model") -> str:
    """For the user who has removed classes."""
    sentences = ["The names and examples of the dropped classes are gone."]
    if model.description.network["kind"] == "kernel":
        sentences.append(
            "But this model's trained weights include all its training rows, without their labels."
        )
    else:
        sentences.append("What the trained weights and the preprocessing learned from them stays.")
    if model.strangers:
        sentences.append(f"It holds {len(model.strangers.z):,} unnamed rows of other classes too.")
    return " ".join(sentences)
