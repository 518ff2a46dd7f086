"""The classes that pickles of releases 0.2 to 0.4 name. Each turns into today's as it is read."""

# ruff: noqa: F401

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import nn

from drtstudy.data.schema import Backbone, Column, TableLayout
from drtstudy.data.schema import InputSchema as Intake
from drtstudy.estimators import pipeline
from drtstudy.estimators.embeddings import DML, DRT, MCML, DeepFace, StudyMethod
from drtstudy.inputs.new_rows import RowReader
from drtstudy.ledger.migrations.classifiers import classifier_of
from drtstudy.ledger.migrations.models import head_of, of_parts, preprocessing_of
from drtstudy.models.fitting import fixed_stages
from drtstudy.models.gallery import as_examples
from drtstudy.models.heads.neighbours import NearestExamples
from drtstudy.models.reading import from_files
from drtstudy.models.stages.chain import Chain

State = dict[str, Any]


class _Attributes:
    """Only holds them, until its owner has been upgraded."""


Calibration = Confidence = Description = Gallery = _Attributes
LinearRule = Preprocessor = Strangers = _Attributes


class Affine(nn.Module):
    kind = "affine"


class Duels(nn.Module):
    kind = "duels"


class Trees(nn.Module):
    kind = "trees"


class Method:
    def __setstate__(self, state: State) -> None:
        layers = state["network_"].layers if "network_" in state else nn.Sequential()
        if layers and isinstance(layers[-1], Affine | Duels | Trees):
            architecture = vars(layers[0]) | {"kind": layers[-1].kind}
            classes = len(state["classes_"])
            state["network_"] = classifier_of(architecture, _arrays(layers), classes).double()
        _become(self, StudyMethod, state)


class Preprocess:
    def __setstate__(self, state: State) -> None:
        if "preprocessor_" in state:
            reader = state["reader_"] = state["reader"]
            fixed = fixed_stages(reader.intake, reader.shape, state["features"])
            state["stages_"] = Chain(
                [*fixed, *preprocessing_of(state.pop("preprocessor_").__dict__)]
            )
        _become(self, pipeline.Preprocess, state)


class Vote:
    def __setstate__(self, state: State) -> None:
        if "gallery_" in state:
            gallery = state.pop("gallery_")
            rule = state.pop("rule_", None)
            examples = as_examples(torch.tensor(gallery.z), gallery.labels)
            head: Any = NearestExamples(examples, state["k"], state["distance"])
            head = head_of(rule.__dict__) if rule else head
            state |= {"head_": head, "size_": head.size(examples)}
        _become(self, pipeline.Vote, state)


class Model:
    def __setstate__(self, state: State) -> None:
        about = vars(state["description"])
        parts = {"preprocessor": "preprocess", "calibration": "pairs"}
        arrays: dict[str, Any] = defaultdict(dict, network=_arrays(state["network"]))
        for name, owner in state.items():
            if isinstance(owner, _Attributes) and name != "description":
                own = {key: a for key, a in vars(owner).items() if isinstance(a, np.ndarray)}
                arrays[parts.get(name, name)] = own
        model = from_files(of_parts(about | {"intake": about["intake"].to_json()}, arrays))
        _become(self, type(model), vars(model))


def _arrays(module: nn.Module) -> dict[str, np.ndarray]:
    return {name: part.numpy() for name, part in module.state_dict().items()}


def _become(old: object, kind: type, state: State) -> None:
    vars(old).update({name: own for name, own in state.items() if name != "_sklearn_version"})
    old.__class__ = kind
