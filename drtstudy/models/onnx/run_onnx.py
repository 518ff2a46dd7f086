"""Runs the model.onnx beside this file, and prints each sample's class as CSV.

    python run_onnx.py FILE... [--far RATE]

The files are images, or are one CSV file with a header and decimal points, or one .npy file. It
needs onnxruntime and numpy, and Pillow for images or tokenizers for texts. onnx.json states the
same steps in words.
"""

import argparse
import csv
import hashlib
import json
import re
import sys
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).parent
GAPS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "none", "-")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def records(path: str) -> list[dict[str, str]]:
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def table(paths: list[str], spec: dict[str, Any]) -> Any:
    def number(cell: str) -> float:
        return np.nan if cell.lower() in GAPS or cell in spec["missing"] else float(cell)

    def code(cell: str) -> int | None:
        cell = re.sub("[\u200b\ufeff]", "", cell).replace("\u00a0", " ")
        cell = unicodedata.normalize("NFC", cell).strip().replace("\r\n", "\n")
        cell = cell.lower() if cell.lower() in ("true", "false") else cell
        cell = re.sub(r"^(-?\d+)[.,]00?$", r"\1", cell)
        found = int.from_bytes(hashlib.sha256(cell.encode()).digest()[:6], "big")
        return None if cell in ("", "?") or cell in spec["missing"] else found

    return [
        [number(row[name].strip()) for name in spec["numbers"]]
        + [code(row[name].strip()) == wanted for name, wanted in spec["categories"]]
        for row in records(paths[0])
    ]


def arrays(paths: list[str], spec: dict[str, Any]) -> Any:
    return np.load(paths[0]).reshape(-1, *spec["shape"])


def resized(image: Any, spec: dict[str, Any]) -> Any:
    sides = image.height, image.width
    height, width = spec.get("size") or [spec["shorter_side"] * s // min(sides) for s in sides]
    tall, wide = spec.get("crop") or (height, width)
    top, left = (height - tall) // 2, (width - wide) // 2
    return image.resize((width, height), spec["filter"]).crop((left, top, left + wide, top + tall))


def images(paths: list[str], spec: dict[str, Any]) -> Any:
    from PIL import Image, ImageOps

    found = []
    for path in paths:
        upright = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
        opaque = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
        pixels = np.asarray(resized(opaque.convert("RGB"), spec)).transpose(2, 0, 1)
        found.append(
            np.tensordot([[0.299, 0.587, 0.114]], pixels, 1).round() if spec["grey"] else pixels
        )
    return found


def tokenizer_and_texts(paths: list[str], spec: dict[str, Any]) -> tuple[Any, list[str]]:
    from tokenizers import Tokenizer

    given = [row[spec["column"] or next(iter(row))].strip() for row in records(paths[0])]
    return Tokenizer.from_file(str(HERE / "tokenizer.json")), given


def texts(paths: list[str], spec: dict[str, Any]) -> Any:
    tokenizer, given = tokenizer_and_texts(paths, spec)
    given = [spec["prefix"] + text for text in given]
    ids = [tokenizer.encode(text.lower() if spec["lower"] else text).ids for text in given]
    return [each + [-1] * (max(map(len, ids)) - len(each)) for each in ids]


def content(paths: list[str], x: Any, spec: dict[str, Any], blank: dict[str, Any]) -> Any:
    """How much each sample holds. One with next to nothing lies near every example."""
    if spec["kind"] == "texts":
        tokenizer, given = tokenizer_and_texts(paths, spec)
        ids = [tokenizer.encode(text, add_special_tokens=False).ids for text in given]
        words = [tokenizer.decode([i for i in each if i != blank["unknown"]]) for each in ids]
        return np.array([any(map(str.isalnum, text)) for text in words])
    if channels := blank.get("channels"):
        pixels = x.reshape(len(x), channels, -1)
        if blank.get("channels_last"):
            pixels = x.reshape(len(x), -1, channels).swapaxes(1, 2)
        return np.nan_to_num(pixels.astype(float).std(axis=2).max(axis=1))
    known = np.array([code is not None for _, code in spec.get("categories", [])], dtype=bool)
    numbers, indicators = np.split(x, [x.shape[1] - len(known)], axis=1)
    filled = (~np.isnan(numbers)).sum(axis=1) + indicators[:, known].sum(axis=1)
    plain = (x == x[:, :1]).all(axis=1) & (blank["columns"] >= blank["wide"])
    return np.where(plain, 0, filled / blank["columns"])


def for_csv(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, float):
        return np.format_float_positional(value, trim="-")
    risky = isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{value}" if risky else value


def run(paths: list[str], far: float | None = None) -> dict[str, Any]:
    """Each output of the graph, with `class` as names. With `far`, a stranger's is empty."""
    import onnxruntime

    about = json.loads((HERE / "onnx.json").read_bytes())
    read = {"table": table, "arrays": arrays, "images": images, "texts": texts}
    x = np.array(read[about["input"]["kind"]](paths, about["input"]), dtype=np.float32)
    outputs = onnxruntime.InferenceSession(HERE / "model.onnx").run(None, {"input": x})
    found = dict(zip(about["outputs"], outputs, strict=True))
    if "class" in found:
        found["class"] = [about["classes"][place] for place in found["class"]]
    if far is not None:
        if (threshold := about["thresholds"].get(str(far))) is None:
            raise ValueError(f"the rates with a threshold are {list(about['thresholds'])}")
        holds = content(paths, x, about["input"], about["blank"]) > about["blank"]["content"]
        named = zip(found["class"], holds & (found["distance"] < threshold), strict=True)
        found["class"] = [name if accepted else "" for name, accepted in named]
        found["highest_rate"] = about["highest_rates"][str(far)]
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("files", nargs="+")
    parser.add_argument("--far", type=float, help="the share of strangers that may get in")
    given = parser.parse_args()
    try:
        answers = run(given.files, given.far)
    except KeyError as error:
        parser.error(f"{given.files[0]} has no column {error}")
    except (ImportError, OSError, ValueError) as error:
        parser.error(str(error))
    if "highest_rate" in answers:
        print(f"The true rate may be as high as {answers['highest_rate']:.2g}.", file=sys.stderr)
    lines = [[for_csv(name)] for name in answers.get("class", [])] or answers["embedding"]
    csv.writer(sys.stdout, lineterminator="\n").writerows(lines)
