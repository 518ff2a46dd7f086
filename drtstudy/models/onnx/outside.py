"""States what must happen to raw data before the graph, as `onnx.json` has it."""

import io
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from drtstudy.errors import InputError
from drtstudy.inputs.backbones.features import encoder_of
from drtstudy.models.blanks import FAINT, WIDE
from drtstudy.models.onnx import run_onnx
from drtstudy.models.stages.encode import known_levels

if TYPE_CHECKING:
    from drtstudy.models.fitted import Model

_DECODING = (
    "Turn the image upright by its EXIF tag, put it on white if it is transparent, and convert it "
    "to 8-bit RGB. Resize it with Pillow's filter number `filter`, to `size` or else until its "
    "shorter side is `shorter_side`, rounding the longer one down. Cut out the central `crop`, if "
    "there is one. If `grey`, take 0.299 R + 0.587 G + 0.114 B, rounded. Sizes are height by "
    "width, and pixels run from 0 to 255."
)
_CODING = (
    "First the columns in `numbers`, with NaN for a gap. Then one 0 or 1 for each entry of "
    "`categories`, which is 1 where that column's cell has that code. A cell's code is the first "
    "6 bytes of the SHA-256 of its UTF-8 text, as a big-endian number. Before that, drop U+200B "
    "and U+FEFF, turn U+00A0 into a space and CRLF into LF, normalise to NFC and trim. Put true "
    "and false in lower case, and a whole number without its .0. The code of a cell that is "
    "empty, ? or in `missing` is null."
)
_TOKENISING = (
    "Trim the text, put `prefix` before it, make it lower case if `lower`, and encode it with "
    "tokenizer.json, which cuts it to length. Give the token ids as floats, and pad them with -1."
)
_BLANK = (
    "A sample is blank if its content is at most `content`. If `channels` is set, that is the "
    "largest standard deviation of a channel's pixels. For a text it is 1 if a token other than "
    "`unknown`, before any prefix is added, has a letter or digit, and else 0. Otherwise it is "
    "the share of the columns that hold a number or a known category, but 0 for `wide` or more "
    "equal numbers."
)


def blank_of(model: "Model") -> dict[str, Any]:
    about, backbone = model.description, model.description.intake.backbone
    found = {"steps": _BLANK, "content": model.calibration.least_content, "wide": WIDE}
    if backbone and backbone.text:
        return found | {"unknown": encoder_of(backbone).tokenizer.unk_token_id}
    if backbone:
        return found | {"content": FAINT, "channels": 3}
    if len(about.shape) == 3:
        return found | {"channels": about.shape[0], "channels_last": about.channels_last}
    return found | {"columns": about.shape[0]}


def input_of(model: "Model") -> dict[str, Any]:
    """`shape` is that of one sample, with null for a length that is free."""
    about, intake = model.description, model.description.intake
    if intake.text:
        assert intake.backbone
        own = {"prefix": intake.backbone.prefix, "lower": encoder_of(intake.backbone).lower}
        own["column"] = next(iter(intake.names), None)
        return {"kind": "texts", "shape": [None], "steps": _TOKENISING} | own
    if intake.images:
        own = _resizing(model) if intake.backbone else {"size": about.shape[1:], "filter": 2}
        grey = not intake.backbone and about.shape[0] == 1
        shape = [1 if grey else 3, *(own.get("crop") or own["size"])]
        return {"kind": "images", "shape": shape, "steps": _DECODING, "grey": grey} | own
    if not intake.table:
        steps = "Flatten each sample, in the order in which the study's array had its values."
        return {"kind": "arrays", "shape": [math.prod(about.shape)], "steps": steps}
    known = known_levels(model.stages)
    levels = [] if known is None else known.tolist()
    own = {
        "numbers": [column.name for column in intake.table.columns if not column.categorical],
        "categories": [[intake.names[int(c)], None if v != v else int(v)] for c, v in levels],
        "missing": intake.table.missing,
    }
    width = len(own["numbers"]) + len(levels)
    return {"kind": "table", "shape": [width], "steps": _CODING} | own


def _resizing(model: "Model") -> dict[str, Any]:
    """It is held against the backbone's own processor, which may take further steps."""
    from PIL import Image

    backbone = model.description.intake.backbone
    assert backbone
    encoder, found = encoder_of(backbone), dict[str, Any]()
    own = encoder.processor.to_dict()
    size, crop = dict(own.get("size") or {}), dict(own.get("crop_size") or {})
    if backbone.image_size:
        found = {"size": list(backbone.image_size), "filter": 2}
    elif (side := size.get("shortest_edge")) and own.get("crop_pct"):  # as ConvNeXt's does
        whole = {"shorter_side": int(side / own["crop_pct"]), "crop": [side, side]}
        found = whole if side < 384 else {"size": [side, side]}
    elif side and crop:
        found = {"shorter_side": side, "crop": [crop["height"], crop["width"]]}
    elif size.get("height"):
        found = {"size": [size["height"], size["width"]]}
        found |= {"crop": [crop["height"], crop["width"]]} if own.get("do_center_crop") else {}
    found = found and {"filter": int(own.get("resample", 2))} | found
    image = Image.fromarray(
        np.random.default_rng(0).integers(256, size=(61, 90, 3), dtype=np.uint8)
    )
    expected = np.asarray(Image.open(io.BytesIO(encoder.crop(image))))
    if not found or not np.array_equal(np.asarray(run_onnx.resized(image, found)), expected):
        raise InputError(
            f"{backbone.name} prepares images in a way that the ONNX folder cannot state. Run the "
            "study with data.image_size, which replaces that step."
        )
    return found
