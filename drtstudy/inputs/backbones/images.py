"""An image model, which sees each image as its own processor prepares it."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor

from drtstudy.data.schema import Backbone
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.crops import Crop
from drtstudy.inputs.backbones.encoder import SAFELY, Encoder, Inputs, frozen_model, loading
from drtstudy.inputs.backbones.files import folder_of
from drtstudy.inputs.images.decoding import Picture, decode

_AS_IT_IS = {"do_resize": False, "do_center_crop": False}


class ImageEncoder(Encoder):
    batch_rows = 1  # so that no feature depends on which images came with it

    def __init__(self, backbone: Backbone) -> None:
        self.size, folder = backbone.image_size, folder_of(backbone)
        with loading(folder):
            self.processor = self._processor(folder)
            model = frozen_model(folder)
        self.model = getattr(model, "vision_model", model)  # of a model of images and text
        if self.model.main_input_name != "pixel_values":
            raise InputError(f"{folder} cannot be a backbone: it does not take images.")
        if hasattr(self.model.config, "mask_ratio"):  # it would hide most patches, at random
            self.model.config.mask_ratio = 0.0
        if self.size:
            try:
                self.run(self.model, [self.inputs(Image.new("RGB", (1, 1)))], torch.device("cpu"))
            except (AssertionError, RuntimeError, ValueError):
                raise InputError(
                    "data.image_size is {}×{}, which {} cannot take. Leave it out.".format(
                        *self.size, backbone.name
                    )
                ) from None

    def _processor(self, folder: Path) -> Any:
        """Pillow's, so that no feature depends on whether torchvision is installed."""
        settings, _ = transformers.BaseImageProcessor.get_image_processor_dict(folder, **SAFELY)
        if "DINOv3" in str(settings):  # its own exists only for torchvision, with the same steps
            return transformers.ViTImageProcessorPil.from_pretrained(folder, **SAFELY)
        return transformers.AutoImageProcessor.from_pretrained(folder, backend="pil", **SAFELY)

    def _prepared(self, image: Image.Image, resize: bool) -> Inputs:
        found = self.processor(images=image, return_tensors="pt", **({} if resize else _AS_IT_IS))
        return {name: part[0] for name, part in found.items()}

    def _resized(self, image: Image.Image) -> Image.Image:
        steps = {"do_rescale": False, "do_normalize": False} | (_AS_IT_IS if self.size else {})
        pixels = np.asarray(self.processor(images=image, **steps)["pixel_values"][0])
        if pixels.ndim != 3:
            raise InputError("This backbone takes patches of any layout, and cannot be fine-tuned.")
        return Image.fromarray(np.moveaxis(pixels, 0, -1).round().astype(np.uint8))

    def inputs(self, item: "Picture | Crop") -> Inputs:
        cropped = isinstance(item, Crop)
        image = self._image(item.png.tobytes() if isinstance(item, Crop) else item)
        given = self._prepared(image, resize=not (cropped or self.size))
        if "spatial_shapes" in given:
            given["attention_mask"] = given["pixel_attention_mask"]
        if hasattr(self.model.config, "mask_ratio"):  # by which it would shuffle its patches
            given["noise"] = torch.arange(
                self.model.embeddings.patch_embeddings.num_patches
            ).float()
        return given

    def crop(self, picture: Picture) -> bytes:
        """A PNG file of just the pixels that the model is shown."""
        image = self._resized(self._image(picture))
        image.save(file := io.BytesIO(), "PNG", compress_level=3)
        return file.getvalue()

    def _image(self, picture: Picture) -> Image.Image:
        image = decode(picture).convert("RGB")
        return image.resize(self.size[::-1], Image.Resampling.BILINEAR) if self.size else image

    def options(self, taken: Any) -> dict[str, Any]:
        return dict.fromkeys({"interpolate_pos_encoding"} & {*taken} if self.size else (), True)

    def pooled(self, output: Any, batch: Inputs) -> Tensor:
        """The model's own summary, or else its class token, or else the mean over the image."""
        if (pooled := getattr(output, "pooler_output", None)) is not None:
            return pooled
        if (hidden := output.last_hidden_state).ndim == 4:
            return hidden.mean(dim=(2, 3))
        names = (name for name, _ in self.model.named_parameters())
        has_token = any(name.endswith(("cls_token", "class_embedding")) for name in names)
        return hidden[:, 0] if has_token else hidden.mean(dim=1)
