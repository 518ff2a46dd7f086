"""A text model, with the pooling, length and prefix that its sentence-transformers files give."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from drtstudy.data.schema import Backbone
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.encoder import SAFELY, Encoder, Inputs, frozen_model, loading
from drtstudy.inputs.backbones.files import folder_of

_POOLINGS = {  # by their older names, in the order in which several are joined
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
USUAL_LENGTH = 512  # for a model that states none
NO_LIMIT = 10**6  # a stated length from here on stands for none


class TextEncoder(Encoder):
    def __init__(self, backbone: Backbone) -> None:
        self.prefix, folder = backbone.prefix, folder_of(backbone)
        with loading(folder):
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder, **SAFELY)
            if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
                raise InputError(f"{folder} cannot be a backbone: it has no tokenizer's files.")
            model = frozen_model(folder)
            self.model = model.get_encoder() if model.config.is_encoder_decoder else model
            self.model.config.use_cache = False
            own = _settings(folder / "sentence_bert_config.json")
            self.length = _length(own.get("max_seq_length"), self.tokenizer, model)
            self.lower = own.get("do_lower_case", False)
            self._read_modules(folder)
            self.run(self.model, [self.inputs("a")], torch.device("cpu"))  # can it take texts?

    def _read_modules(self, folder: Path) -> None:
        listed = _settings(folder / "modules.json")
        modules = {module["type"].rpartition(".")[2]: module["path"] for module in listed}
        if others := sorted(modules.keys() - {"Transformer", "Pooling", "Normalize"}):
            raise InputError(
                f"{folder} cannot be a backbone: it has a {others[0]} module, and only pooling and "
                "normalisation are applied after the transformer."
            )
        pooling = (
            _settings(folder / modules["Pooling"] / "config.json") if "Pooling" in modules else {}
        )
        older = [mode for key, mode in _POOLINGS.items() if pooling.get(f"pooling_mode_{key}")]
        modes = pooling.get("pooling_mode") or older or "mean"
        self.modes = [modes] if isinstance(modes, str) else modes
        self.unit, self.unpooled = "Normalize" in modules, 0
        if self.prefix and not pooling.get("include_prompt", True):
            ids = self.tokenizer(self.prefix)["input_ids"]
            self.unpooled = len(ids) - (ids[-1] in self.tokenizer.all_special_ids)

    def _spelled(self, text: str) -> str:
        return (self.prefix + text).lower() if self.lower else self.prefix + text

    def inputs(self, item: str) -> Inputs:
        found = self.tokenizer(self._spelled(item), truncation=True, max_length=self.length)
        ids = torch.tensor(found["input_ids"] or [self.tokenizer.eos_token_id or 0])
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}

    def count_cut(self, texts: Sequence[str]) -> int:
        """How many are longer than the model takes."""
        # A token holds at least one byte, so most texts need not be looked at.
        long = (t for t in map(self._spelled, texts) if len(t.encode()) + 4 > self.length)
        return sum(len(self.tokenizer(text)["input_ids"]) > self.length for text in long)

    def as_read(self, texts: Sequence[str]) -> list[str]:
        """What is left of each in its tokens, without the unknown ones."""
        ids = self.tokenizer(list(texts), add_special_tokens=False)["input_ids"]
        return self.tokenizer.batch_decode(ids, skip_special_tokens=True)

    def pooled(self, output: Any, batch: Inputs) -> Tensor:
        hidden, mask = output.last_hidden_state, batch["attention_mask"]
        counted = mask * (mask.cumsum(dim=1) > self.unpooled)
        z = torch.cat([_pooled(mode, hidden, counted[..., None]) for mode in self.modes], dim=1)
        return torch.nn.functional.normalize(z) if self.unit else z


def _length(preferred: int | None, tokenizer: Any, model: Any) -> int:
    """The most tokens of a text: as its files state, but no more than it has positions for."""
    limits = tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 0)
    stated = min(
        (limit for limit in limits if limit and 0 < limit < NO_LIMIT), default=USUAL_LENGTH
    )
    length = preferred or stated
    for name, table in model.named_modules():
        if name.endswith(("embeddings.position_embeddings", "wpe")):
            # RoBERTa and its kin number the positions from the one after the padding's.
            padding = getattr(table, "padding_idx", None)
            length = min(length, len(table.weight) - (0 if padding is None else padding + 1))
    return length


def _pooled(mode: str, hidden: Tensor, mask: Tensor) -> Tensor:
    places = torch.arange(1, hidden.shape[1] + 1, device=hidden.device)[:, None] * mask
    if mode in ("cls", "lasttoken"):
        at = (mask if mode == "cls" else places).argmax(dim=1, keepdim=True)
        return hidden.take_along_dim(at, dim=1)[:, 0]
    if mode == "max":
        return hidden.masked_fill(mask == 0, -1e9).amax(dim=1)
    weights = {"mean": mask, "mean_sqrt_len_tokens": mask, "weightedmean": places}[mode]
    total = weights.sum(dim=1).clamp_min(1)
    return (hidden * weights).sum(dim=1) / (total.sqrt() if "sqrt" in mode else total)


def own_prefix(backbone: Backbone) -> str:
    """What the model's makers put before a text that is to be classified."""
    with loading(folder := folder_of(backbone)):
        own = _settings(folder / "config_sentence_transformers.json")
        prompts = {name.lower(): text for name, text in (own.get("prompts") or {}).items()}
        found = prompts.get((own.get("default_prompt_name") or "classification").lower())
    # The E5 models say so only in their model cards.
    e5 = re.search(r"\be5-(small|base|large)(-v2)?$", backbone.name.lower())
    return found or ("query: " if e5 else "")


def _settings(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}
