"""Families of image models whose features need more than a call, each tiny and untrained."""

import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from drtstudy.inputs.backbones import features as backbone
from drtstudy.inputs.backbones.crops import ChangedImage
from drtstudy.inputs.backbones.files import pin
from drtstudy.models.stages.backbone import FrozenBackbone
from tests.own_data import face, faces, tiny_backbone
from tests.studies import only, prepared

SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "patch_size": 8,
}
PLAIN = {"size": {"height": 32, "width": 32}, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}


def saved(folder, family, processor, settings=PLAIN, **config):
    torch.manual_seed(0)
    own = getattr(transformers, f"{family}Config")(**SMALL | config)
    (model := getattr(transformers, f"{family}Model")(own).eval()).save_pretrained(folder)
    described = {"image_processor_type": f"{processor}ImageProcessor"} | settings
    (folder / "preprocessor_config.json").write_text(json.dumps(described))
    return model


def features(folder):
    return backbone.features(pin(str(folder), None, folder), [face(0, 0), face(0, 0)])


@pytest.mark.parametrize(
    ("family", "processor", "pool"),
    [
        ("ViTMAE", "ViT", lambda out: out.last_hidden_state[0, 0]),
        ("IJepa", "ViT", lambda out: out.last_hidden_state[0].mean(dim=0)),
        ("DINOv3ViT", "DINOv3ViT", lambda out: out.pooler_output[0]),
    ],
)
def test_a_feature_describes_the_whole_image(tmp_path, family, processor, pool):
    model = saved(tmp_path, family, processor, image_size=32)
    model.config.mask_ratio = 0.0
    x = torch.tensor(np.asarray(face(0, 0).convert("RGB").resize((32, 32), 2))) / 127.5 - 1
    first, second = features(tmp_path)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, pool(model(x.permute(2, 0, 1)[None])).detach(), atol=1e-4)


def test_a_model_of_any_aspect_ratio_gets_its_mask_and_shapes(tmp_path):
    settings = {"patch_size": 8, "max_num_patches": 13}
    model = saved(tmp_path, "Siglip2Vision", "Siglip2", settings, num_patches=16)
    processor = transformers.AutoImageProcessor.from_pretrained(tmp_path, backend="pil")
    given = processor(images=face(0, 0).convert("RGB"), return_tensors="pt")
    assert not given["pixel_attention_mask"].all()
    own = model(**given).pooler_output[0].detach()
    np.testing.assert_allclose(features(tmp_path)[0], own, atol=1e-4)
    unchanged = ChangedImage(face(0, 0), np.copy)
    found = backbone.features(pin(str(tmp_path), None, tmp_path), [unchanged])
    np.testing.assert_allclose(found[0], own, atol=1e-4)


@pytest.mark.parametrize(
    ("processor", "steps"),
    [
        ("ViT", {"image_mean": [0.2, 0.4, 0.6], "image_std": [0.1, 0.2, 0.3]}),
        ("EfficientNet", {"rescale_offset": True, "include_top": True}),
        ("MobileViT", {"do_flip_channel_order": True, "do_center_crop": False}),
    ],
)
def test_a_crop_is_the_image_and_gives_its_features(tmp_path, processor, steps):
    saved(tmp_path, "IJepa", processor, PLAIN | steps, image_size=32)
    pinned = pin(str(tmp_path), None, tmp_path)
    image = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    picture = Image.fromarray(image)
    pixels = backbone.encoder_of(pinned).pixels(picture)
    np.testing.assert_array_equal(pixels, image.transpose(2, 0, 1))
    whole, cropped = backbone.features(pinned, [picture, ChangedImage(picture, np.copy)])
    np.testing.assert_array_equal(cropped, whole)
    by_module = FrozenBackbone(pinned).module()(torch.tensor(pixels[None]))
    np.testing.assert_allclose(by_module[0], whole, atol=1e-4)


def test_gpu_0_keeps_a_backbone_on_the_cpu(tmp_path, monkeypatch):
    data = {"source": str(faces(tmp_path / "d", shots=8)), "backbone": str(tiny_backbone(tmp_path))}
    backbone.encoder_of(pin(data["backbone"], None, tmp_path))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert prepared(only("raw", data=data, resources={"gpu": 0})).split_datasets["d"].data.x.any()


def test_a_gpu_that_cannot_run_a_kernel_leaves_a_backbone_on_the_cpu(tmp_path, monkeypatch):
    def too_old(*sizes, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    pinned = pin(str(tiny_backbone(tmp_path)), None, tmp_path)
    picture = Image.new("RGB", (9, 9), "red")
    expected = backbone.features(pinned, [picture], "cpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", too_old)
    np.testing.assert_array_equal(backbone.features(pinned, [picture]), expected)
