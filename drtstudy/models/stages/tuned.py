"""A pretrained backbone whose last blocks are trained. Only those blocks are its own to store."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import Tensor, nn

from drtstudy.data.cache import derived_array
from drtstudy.data.schema import Backbone
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.features import encoder_of, items_digest, recipe
from drtstudy.learning.devices import full_precision, without_autocast
from drtstudy.learning.networks import Network, build_network
from drtstudy.models.description import Description
from drtstudy.models.stages.backbone import FrozenBackbone, OnTensors
from drtstudy.models.stages.base import Arrays
from drtstudy.models.stages.chain import Chain

PADDING_SLACK = 1.5  # a batch's longest text over its shortest; less would mean more small batches
TEXTS_AT_ONCE = 1024  # that are held as the model's inputs
IMAGES_AT_ONCE = 32

# Of the frozen blocks' output. A pool always falls into the same batches, and training never does.
Caching = Literal["by item", "by batch"] | None


class TunedBackbone(FrozenBackbone):
    kind = "tuned_backbone"
    trained = True
    learns = True

    def __init__(self, backbone: Backbone, layers: int | str, dropout: float = 0.0) -> None:
        super().__init__(backbone)
        self.layers = layers
        self.encoder = encoder_of(backbone)
        self.path = _path_of_blocks(self.encoder.model, backbone.name)
        blocks = self.encoder.model.get_submodule(self.path)
        self.frozen = 0 if isinstance(layers, str) else max(0, len(blocks) - layers)
        whole = _copied(self.encoder.model, blocks[: self.frozen], own=blocks[self.frozen :])
        self.blocks = whole.get_submodule(self.path)[self.frozen :].requires_grad_()
        # The second skips the frozen blocks. In a tuple, neither is a part to be stored.
        tail = _copied(whole, whole.get_submodule(self.path))
        tail.set_submodule(self.path, self.blocks)
        self.models = whole, tail
        self.skips: bool | None = None if self.frozen else False  # None until it has been tried
        self.caches = False  # in a study, whose trials meet the same items again and again
        for layer in self._dropouts():
            layer.p = dropout

    def train(self, mode: bool = True) -> "TunedBackbone":
        """The pretrained statistics of any batch normalisation are kept."""
        super().train(False)
        for layer in self._dropouts():
            layer.train(mode)
        return self

    def _dropouts(self) -> list[nn.Dropout]:
        return [layer for layer in self.blocks.modules() if isinstance(layer, nn.Dropout)]

    @torch.no_grad()
    def transform(self, x: np.ndarray) -> Tensor:
        self.eval()
        with full_precision(self.precision.device):
            return self.features(list(x[:, 0]), "by batch" if self.caches else None).cpu()

    def module(self) -> nn.Module:
        return OnTensors(self.backbone, self.models[0])

    def options(self) -> dict[str, Any]:
        return {"layers": self.layers}

    @classmethod
    def restored(cls, options: dict[str, Any], arrays: Arrays, about: Description) -> Self:
        stage = super().restored(options, arrays, about)
        stage.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return stage

    def features(self, items: Sequence[Any], caching: Caching) -> Tensor:
        from drtstudy.inputs.backbones.encoder import BATCH_ROWS, similar_lengths

        for model in (self.encoder.model, *self.models):
            model.to(self.precision.device)
        if caching and self.skips is None:
            self.skips = self._can_skip([items[0], items[-1]])
        places = []
        parts = []
        step = TEXTS_AT_ONCE if self.backbone.text else IMAGES_AT_ONCE
        for start in range(0, len(items), step):
            some = items[start : start + step]
            inputs = [self.encoder.inputs(item) for item in some]
            for batch in similar_lengths(inputs, PADDING_SLACK, BATCH_ROWS):
                given = [inputs[place] for place in batch]
                own = [some[place] for place in batch]
                parts.append(self._features(given, own, caching if self.skips else None))
                places += [start + place for place in batch]
        return torch.cat(parts)[torch.tensor(places).argsort()]

    def _features(self, inputs: list[Any], items: list[Any], caching: Caching) -> Tensor:
        from drtstudy.inputs.backbones.encoder import padded

        whole, tail = self.models
        device = self.precision.device
        if not caching:
            return self.encoder.run(whole, inputs, device)
        if caching == "by batch":
            hidden = self._frozen_output(inputs, items)
        else:
            alone = zip(inputs, items, strict=True)
            hidden = padded([self._frozen_output([given], [item])[0] for given, item in alone])
        hidden = hidden.to(device)
        with self.blocks[0].register_forward_pre_hook(lambda _, given: (hidden, *given[1:])):
            return self.encoder.run(tail, inputs, device)

    def _frozen_output(self, inputs: list[Any], items: list[Any]) -> Tensor:
        """A batch is kept whole, so that not even the rounding depends on who computed it."""
        model = self.encoder.model
        device = self.precision.device

        def stop(_: nn.Module, given: tuple[Tensor, ...]) -> None:
            raise _Reached(given[0].cpu().numpy())

        def compute() -> np.ndarray:
            first = model.get_submodule(self.path)[self.frozen]
            try:
                with first.register_forward_pre_hook(stop), without_autocast(device):
                    self.encoder.run(model, inputs, device)
            except _Reached as reached:
                return reached.args[0]
            raise ValueError("the model did not call that block")

        how = f"{recipe(self.backbone)}-{device.type}-{torch.get_num_threads()}"
        folder = f"blocks-{how}-{self.frozen}"
        return torch.from_numpy(derived_array(f"{folder}/{items_digest(items)[:32]}", compute))

    @torch.no_grad()
    def _can_skip(self, items: list[Any]) -> bool:
        """Not if its blocks hand on more than their output, as T5's do with position biases."""
        inputs = [self.encoder.inputs(item) for item in items]
        with suppress(IndexError, RuntimeError, TypeError, ValueError):
            whole = self._features(inputs, items, None)
            tail = self._features(inputs, items, "by item")
            return bool((whole - tail).norm() <= 1e-4 * whole.norm())
        return False


