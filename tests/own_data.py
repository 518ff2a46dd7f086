"""Small data sets of the kinds that users bring, and a way to call the commands in this process."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from drtstudy import cli
from drtstudy.inputs.sources import load_source
from drtstudy.settings.data import DataOptions
from drtstudy.signals import handlers_restored


def birds(rows=60, seed=0):
    """Three classes, an id, numbers with gaps, and a category."""
    rng, kind = np.random.default_rng(seed), np.arange(rows) % 3
    frame = pd.DataFrame(
        {
            "id": np.arange(rows) + 101,
            "wing_mm": (70 + 2 * kind + rng.normal(size=rows)).round(1),
            "mass g": (1200 + 90 * kind + 60 * rng.normal(size=rows)).round(2),
            "habitat": rng.choice(["forêt", "marsh, wet", "field"], rows),
            "eggs": rng.integers(1, 7, rows),
            "species": np.array(["wren", "NA", "mésange"])[kind],
        }
    )
    frame.loc[[4, 17], "wing_mm"] = np.nan
    return frame


def read(source, **options):
    return load_source(DataOptions(str(source), **options), Path())


def face(person, shot, size=(20, 16)):
    pattern = np.random.default_rng(person).integers(40, 200, (5, 4)).astype(np.uint8)
    smooth = np.asarray(Image.fromarray(pattern).resize(size[::-1], Image.Resampling.BILINEAR))
    noise = np.random.default_rng([person, shot]).integers(-25, 25, size)
    return Image.fromarray((smooth + noise).astype(np.uint8))


def faces(folder, people=3, shots=4):
    for person in range(people):
        (folder / f"p{person}").mkdir(parents=True)
        for shot in range(shots):
            face(person, shot).save(folder / f"p{person}" / f"{shot}.png")
    return folder


def tiny_backbone(folder, seed=0):
    """A ResNet with random weights, saved as the Hub's models are."""
    import torch
    import transformers

    sizes = {"embedding_size": 8, "hidden_sizes": [8, 24], "depths": [1, 1], "layer_type": "basic"}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        transformers.ResNetModel(transformers.ResNetConfig(**sizes)).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 32}}'
    )
    return folder


TOPICS = {
    "card": "card lost stolen pin blocked replace",
    "rate": "exchange rate euro dollar convert fee",
    "loan": "loan borrow interest repay credit month",
}
FILLERS = "my the a please how can i is why not"


def questions(rows=60, seed=0):
    """Texts of three to nine words, of which about half belong to their topic."""
    rng, topics = np.random.default_rng(seed), [*TOPICS] * (rows // 3)

    def question(topic):
        own = rng.choice(TOPICS[topic].split(), rng.integers(2, 5))
        return " ".join(rng.permutation([*own, *rng.choice(FILLERS.split(), rng.integers(1, 6))]))

    return pd.DataFrame({"question": [f"{question(topic)}?" for topic in topics], "intent": topics})


def tiny_text_backbone(folder, family="Bert", files=None, **config):
    """Three blocks with random weights. `files` are further JSON files, by name."""
    import torch
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "?", ":", "query", *FILLERS.split()]
    words += " ".join(TOPICS.values()).split()
    vocabulary = {word: place for place, word in enumerate(words)}
    transformers.BertTokenizer(vocabulary, model_max_length=16).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    sizes |= {"vocab_size": len(words), "intermediate_size": 16, "initializer_range": 0.2}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        own = getattr(transformers, f"{family}Config")(**sizes | config)
        getattr(transformers, f"{family}Model")(own).save_pretrained(folder)
    for name, content in (files or {}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return folder


def call(capsys, *arguments):
    """The exit status, standard output and standard error of a command."""
    capsys.readouterr()
    # `run` takes over Ctrl-C and the hook for lost exceptions, for the life of its process.
    with pytest.MonkeyPatch.context() as patch, handlers_restored():
        patch.setattr(sys, "unraisablehook", sys.unraisablehook)
        patch.setattr(sys, "argv", ["drtstudy", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
    return ended.value.code or 0, *capsys.readouterr()
