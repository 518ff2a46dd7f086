"""Runs the model.onnx beside this file, and prints each sample's class.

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
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).parent
GAPS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "none", "-")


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


def texts(paths: list[str], spec: dict[str, Any]) -> Any:
    from tokenizers import Tokenizer

    tokenizer, rows = Tokenizer.from_file(str(HERE / "tokenizer.json")), records(paths[0])
    given = [spec["prefix"] + row[spec["column"] or next(iter(row))].strip() for row in rows]
    ids = [tokenizer.encode(text.lower() if spec["lower"] else text).ids for text in given]
    return [each + [-1] * (max(map(len, ids)) - len(each)) for each in ids]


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
        named = zip(found["class"], found["distance"], strict=True)
        found["class"] = [name if distance < threshold else "" for name, distance in named]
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
    print(*answers.get("class", answers["embedding"]), sep="\n")