class Tuning(Network):
    """What the training loop sees of a backbone, the preprocessing and the map to `dim`.

    It starts as the frozen features, preprocessed. `forward` takes places among the `items`.
    """

    classmates = 2  # its batches are small, and should still hold many classes
    own_lr_factor = 30.0  # a new head must learn faster than pretrained weights

    def __init__(
        self,
        preprocessing: Chain,
        items: Sequence[Any],
        architecture: dict[str, Any],
        shape: Sequence[int],
        dim: int,
        dropout: float,
    ) -> None:
        super().__init__(list(build_network(architecture, shape, dim).layers))
        frozen = preprocessing.find(FrozenBackbone)
        assert frozen
        self.tuned = TunedBackbone(frozen.backbone, architecture["layers"], dropout)
        self.preprocessing = preprocessing.after_backbone.module()
        self.items = items

    def forward(self, x: Tensor) -> Tensor:
        features = self.tuned.features([self.items[place] for place in x[:, 0].tolist()], "by item")
        return super().forward(self.preprocessing(features))

    def last_map(self) -> Network:
        network = Network(list(self.layers))
        network.multiplier = self.multiplier
        return network


class _Reached(Exception):
    """Ends a forward pass. Its argument is the input of the block that it got to."""


def _path_of_blocks(model: nn.Module, name: str) -> str:
    """Of the list of modules that holds most of its weights."""
    parts = dict(model.named_modules())
    lists: dict[str, nn.Module] = {p: m for p, m in parts.items() if isinstance(m, nn.ModuleList)}
    lists = lists or {p: m for p, m in parts.items() if isinstance(m, nn.Sequential)}  # as in timm
    if not lists:
        raise InputError(f"{name} has no list of blocks, so it cannot be fine-tuned.")
    return max(lists, key=lambda path: sum(p.numel() for p in lists[path].parameters()))


def _copied(model: nn.Module, shared: Any, own: nn.Module | None = None) -> Any:
    """It has the model's very weights, but for those of `own`, and the very modules of `shared`."""
    separate = {id(p) for p in own.parameters()} if own else set()
    same = [*shared, *(p for p in model.parameters() if id(p) not in separate)]
    return copy.deepcopy(model, {id(part): part for part in same})
