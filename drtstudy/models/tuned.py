"""A pretrained backbone whose last blocks are trained. Only those blocks are its own to store."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from drtstudy.data.cache import derived_array
from drtstudy.data.preprocess import Preprocessor
from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.features import encoder_of, items_digest, recipe
from drtstudy.learning.devices import full_precision, without_autocast
from drtstudy.learning.networks import Network
from drtstudy.learning.residual import to_dim

PADDING_SLACK = 1.5  # a batch's longest text over its shortest; less would mean more small batches
TEXTS_AT_ONCE, IMAGES_AT_ONCE = 1024, 32  # that are held as the model's inputs

# Of the frozen blocks' output. A pool always falls into the same batches, and training never does.
Caching = Literal["by item", "by batch"] | None


class TunedBackbone(Network):
    """It starts as the frozen features, preprocessed. `forward` takes places among its `items`."""

    classmates = 2  # its batches are small, and should still hold many classes
    own_lr_factor = 30.0  # a new head must learn faster than pretrained weights

    offset: Tensor
    divisor: Tensor
    components: Tensor | None

    def __init__(
        self,
        intake: InputSchema,
        preprocessor: Preprocessor,
        architecture: dict[str, Any],
        shape: Sequence[int],
        dim: int,
        dropout: float = 0.0,
        items: Sequence[Any] = (),
    ) -> None:
        super().__init__([to_dim(shape[0], dim)])
        assert intake.backbone
        self.backbone, self.encoder, self.items = (
            intake.backbone,
            encoder_of(intake.backbone),
            items,
        )
        self.dim, self.path = dim, _path_of_blocks(self.encoder.model, intake.backbone.name)
        blocks, layers = self.encoder.model.get_submodule(self.path), architecture["layers"]
        self.frozen = 0 if layers == "all" else max(0, len(blocks) - layers)
        whole = _copied(self.encoder.model, blocks[: self.frozen], own=blocks[self.frozen :])
        self.blocks = whole.get_submodule(self.path)[self.frozen :].requires_grad_()
        # The second skips the frozen blocks. In a tuple, neither is a part to be stored.
        tail = _copied(whole, whole.get_submodule(self.path))
        tail.set_submodule(self.path, self.blocks)
        self.models = whole, tail
        self.skips: bool | None = None if self.frozen else False  # None until it has been tried
        for layer in self._dropouts():
            layer.p = dropout
        for name in ("offset", "divisor", "components"):
            array = getattr(preprocessor, name)
            part = None if array is None else torch.tensor(array).float()
            self.register_buffer(name, part, persistent=False)

    def train(self, mode: bool = True) -> "TunedBackbone":
        """The pretrained statistics of any batch normalisation are kept."""
        super().train(False)
        for layer in self._dropouts():
            layer.train(mode)
        return self

    def _dropouts(self) -> list[nn.Dropout]:
        return [layer for layer in self.blocks.modules() if isinstance(layer, nn.Dropout)]

    def forward(self, x: Tensor) -> Tensor:
        return self._embedded([self.items[place] for place in x[:, 0].tolist()], "by item")

    @torch.no_grad()
    def embed_items(self, items: Sequence[Any], cached: bool = False) -> Tensor:
        """With `cached`, what the frozen blocks make of them is kept on disk for next time."""
        self.eval()
        with full_precision(self.multiplier.device):
            caching: Caching = "by batch" if cached else None
            return self._embedded(items, caching) if len(items) else torch.zeros(0, self.dim)

    def _embedded(self, items: Sequence[Any], caching: Caching) -> Tensor:
        from drtstudy.inputs.backbones.encoder import BATCH_ROWS, similar_lengths

        for model in (self.encoder.model, *self.models):
            model.to(self.multiplier.device)
        if caching and self.skips is None:
            self.skips = self._can_skip([items[0], items[-1]])
        places, parts, step = [], [], TEXTS_AT_ONCE if self.backbone.text else IMAGES_AT_ONCE
        for start in range(0, len(items), step):
            some = items[start : start + step]
            inputs = [self.encoder.inputs(item) for item in some]
            for batch in similar_lengths(inputs, PADDING_SLACK, BATCH_ROWS):
                given, own = ([each[place] for place in batch] for each in (inputs, some))
                parts.append(self._features(given, own, caching if self.skips else None))
                places += [start + place for place in batch]
        return self.from_features(torch.cat(parts)[torch.tensor(places).argsort()])

    def from_features(self, features: Tensor) -> Tensor:
        x = (features - self.offset) / self.divisor
        return super().forward(x if self.components is None else x @ self.components)

    def _features(self, inputs: list[Any], items: list[Any], caching: Caching) -> Tensor:
        from drtstudy.inputs.backbones.encoder import padded

        (whole, tail), device = self.models, self.multiplier.device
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
        model, device = self.encoder.model, self.multiplier.device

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

        folder = (
            f"blocks-{recipe(self.backbone, device.type)}-{self.frozen}-{torch.get_num_threads()}"
        )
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
