"""The whole of a model as one module without branches on its data, which ONNX can hold."""

import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from drtstudy.inputs.backbones.features import encoder_of
from drtstudy.learning import ties
from drtstudy.learning.confidence import distance_cues, score_cues
from drtstudy.learning.nearest_classes import MOST_CLASSES
from drtstudy.models.answers import columns_of
from drtstudy.models.differentiable import Embedding
from drtstudy.models.model import Model
from drtstudy.models.tuned import TunedBackbone


class Whole(nn.Module):
    """From the graph's input to its outputs, of which the first is the embedding."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        about = model.description
        self.front = _Backbone(model) if about.intake.backbone else _Layout(model)
        self.back: nn.Module = nn.Identity()
        if not isinstance(model.network, TunedBackbone):
            encoded = dataclasses.replace(model.preprocessor, levels=None)
            self.back = Embedding(encoded, model.network, [len(encoded.fill)], about.code)
        self.decision = _Decision(model) if model.gallery else None
        self.outputs = ["embedding", *(self.decision.outputs if self.decision else [])]

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        z = self.back(self.front(x))
        return (z, *self.decision(z)) if self.decision else (z,)


class _Layout(nn.Module):
    """Flat rows, with any channels first."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        about = model.description
        self.last = (*about.shape[1:], about.shape[0]) if about.channels_last else None
        self.decimals = about.intake.kind == "table"

    def forward(self, x: Tensor) -> Tensor:
        x = _as_written(x) if self.decimals else x
        return (x.unflatten(1, self.last).movedim(-1, 1) if self.last else x).flatten(1)


def _as_written(x: Tensor) -> Tensor:
    """The decimal of up to seven digits that single precision rounded to `x`, if there is one.

    The model reads 36.6 in double precision. Once centred, its rounding would be enough to break
    a tie between 36.5 and 36.7.
    """
    shift = 10 ** (6 - x.abs().log10().floor()).double()
    decimal = (x.double() * shift).round() / shift
    return torch.where(decimal.float() == x, decimal, x.double())


class _Backbone(nn.Module):
    """From pixels of 0 to 255, or from token ids that are padded with −1."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        backbone, network = model.description.intake.backbone, model.network
        assert backbone
        self.encoder, self.text = encoder_of(backbone), backbone.text
        self.tuned = network if isinstance(network, TunedBackbone) else None
        self.model = (self.tuned.models[0] if self.tuned else self.encoder.model).cpu()
        if not self.text:
            from PIL import Image

            plain = (Image.new("RGB", (64, 64), colour) for colour in ("black", "white"))
            black, white = (self.encoder.inputs(image) for image in plain)
            self.others = {name: part for name, part in black.items() if name != "pixel_values"}
            self.black = black["pixel_values"][:, :1, :1].clone()
            self.step = (white["pixel_values"][:, :1, :1] - self.black) / 255

    def forward(self, x: Tensor) -> Tensor:
        if self.text:
            batch = {"input_ids": x.clamp_min(0).long(), "attention_mask": (x >= 0).long()}
        else:
            batch = {name: v.expand(x.shape[0], *v.shape) for name, v in self.others.items()}
            batch["pixel_values"] = self.black + self.step * x
        features = self.encoder.run_batch(self.model, batch)
        return self.tuned.from_features(features) if self.tuned else features


class _Decision(nn.Module):
    """What `Decider.answers` does, with the classes in the order of `Model.classes`."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        gallery, places, rule = model.decider.gallery, model.class_places, model.rule
        self.k, self.kind = min(model.description.k, len(gallery.z)), model.description.distance
        self.count, column = len(places), columns_of(places)
        self.examples = self._placed(torch.tensor(gallery.z))
        self.labels = torch.tensor(column[gallery.labels])
        self.places = torch.arange(len(gallery.z))
        self.tolerance = ties.tolerance(gallery.points.z, self.kind)
        self.rule: Any = None
        if rule:
            order = np.argsort(column[rule.labels])
            self.rule = torch.tensor(rule.weight[:, order]), torch.tensor(rule.bias[order])
            self.places = rule.first_examples(gallery.points)[order]
            self.tolerance = rule.tolerance(gallery.points)
        self.weights, self.size = None, 1.0
        if sure := model.confidence:
            self.weights, self.size = torch.tensor(sure.weights), float(sure.size[0])
        self.outputs = ["class", "distance", *(["probabilities"] if sure else [])]

    def _placed(self, z: Tensor) -> Tensor:
        return normalize(z.double()) if self.kind == "cosine" else z.double()

    def _distances(self, z: Tensor) -> Tensor:
        """For the cosine distance, the Euclidean ones of unit rows."""
        if self.kind == "manhattan":
            return (z[:, None] - self.examples).abs().sum(dim=2)
        norms = (z * z).sum(dim=1, keepdim=True) + (self.examples * self.examples).sum(dim=1)
        return (norms - 2 * z @ self.examples.T).clamp_min(0).sqrt()

    def forward(self, z: Tensor) -> tuple[Tensor, ...]:
        z, columns = self._placed(z), torch.arange(self.count)
        lengths = self._distances(z)
        d = lengths.square() / 2 if self.kind == "cosine" else lengths
        if self.rule:
            merit = z @ self.rule[0] + self.rule[1]
            decided = self.labels[ties.earliest(-merit, self.places, self.tolerance)][:, None]
            last = merit.topk(min(self.count, MOST_CLASSES)).values[:, -1:]
            likeliest = (merit >= last) | (decided == columns)
            cues = score_cues(merit.maximum(last) / self.size, decided == columns)
        else:
            voter = ties.deciding_voter(
                lengths, self.places, self.labels, self.count, self.k, self.tolerance
            )
            decided = self.labels[voter][:, None]
            farthest = d.amax(dim=1, keepdim=True).expand(-1, self.count)
            merit = -farthest.scatter_reduce(1, self.labels.expand_as(d), d, "amin")
            cues = distance_cues(-merit / self.size, decided == columns)
        found = decided[:, 0], d.amin(dim=1).float()
        if self.weights is None:
            return found
        logits = (cues * self.weights).sum(dim=2)
        if self.count > MOST_CLASSES:
            if not self.rule:
                likeliest = logits >= logits.topk(MOST_CLASSES).values[:, -1:]
            logits = logits.where(likeliest, -1e30)
        return *found, logits.softmax(dim=1).float()
