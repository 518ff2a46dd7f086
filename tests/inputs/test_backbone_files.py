"""Backbones as today's libraries save them, and the limits that their files leave unstated."""

import json
import shutil
import sys

import numpy as np
import pytest
import torch
import transformers

import drtstudy
from drtstudy.data.cache import files_digest
from drtstudy.inputs.backbones.features import encoder_of, features
from drtstudy.inputs.backbones.files import files_of, pin
from tests.own_data import face, faces, tiny_backbone, tiny_text_backbone
from tests.studies import only, run

TOWER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TOWER |= {"intermediate_size": 16}
TIMM = {"architecture": "test_resnet", "num_classes": 0}
TIMM |= {"pretrained_cfg": {"input_size": [3, 32, 32], "crop_pct": 0.8, "mean": [0.3] * 3}}


def pinned(folder, text=False):
    return pin(str(folder), None, folder, text)


def clip(folder, side=32):
    vision = TOWER | {"image_size": 32, "patch_size": 8}
    config = transformers.CLIPConfig(text_config=TOWER | {"vocab_size": 8}, vision_config=vision)
    model = transformers.CLIPModel(config).eval()
    model.save_pretrained(folder)
    images = transformers.CLIPImageProcessorPil(size={"shortest_edge": side}, crop_size=32)
    transformers.CLIPProcessor(images, transformers.CLIPTokenizer()).save_pretrained(folder)
    return model, images


def test_clip_as_transformers_saves_it(tmp_path):
    model, images = clip(tmp_path / "a", side=40)
    assert not (tmp_path / "a" / "preprocessor_config.json").exists()
    image, backbone = face(0, 0).convert("RGB"), pinned(tmp_path / "a")
    own = model.vision_model(**images(image, return_tensors="pt")).pooler_output.detach()
    np.testing.assert_allclose(features(backbone, [image]), own, atol=1e-5)
    assert "processor_config.json" in files_of(backbone)
    clip(tmp_path / "b", side=48)
    shutil.copy(tmp_path / "b" / "processor_config.json", tmp_path / "a")
    assert pinned(tmp_path / "a").sha256 != backbone.sha256


def test_a_backbone_keeps_the_checksum_that_stored_models_hold(tmp_path):
    folder = tiny_backbone(tmp_path)
    (folder / "processor_config.json").write_text("{}")
    names = "config.json", "preprocessor_config.json", "model.safetensors"
    assert pinned(folder).sha256 == files_digest(folder / name for name in names)


@pytest.mark.parametrize(
    ("lost", "text", "message"),
    [
        ("preprocessor_config.json", False, "Can't load image processor"),
        ("model.safetensors", False, "it has no model.safetensors"),
        ("config.json", False, "cannot be loaded as a backbone"),
        ("token*", True, "it has no tokenizer"),
    ],
)
def test_a_missing_file_is_reported(tmp_path, lost, text, message):
    folder = (tiny_text_backbone if text else tiny_backbone)(tmp_path)
    for path in folder.glob(lost):
        path.unlink()
    with pytest.raises(drtstudy.InputError, match=message):
        encoder_of(pinned(folder, text))


@pytest.mark.parametrize(
    ("family", "config", "preferred", "length"),
    [
        ("Roberta", {"pad_token_id": 1}, None, 32),
        ("XLMRoberta", {"pad_token_id": 0}, None, 33),
        ("MPNet", {}, 34, 32),
        ("Bert", {}, None, 34),
        ("Bert", {}, 100, 34),
        ("Bert", {}, 20, 20),
    ],
)
def test_a_text_is_cut_to_the_positions_that_there_are(tmp_path, family, config, preferred, length):
    files = {"sentence_bert_config.json": {"max_seq_length": preferred}}
    folder = tiny_text_backbone(tmp_path, family, files, max_position_embeddings=34, **config)
    stated = json.loads((folder / "tokenizer_config.json").read_text())
    del stated["model_max_length"]
    (folder / "tokenizer_config.json").write_text(json.dumps(stated))
    texts = ["card " * words for words in (500, length - 2, length - 3)]
    long, longest_whole, shorter = features(pinned(folder, text=True), texts)
    np.testing.assert_allclose(long, longest_whole, atol=1e-6)
    assert not np.allclose(long, shorter)


def test_a_timm_model_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text(json.dumps(TIMM))
    (tmp_path / "model.safetensors").touch()
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(drtstudy.InputError, match=r"needs timm: pip install 'drtstudy\[timm\]'"):
        features(pinned(tmp_path), [face(0, 0)])


@pytest.fixture
def of_timm(tmp_path):
    """Its folder, and the model."""
    from safetensors.torch import save_file

    model = pytest.importorskip("timm").create_model("test_resnet", num_classes=0).eval()
    (folder := tmp_path / "timm").mkdir()
    (folder / "config.json").write_text(json.dumps(TIMM))
    save_file(model.state_dict(), folder / "model.safetensors")
    return folder, model


def test_a_timm_model_gives_timms_own_features(of_timm):
    from timm.data import create_transform, resolve_data_config

    (folder, model), image = of_timm, face(0, 0).convert("RGB")
    transform = create_transform(**resolve_data_config(TIMM["pretrained_cfg"]))
    with torch.no_grad():
        own = model(transform(image)[None])
    np.testing.assert_allclose(features(pinned(folder), [image]), own, atol=1e-5)


@pytest.mark.parametrize("size", [{}, {"image_size": 24}])
def test_a_timm_model_is_fine_tuned_from_its_frozen_features(of_timm, tmp_path, size):
    data = {"source": str(faces(tmp_path / "d", shots=8)), "backbone": str(of_timm[0])} | size
    tuned = {"objective": "softmax", "network": {"kind": "backbone"}}
    study = only(data=data, splits=1, replicates=1, search={"trials": 0}, dim="auto", network={})
    study |= {"methods": {"raw": {}, "tuned": tuned}, "training": {"steps": 1, "lr": 1e-9}}
    results = run(study, tmp_path / "out")
    frozen, moved = (results.model(name).transform(tmp_path / "d") for name in ("raw", "tuned"))
    assert np.corrcoef(frozen.ravel(), moved.ravel())[0, 1] > 0.9999


def test_a_timm_configuration_cannot_name_another_model(of_timm):
    config = TIMM | {"model_args": {"checkpoint_path": str(of_timm[0] / "other.pth")}}
    (of_timm[0] / "config.json").write_text(json.dumps(config))
    with pytest.raises(drtstudy.InputError, match="names another model"):
        encoder_of(pinned(of_timm[0]))
