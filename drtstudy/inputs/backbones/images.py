"""An image model, which sees each image as its own processor prepares it."""

import io
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor

from drtstudy.data.schema import Backbone
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.crops import ChangedImage, Crop
from drtstudy.inputs.backbones.encoder import SAFELY, Encoder, Inputs, frozen_model, loading
from drtstudy.inputs.backbones.files import folder_of
from drtstudy.inputs.images.decoding import Picture, decode

_AS_IT_IS = {"do_resize": False, "do_center_crop": False}

ImageItem: TypeAlias = "Picture | Crop | ChangedImage"


class ImageEncoder(Encoder):
    cpu_batch_rows = 1  # which is as fast there, and no feature depends on the other images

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

    def inputs(self, item: ImageItem) -> Inputs:
        if isinstance(item, Crop | ChangedImage):
            image = _as_image(self.pixels(item))
            given = self._prepared(image, resize=self.takes_patches and not self.size)
        else:
            given = self._prepared(self._image(item), resize=not self.size)
        if "spatial_shapes" in given:
            given["attention_mask"] = given["pixel_attention_mask"]
        if hasattr(self.model.config, "mask_ratio"):  # by which it would shuffle its patches
            given["noise"] = torch.arange(
                self.model.embeddings.patch_embeddings.num_patches
            ).float()
        return given

    def pixels(self, item: ImageItem) -> np.ndarray:
        """Those that the model is shown, as bytes of shape (3, height, width).

        They are read back from its input, since processors differ in how they come to that.
        """
        if isinstance(item, ChangedImage):
            return item.change(self.pixels(item.original))
        if isinstance(item, Crop):
            return np.moveaxis(np.asarray(decode(item.png.tobytes())), -1, 0)
        if self.takes_patches:
            return np.moveaxis(np.asarray(self._image(item)), -1, 0)
        black, colours = self.normalisation
        values = self.inputs(item)["pixel_values"].movedim(0, -1)
        levels = (values - black).double() @ colours.double().pinverse()
        return levels.round().clamp(0, 255).byte().movedim(-1, 0).numpy()

    def crop(self, picture: Picture) -> bytes:
        """A PNG file of its `pixels`."""
        if self.takes_patches:
            raise InputError("This backbone takes patches of any layout, and cannot be fine-tuned.")
        file = io.BytesIO()
        _as_image(self.pixels(picture)).save(file, "PNG", compress_level=3)
        return file.getvalue()

    @cached_property
    def normalisation(self) -> tuple[Tensor, Tensor]:
        """`black` and `colours`, by which a pixel becomes the input `black + rgb @ colours`."""
        plain = [self._values(colour) for colour in ("#000", "#f00", "#0f0", "#00f")]
        black, *primaries = (values.flatten(1).median(dim=1).values for values in plain)
        return black, (torch.stack(primaries) - black) / 255

    @cached_property
    def takes_patches(self) -> bool:
        return self._values("black").ndim != 3

    @property
    def has_one_size(self) -> bool:
        """Whether it is shown equally many rows and columns of any image."""
        wide = self._values("black", (96, 64))
        tall = self._values("black", (64, 96))
        return wide.shape == tall.shape and not self.takes_patches

    def _values(self, colour: str, sides: tuple[int, int] = (64, 64)) -> Tensor:
        return self.inputs(Image.new("RGB", sides, colour))["pixel_values"]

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


def _as_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(np.moveaxis(pixels, 0, -1))
