"""What the backbones of images and of texts share: loading, and batches of similar length."""

import inspect
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from drtstudy.errors import InputError

SAFELY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
BATCH_ROWS = 64
BATCH_VALUES = 2**23  # of the inputs

Inputs = dict[str, Tensor]
"""A model's arguments, for one item or a batch."""


class Encoder(ABC):
    """A frozen model, with its own way to prepare an item and to sum up its output."""

    model: Any
    cpu_batch_rows = gpu_batch_rows = BATCH_ROWS  # for the frozen features

    @abstractmethod
    def inputs(self, item: Any) -> Inputs:
        """Of one text or image, without a batch axis."""

    @abstractmethod
    def pooled(self, output: Any, batch: Inputs) -> Tensor: ...

    def run(self, model: Any, items: Sequence[Inputs], device: torch.device) -> Tensor:
        """`model` is this one's, or a copy that is being tuned."""
        batch = {name: padded([item[name] for item in items]).to(device) for name in items[0]}
        return self.run_batch(model, batch)

    def run_batch(self, model: Any, batch: Inputs) -> Tensor:
        taken = inspect.signature(model.forward).parameters
        given: dict[str, Any] = {name: part for name, part in batch.items() if name in taken}
        return self.pooled(model(**given | self.options(taken)), batch).flatten(1).float()

    def options(self, taken: Any) -> dict[str, Any]:
        """Further arguments, among those that are `taken`."""
        return {}


def padded(parts: Sequence[Tensor]) -> Tensor:
    """With zeros at the end, which an attention mask then hides."""
    return pad_sequence(list(parts), batch_first=True)


def similar_lengths(items: Sequence[Inputs], slack: float, most: int) -> Iterator[list[int]]:
    """The items' places, in batches whose longest is at most `slack` times their shortest."""
    sizes = [max(part.numel() for part in item.values()) for item in items]
    batch: list[int] = []
    for place in sorted(range(len(items)), key=sizes.__getitem__):
        full = len(batch) == most or len(batch) * sizes[place] > BATCH_VALUES
        if batch and (full or sizes[place] > slack * sizes[batch[0]]):
            yield batch
            batch = []
        batch.append(place)
    yield batch


def of_one_shape(items: Sequence[Inputs], most: int) -> Iterator[list[int]]:
    """The items' places, in batches that need no padding."""
    alike = defaultdict(list)
    for place, item in enumerate(items):
        alike[tuple(part.shape for part in item.values())].append(place)
    for places in alike.values():
        for batch in similar_lengths([items[place] for place in places], 1, most):
            yield [places[n] for n in batch]


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # whatever a damaged or foreign model makes the library raise
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{folder} cannot be loaded as a backbone: {cause}") from error


def frozen_model(folder: Path) -> Any:
    with torch.random.fork_rng(devices=[]):
        model, report = transformers.AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            dtype=torch.float32,
            attn_implementation="eager",  # a configuration could name a kernel to download
            output_loading_info=True,
            **SAFELY,
        )
    absent = sorted(report["missing_keys"])
    if untrained := [key for key in absent if not key.startswith(("pooler.", "decoder."))]:
        raise InputError(f"{folder} cannot be a backbone: it has no weights for {untrained[0]}.")
    if absent:  # a classifier's checkpoint lacks the pooler, which would then be random
        model.pooler = None
    return model.eval().requires_grad_(False)
