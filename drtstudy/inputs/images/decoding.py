"""From an image file to upright pixels of one size and colour mode."""

import io
import os
import statistics
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from drtstudy.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_MEGAPIXELS = 150
MAX_PIXELS_GIB = 16  # of all images together, once they are resized
AUTO_SIDE = 64
SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".avif",
    ".pgm",
    ".ppm",
    ".pbm",
    ".pnm",
}
# Pillow would also open formats, such as EPS, that it hands to another program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
_ORIENTATION = 0x0112

Picture: TypeAlias = "Path | bytes | Image"


class InlineImage(bytes):
    """An image file that is stored inside another file."""

    place: str


def is_picture(given: object) -> bool:
    from PIL.Image import Image

    return isinstance(given, bytes | Image)


def as_picture(given: Any) -> Picture:
    """From a path, a file's bytes, a Pillow image, or an array of pixels from 0 to 255."""
    from PIL import Image

    if is_picture(given):
        return given
    if isinstance(given, dict) and isinstance(given.get("bytes"), bytes):  # Hugging Face's form
        return given["bytes"]
    if isinstance(given, str | os.PathLike):
        return Path(given)
    x = np.asarray(given)
    if x.ndim == 3 and x.shape[0] in (1, 3) and x.shape[2] not in (1, 3, 4):
        x = x.transpose(1, 2, 0)
    x = x[..., 0] if x.shape[2:] == (1,) else x
    fits = x.ndim > 1 and x.shape[2:] in ((), (3,), (4,)) and x.dtype.kind in "iuf" and x.size
    if not fits or not np.array_equal(x, x.clip(0, 255).round()):
        raise InputError(
            f"An image is {x.dtype} of shape {x.shape}. It must be a path, a Pillow image, or "
            "(height, width) or (height, width, 3) whole numbers from 0 to 255."
        )
    return Image.fromarray(x.astype(np.uint8))


def decode(picture: Picture) -> "Image":
    """In RGB on white or, if it has more than 8 bits, in floats on the same scale of 0 to 255."""
    from PIL import Image, ImageOps

    with _opened(picture) as image:
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith(("I", "F")):
            values = np.asarray(upright, dtype=np.float32)
            if not np.isfinite(values).all():
                raise ValueError("some pixels are not finite")
            return Image.fromarray(values if upright.mode == "F" else values / 257)
        if upright.has_transparency_data:
            white = Image.new("RGBA", upright.size, "white")
            upright = Image.alpha_composite(white, upright.convert("RGBA"))
        return upright.convert("RGB")


@contextmanager
def _opened(picture: Picture) -> Iterator["Image"]:
    from PIL import Image

    name = picture if isinstance(picture, Path) else getattr(picture, "place", "An image")
    too_large = InputError(f"{name} has more than {MAX_MEGAPIXELS} million pixels. Scale it down.")
    try:
        with warnings.catch_warnings(), ExitStack() as stack:
            warnings.simplefilter("ignore")  # about odd metadata, and sizes that are checked here
            if not isinstance(picture, Image.Image):
                file = picture if isinstance(picture, Path) else io.BytesIO(picture)
                picture = stack.enter_context(Image.open(file, formats=_FORMATS))
            if picture.width * picture.height > MAX_MEGAPIXELS * 10**6:
                raise too_large
            yield picture
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        unknown = isinstance(error, Image.UnidentifiedImageError)
        cause = "its format is unknown" if unknown else getattr(error, "strerror", None) or error
        raise InputError(
            f"{name} is not a readable image: {cause}. Replace or remove it."
        ) from None


def upright_size(picture: Picture) -> tuple[int, int]:
    """Height and width."""
    with _opened(picture) as image:
        turned = image.getexif().get(_ORIENTATION) in (5, 6, 7, 8)
        return (image.width, image.height) if turned else (image.height, image.width)


def usual_size(sizes: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """The median height and width, scaled down until the longer is AUTO_SIDE."""
    height, width = (statistics.median_low(side) for side in zip(*sizes, strict=True))
    factor = min(1.0, AUTO_SIDE / max(height, width))
    return max(1, round(height * factor)), max(1, round(width * factor))


def pixels(pictures: Sequence[Picture], size: Sequence[int]) -> np.ndarray:
    """(pictures, 3, height, width), each stretched to that size."""
    from PIL.Image import Resampling

    height, width = size
    if len(pictures) * 3 * height * width > MAX_PIXELS_GIB * 2**30:
        raise InputError(
            f"{len(pictures):,} images of {height}×{width} pixels would take more than "
            f"{MAX_PIXELS_GIB} GiB. Lower data.image_size."
        )
    found = np.empty((len(pictures), 3, height, width), dtype=np.uint8)
    for row, picture in enumerate(pictures):
        resized = np.asarray(decode(picture).resize((width, height), Resampling.BILINEAR))
        if resized.ndim == 2 and found.dtype == np.uint8:
            found = found.astype(np.float32)
        found[row] = resized if resized.ndim == 2 else resized.transpose(2, 0, 1)
    return found


def is_grey(colour: np.ndarray) -> np.ndarray:
    return np.array([(image == image[0]).all() for image in colour])


def to_grey(colour: np.ndarray) -> np.ndarray:
    """(pictures, 1, height, width), by the luma weights of ITU-R 601. Grey stays as it is."""
    grey = colour[:, :1].copy()
    for row in np.flatnonzero(~is_grey(colour)):
        grey[row, 0] = np.tensordot([0.299, 0.587, 0.114], colour[row], 1).round()
    return grey
